//! Absorbing effects: regressing every value on them, and going on with what is left.
//!
//! One pass gives the moments, each level's sums and the weights of the pairs of levels. The
//! effects' *share* of each value follows from those, and taking it from the moments leaves those
//! of the *net* values. That cancels digits. Where too few remain, a further pass sums the net
//! values themselves, and what it finds by level corrects the shares.

mod blocks;
mod direct;
mod leverage;
mod overlap;
mod products;
mod shares;
mod singletons;
mod solver;
mod system;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use leverage::{MAX_INVERTED, find_leverages};
use shares::{Shares, explaining_effects};
use solver::Solver;
use system::System;

use crate::design::{AbsorbedEffect, Absorption, Design, Layout, Origin, Unabsorbed};
use crate::error::{Error, Result, require};
use crate::moments::Moments;
use crate::numeric::double::Double;
use crate::numeric::{ROUNDOFF, scramble};

/// Corrections go on until the net values are right to within this share of their size.
const SETTLED: f64 = 1e-12;
const MAX_CORRECTIONS: usize = 8;

/// Takes the effects out of some moments, and improves on that if it is given more passes.
pub struct Absorber {
    solver: Solver,
    net: Arc<Moments>,
    corrections: usize,
    is_improving: bool,
}

impl Absorber {
    /// From the moments of a design that has effects, and no absorption yet.
    pub fn new(mut moments: Moments) -> Result<Self> {
        moments.require_weight()?;
        if !moments.has_every_level() {
            return Err(Error::UnusedLevels(moments.seen));
        }
        let mut design = moments.layout.design.clone();
        let sums = moments.by_level.as_ref().filter(|_| design.absorption.is_none());
        let sums = sums.ok_or(Error::Invalid("the moments have no effects to absorb"))?;
        // Later batches may have brought more levels.
        design.effects.iter_mut().zip(&sums.effects).for_each(|(x, sums)| x.levels = sums.levels);
        moments.centre();
        let mut sums = moments.by_level.take().expect("it was there just now");

        let (system, overlaps) = System::new(&design.effects, &mut sums)?;
        let is_seen: Vec<Vec<bool>> = (sums.effects.iter().enumerate())
            .map(|(index, sums)| sums.counts(index).map(|count| count > 0).collect())
            .collect();
        let explained_by = explaining_effects(&design.effects, &sums, &moments);
        let responses: Vec<usize> =
            (moments.layout.first_response()..moments.layout.values()).collect();
        let singletons = singletons::peel(&design.effects, &mut sums.effects, &responses);
        let mut solver = Solver::new(system)?;
        let shares = Shares::new(&mut solver, sums, &moments, true)?;

        let unabsorbed = |value: usize| {
            let Origin { shift, scale } = moments.origins[value];
            let norm = moments.squares(value).max(0.0).sqrt() / scale;
            let error = shares.errors[value] / scale;
            Unabsorbed {
                mean: shift,
                norm,
                mean_in_fit: shift,
                norm_in_fit: norm,
                error,
                explained_by: explained_by[value],
            }
        };
        let mut values: Vec<Unabsorbed> = (0..moments.layout.values()).map(unabsorbed).collect();
        let count = (singletons.rows.len() / (1 + responses.len())) as u64;
        leave_out(&singletons.rows, &mut moments, &mut values);
        shares.take_from(&mut moments, &shares.errors);

        let (rank, is_rank_exact) = solver.rank();
        let parts = shares.tables.into_iter().zip(is_seen).zip(singletons.is_emptied).zip(overlaps);
        let effects = parts.map(|(((shares, is_seen), is_emptied), overlap)| AbsorbedEffect {
            shares,
            is_seen,
            is_emptied,
            overlap,
        });
        let absorption = Absorption {
            effects: effects.collect(),
            error: 0.0,
            values,
            rank: (rank as u64).saturating_sub(count).min(moments.n()),
            is_rank_exact,
            singletons: count,
            variances: Default::default(),
        };
        if moments.n() == 0 {
            return Err(Error::OnlySingletons);
        }
        let net = net_moments(moments, design, absorption)?;
        Ok(Self { solver, net, corrections: 0, is_improving: true })
    }

    /// The moments of the net values, to solve as any others. Their layout subtracts the shares.
    pub fn moments(&self) -> &Arc<Moments> {
        &self.net
    }

    /// Whether a further pass is called for, given whether the fits so far are accurate.
    pub fn wants_pass(&self, is_accurate: bool) -> bool {
        let is_settled = self.absorption().error <= SETTLED;
        let is_wanted = match self.corrections {
            0 => !is_accurate,
            1 => !(is_accurate && is_settled),
            count => !is_settled && count < MAX_CORRECTIONS,
        };
        is_wanted && self.is_improving
    }

