//! Absorbing effects: regressing every value on them, and going on with what is left.
//!
//! One pass gives the moments, each level's sums and the weights of the pairs of levels. The
//! effects' *share* of each value follows from those, and taking it from the moments leaves those
//! of the *net* values. That cancels digits. Where too few remain, a further pass sums the net
//! values themselves, and what it finds by level corrects the shares. If that pass is a
//! precise one, it leaves them in double-double.

mod direct;
mod level_roots;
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
use crate::fit::Fit;
use crate::moments::{Moments, Precision};
use crate::numeric::double::Double;
use crate::numeric::quad::{Quad, add_precisely};
use crate::numeric::real::Real;
use crate::numeric::simd::vectorized;
use crate::numeric::{ROUNDOFF, scramble};
use crate::solve::PROMISED_DIGITS;

/// Corrections go on until the net values are right to within this share of their size.
const SETTLED: f64 = 1e-11;
const MAX_CORRECTIONS: usize = 8;

/// Takes the effects out of some moments, and improves on that if it is given more passes.
pub struct Absorber {
    solver: Solver,
    net: Arc<Moments>,
    corrections: usize,
    is_improving: bool,
    /// Whether the singletons held nearly all of some value's sum of squares.
    is_swamped: bool,
    /// If so, whether the totals of the other rows are yet to be summed on their own.
    lacks_totals: bool,
}

