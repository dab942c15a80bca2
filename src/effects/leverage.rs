//! The effects' part of each row's leverage, which takes the inverse of the reduced system.

use super::direct::Direct;
use super::system::System;
use crate::design::{Absorption, Effect, RowVariances, as_code};
use crate::error::{Error, Result, require};
use crate::moments::Moments;
use crate::numeric::parallel;

/// The most coefficients that the reduced system may have: its inverse takes 200 MB.
pub const MAX_INVERTED: usize = 5_000;

struct Leverages {
    system: System,
    /// The reduced system's inverse, a column at a time.
    inverse: Vec<Vec<f64>>,
    /// For each orthogonal column of the largest effect and each of its level, `c' S⁻¹ c`, where
    /// `c` is a row of `C`.
    own: Vec<f64>,
}

/// Lets the passes under an absorption give leverages and the spread of predictions. `moments`
/// are those of its first pass, taken again, since they hold too much to keep.
pub fn find_leverages(absorption: &Absorption, mut moments: Moments) -> Result<()> {
    let (layout, sums) = (moments.layout.clone(), moments.by_level.as_mut());
    let sums = sums.filter(|_| layout.absorption().is_none());
    let sums = sums.ok_or(Error::Invalid("leverages need the sums of a first pass"))?;
    let effects = &layout.design.effects;
    require(absorption.suits(effects, layout.values()), "these are the sums of other effects")?;
    let too_large =
        Error::TooLarge { what: "levels beside those of its largest effect", limit: MAX_INVERTED };
    let (system, _) = System::new(effects, sums)?;
    if system.size() > MAX_INVERTED {
        return Err(too_large);
    }
    let mut inverse = Vec::new();
    if system.size() > 0 {
        let mut direct = Direct::new(&system);
        direct.advance(&system, f64::MAX)?;
        inverse = direct.factor().ok_or(too_large)?.inverse()?;
    }
    let mut leverages = Leverages { system, inverse, own: Vec::new() };
    let (width, height) =
        (effects[leverages.system.largest].width(), leverages.system.roots.inverses.len());
    let cost = Direct::new(&leverages.system).cost();
    let parts = parallel::map(
        parallel::split(height, height / 64, 1),
        cost,
        || (),
        |(), rows| {
            let pairs = rows.flat_map(|row| {
                (0..width).map(move |position| (row, row - row % width + position))
            });
            let product = |(row, other)| {
                leverages.entries(row).map(|(at, x)| x * leverages.against(other, at)).sum::<f64>()
            };
            Ok(pairs.map(product).collect::<Vec<f64>>())
        },
    )?;
    leverages.own = parts.concat();
    absorption.variances.get_or_init(|| std::sync::Arc::new(leverages));
    Ok(())
}

impl Leverages {
    /// A row of `C`.
    fn entries(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let links = self.system.links.iter();
        links.flat_map(move |link| link.pairs.entries(row).map(|(at, x)| (link.span.start + at, x)))
    }

    /// A row of `C` times a column of the inverse.
    fn against(&self, row: usize, column: usize) -> f64 {
        self.entries(row).map(|(at, x)| x * self.inverse[column][at]).sum()
    }
}

impl RowVariances for Leverages {
    fn add<'a>(&self, effects: &[Effect], node: &dyn Fn(usize) -> &'a [f64], out: &mut [f64]) {
        let system = &self.system;
        let (mut own, mut others) = (Vec::new(), Vec::new());
        for (row, out) in out.iter_mut().enumerate() {
            let columns = |effect: usize| {
                let effect = &effects[effect];
                let level = (as_code(node(effect.node)[row]) as usize).min(effect.levels - 1);
                let values =
                    effect.multipliers().map(move |slope| slope.map_or(1.0, |x| node(x)[row]));
                (level * effect.width(), values)
            };
            others.clear();
            for link in &system.links {
                let (first, values) = columns(link.effect);
                others.extend((link.span.start + first..).zip(values));
            }
            let (first, values) = columns(system.largest);
            own.clear();
            own.extend(values);
            system.roots.orthogonalize_level(first, &mut own);
            let inverses = &system.roots.inverses[first..];
            for (position, &x) in own.iter().enumerate() {
                let (at, share) = (first + position, x * inverses[position]);
                let within = self.own[at * own.len()..].iter().zip(&own).zip(inverses);
                let within: f64 = within.map(|((product, x), inverse)| product * x * inverse).sum();
                let across: f64 =
                    others.iter().map(|&(column, y)| y * self.against(at, column)).sum();
                *out += share * (x + within - 2.0 * across);
            }
            for &(column, x) in &others {
                *out += others.iter().map(|&(at, y)| x * y * self.inverse[column][at]).sum::<f64>();
            }
        }
    }
}