    /// Takes the precise moments of the net values, under [`Layout::summing_levels`].
    pub fn correct(&mut self, mut moments: Moments) -> Result<()> {
        let (mut design, earlier) = (self.net.layout.design.clone(), &self.net);
        let sizes = moments.by_level.iter().flat_map(|sums| &sums.effects).map(|sums| sums.levels);
        require(
            sizes.eq(design.effects.iter().map(|effect| effect.levels))
                && moments.layout.values() == earlier.layout.values(),
            "these are not the moments that were asked for",
        )?;
        if moments.n() != earlier.n() {
            return Err(Error::DataChanged);
        }
        let unshifted: Vec<Origin> =
            moments.origins.iter().map(|&x| Origin { shift: 0.0, ..x }).collect();
        moments.move_to(&unshifted);
        let sums = moments.by_level.take().expect("its sizes were checked");
        let mut shares = Shares::new(&mut self.solver, sums, &moments, false)?;
        if shares.has_converged {
            // What was corrected bounds what is left, however pessimistic the estimate.
            (0..shares.errors.len())
                .for_each(|x| shares.errors[x] = shares.errors[x].min(shares.norm(x)));
        }
        shares.take_from(&mut moments, &shares.errors);
        moments.seen.clone_from(&earlier.seen);

        let mut absorption = self.absorption().clone();
        for (effect, corrections) in absorption.effects.iter_mut().zip(shares.tables) {
            let entries = effect.shares.iter_mut().flatten().zip(corrections.into_iter().flatten());
            entries.for_each(|(share, correction)| *share += correction);
        }
        let before = std::mem::take(&mut absorption.error);
        for (index, value) in absorption.values.iter_mut().enumerate().skip(1) {
            let scale = moments.origins[index].scale;
            value.error = shares.errors[index] / scale;
            if value.error > 8.0 * ROUNDOFF * value.norm {
                let relative = shares.errors[index] / moments.squares(index).sqrt();
                absorption.error = absorption.error.max(relative.min(1.0));
            }
        }
        self.is_improving =
            shares.has_converged && (self.corrections == 0 || absorption.error < before / 2.0);
        design.absorption = None;
        self.net = net_moments(moments, design, absorption)?;
        self.corrections += 1;
        Ok(())
    }

    fn absorption(&self) -> &Absorption {
        self.net.layout.design.absorption.as_deref().expect("net moments have their absorption")
    }
}

fn net_moments(
    mut moments: Moments,
    design: Design,
    absorption: Absorption,
) -> Result<Arc<Moments>> {
    moments.layout = Layout::new(Design { absorption: Some(Arc::new(absorption)), ..design })?;
    Ok(Arc::new(moments))
}

/// Takes the singletons out of the counts and of the responses' totals. They add nothing else.
fn leave_out(singletons: &[f64], moments: &mut Moments, values: &mut [Unabsorbed]) {
    let first = moments.layout.first_response();
    let rows = || singletons.chunks(1 + moments.layout.design.responses.len());
    let weight = |row: &[f64]| row[0].max(moments.weights.least);
    let total = rows().fold(moments.product(0, 0), |total, row| total - weight(row).into());
    for (value, unabsorbed) in values.iter_mut().enumerate().skip(first) {
        let (mut sum, mut squares) = (moments.product(value, 0), moments.product(value, value));
        for row in rows() {
            let own = row[1 + value - first];
            sum -= own.into();
            squares -= (own / weight(row) * own).into();
        }
        let (mean, scale) = (sum * total.recip(), moments.origins[value].scale);
        unabsorbed.mean_in_fit += mean.hi / scale;
        unabsorbed.norm_in_fit = (squares - mean * sum).hi.max(0.0).sqrt() / scale;
    }
    let (count, logs) = (rows().count() as u64, rows().map(|row| weight(row).ln()).sum::<f64>());
    moments.survey.complete -= count;
    moments.weights.sum_of_logs -= logs;
    *moments.product_mut(0, 0) =
        if total.hi > 0.0 { total } else { Double::from(moments.weights.least) };
}

/// A number in ±(0.5, 1.5) that has no pattern, and is the same on every run.
fn arbitrary(index: usize) -> f64 {
    let bits = scramble(scramble(index as u64 + 1) ^ 0xD6E8_FEB8_6659_FD93);
    (0.5 + (bits >> 11) as f64 * ROUNDOFF) * if bits & 1 == 0 { 1.0 } else { -1.0 }
}