impl Absorber {
    /// From the moments of a design that has effects, and no absorption yet.
    pub fn new(mut moments: Moments) -> Result<Self> {
        moments.require_solvable()?;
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
        let explained_by = explaining_effects(&design.effects, &system, &sums, &moments);
        let singletons =
            singletons::peel(&design.effects, &mut sums.effects, moments.layout.values());
        let mut solver = Solver::new(system)?;
        let shares = Shares::new(&mut solver, sums, &moments)?;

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
        let count = (singletons.rows.len() / values.len()) as u64;
        singletons::leave_out(&singletons.rows, &mut moments, &mut values);
        let error_of_totals = |values: &[Unabsorbed]| {
            let losses = values.iter().map(|value| (value.norm / value.norm_in_fit).powi(2));
            (moments.error() * losses.fold(0.0, f64::max)).min(1.0)
        };
        let is_swamped = count > 0 && error_of_totals(&values) > SETTLED;
        let error = error_of_totals(&values[moments.layout.first_response()..]);
        shares.take_from(&mut moments);

        let (rank, is_rank_exact) = solver.rank();
        let parts = shares.tables.into_iter().zip(is_seen).zip(singletons.is_emptied).zip(overlaps);
        let effects = parts.map(|(((shares, is_seen), is_emptied), overlap)| AbsorbedEffect {
            shares,
            lows: Vec::new(),
            is_seen,
            is_emptied,
            overlap,
        });
        let absorption = Absorption {
            effects: effects.collect(),
            error,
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
        Ok(Self {
            solver,
            net,
            corrections: 0,
            is_improving: true,
            is_swamped,
            lacks_totals: is_swamped,
        })
    }

    /// The moments of the net values, to solve as any others. Their layout subtracts the shares.
    pub fn moments(&self) -> &Arc<Moments> {
        &self.net
    }

    /// Whether solving now would be wasted, since a precise pass is to follow in any case: the
    /// caller wants one, or the singletons have swamped the totals.
    pub fn is_premature(&self, wants_precision: bool) -> bool {
        self.corrections == 0 && (wants_precision || self.is_swamped)
    }

    /// Asks for a further pass if these fits of the net moments fall short, or if there are none
    /// yet. The pass should have the layout and the precision of the moments that are returned.
    pub fn next_pass(&self, fits: &[Fit]) -> Result<Option<Arc<Moments>>> {
        let (absorption, mut wanted) = (self.absorption(), Moments::clone(&self.net));
        wanted.precision = Precision::Precise;
        if self.lacks_totals {
            let mut gross = absorption.clone();
            gross.values.iter_mut().for_each(|value| value.mean = 0.0);
            gross.effects.iter_mut().flat_map(|x| &mut x.shares).for_each(|x| x.fill(Quad::ZERO));
            return self.with_absorption(wanted, gross).map(Some);
        }
        // A light row can hold far more than its part of the error, so precise passes go further.
        let digits = if self.net.precision == Precision::Precise { 15.0 } else { PROMISED_DIGITS };
        let is_accurate = |fit: &Fit| fit.is_accurate() && -fit.share_error().log10() >= digits;
        let is_done =
            !fits.is_empty() && fits.iter().all(is_accurate) && absorption.error <= SETTLED;
        if is_done || !self.is_improving || self.corrections == MAX_CORRECTIONS {
            return Ok(None);
        }
        // A fast pass may be enough, unless the shares dwarf what they leave.
        if self.corrections == 0 && !fits.is_empty() {
            let is_small = |(value, error): (usize, f64)| {
                error < SETTLED / 2.0 * self.net.squares(value).sqrt()
            };
            if self.roundings(ROUNDOFF).into_iter().enumerate().skip(1).all(is_small) {
                wanted.precision = Precision::Fast;
            }
        }
        Ok(Some(Arc::new(wanted)))
    }

    /// For each value, the norm of the error that comes of reading its shares to this accuracy.
    /// It is scaled as the moments are.
    fn roundings(&self, accuracy: f64) -> Vec<f64> {
        let (effects, absorption) = (&self.net.layout.design.effects, self.absorption());
        let mut largest = vec![Quad::ZERO; absorption.effects[0].shares.len()];
        for (effect, absorbed) in effects.iter().zip(&absorption.effects) {
            for (largest, shares) in largest.iter_mut().zip(&absorbed.shares) {
                let width = effect.width();
                for share in absorbed.levels_in_fit().flat_map(|x| &shares[x * width..][..width]) {
                    *largest = Quad::from_fn(|lane| largest[lane].max(share[lane].abs()));
                }
            }
        }
        let (largest, root) =
            (largest.into_iter().flat_map(|x| x.0), self.net.total_weight().sqrt());
        let values = largest.zip(&absorption.values).zip(&self.net.origins);
        values.map(|((share, value), x)| accuracy * (share * root + value.norm) * x.scale).collect()
    }

    /// Takes the moments that were asked for, summed under [`Layout::summing_levels`].
    pub fn correct(&mut self, mut moments: Moments) -> Result<()> {
        let (design, earlier) = (&self.net.layout.design, &self.net);
        let sizes = moments.by_level.iter().flat_map(|sums| &sums.effects).map(|sums| sums.levels);
        require(
            sizes.eq(design.effects.iter().map(|effect| effect.levels))
                && moments.layout.values() == earlier.layout.values(),
            "these are not the moments that were asked for",
        )?;
        if moments.n() != earlier.n() {
            return Err(Error::DataChanged);
        }
        let mut absorption = self.absorption().clone();
        if std::mem::take(&mut self.lacks_totals) {
            singletons::take_totals(&moments, &mut absorption.values);
            self.net = self.with_absorption(Moments::clone(earlier), absorption)?;
            return Ok(());
        }
        let unshifted: Vec<Origin> =
            moments.origins.iter().map(|&x| Origin { shift: 0.0, ..x }).collect();
        moments.move_to(&unshifted);
        let sums = moments.by_level.take().expect("its sizes were checked");
        let mut shares = Shares::new(&mut self.solver, sums, &moments)?;
        let is_precise = moments.precision == Precision::Precise;
        let roundings = self.roundings(if is_precise { Double::ERROR } else { ROUNDOFF });
        let scales = moments.origins.iter().zip(&earlier.origins).map(|(a, b)| a.scale / b.scale);
        shares.add_errors(&moments, roundings.into_iter().zip(scales).map(|(x, scale)| x * scale));
        shares.take_from(&mut moments);
        moments.seen.clone_from(&earlier.seen);

        for (effect, corrections) in absorption.effects.iter_mut().zip(shares.tables) {
            effect.lows.resize(corrections.len(), vec![Quad::ZERO; corrections[0].len()]);
            let halves = effect.shares.iter_mut().flatten().zip(effect.lows.iter_mut().flatten());
            let entries = halves.zip(corrections.into_iter().flatten());
            vectorized! { entries.for_each(|((hi, lo), x)| add_precisely(hi, lo, x.widened())) }
            if !is_precise {
                effect.lows.clear();
            }
        }
        if self.is_swamped {
            singletons::recentre(&design.effects, &mut absorption);
        }
        let before = std::mem::take(&mut absorption.error);
        for (index, value) in absorption.values.iter_mut().enumerate().skip(1) {
            let scale = moments.origins[index].scale;
            value.error = shares.errors[index] / scale;
            // A smaller error is lost in the rounding of the data.
            if value.error > 8.0 * ROUNDOFF * value.norm {
                let net = value.norm.min(moments.squares(index).sqrt() / scale);
                absorption.error = absorption.error.max((value.error / net).min(f64::MAX));
            }
        }
        self.is_improving = shares.has_converged
            && (earlier.precision == Precision::Fast || absorption.error < before / 2.0);
        self.net = self.with_absorption(moments, absorption)?;
        self.corrections += 1;
        Ok(())
    }

    fn with_absorption(&self, moments: Moments, absorption: Absorption) -> Result<Arc<Moments>> {
        net_moments(moments, self.net.layout.design.clone(), absorption)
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

/// A number in ±(0.5, 1.5) that has no pattern, and is the same on every run.
fn arbitrary(index: usize) -> f64 {
    let bits = scramble(scramble(index as u64 + 1) ^ 0xD6E8_FEB8_6659_FD93);
    (0.5 + (bits >> 11) as f64 * ROUNDOFF) * if bits & 1 == 0 { 1.0 } else { -1.0 }
}
