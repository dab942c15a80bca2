//! Deciding which columns add nothing, whatever their origin and units.

use super::eliminate::Verdict;
use super::gram::Norms;
use crate::moments::{Moments, Precision};
use crate::numeric::double::Double;
use crate::numeric::real::Real;
use crate::numeric::{ROUNDOFF, scramble};

/// A column is aliased if less than this share of its centred norm is left.
const LEFTOVER: f64 = 1e-9;
/// A sum of squares within this many times its error estimate may well be zero.
const MARGIN: f64 = 16.0;

/// The sizes of the parts of a combination of working columns.
pub(super) struct Sizes {
    /// The sums of the squared parts, by [`Norms::working`] and [`Norms::summed`].
    pub working: f64,
    pub summed: f64,
    /// The norm that rounding of the stored values could leave.
    pub rounding: f64,
}

impl Sizes {
    /// Of column `multipliers.len()` plus these multiples of the earlier ones. No column counts
    /// as rounded more coarsely than `coarsest`.
    #[inline(always)]
    pub fn new<T: Real>(multipliers: &[T], norms: &[Norms], coarsest: f64) -> Self {
        let mut sizes = Self { working: 0.0, summed: 0.0, rounding: 0.0 };
        for (x, norms) in multipliers.iter().map(|x| x.approx().abs()).chain([1.0]).zip(norms) {
            sizes.working += (x * norms.working).powi(2);
            sizes.summed += (x * norms.summed).powi(2);
            sizes.rounding += 2.0 * x * norms.stored * norms.rounding.min(coarsest);
        }
        sizes
    }

    /// Of a predictor's relation with the earlier ones.
    pub fn of_relation<T: Real>(multipliers: &[T], norms: &[Norms]) -> Self {
        // A computed column is exactly what the formula says, however its inputs were stored.
        let coarsest = if norms[multipliers.len()].is_computed { ROUNDOFF } else { 1.0 };
        Self::new(multipliers, norms, coarsest)
    }
}

/// Decides, for each column in turn, whether it is kept.
pub(super) struct AliasingRule<'a> {
    moments: &'a Moments,
    norms: &'a [Norms],
    kept: u64,
    /// Whether a ruling rests on sums too rough to support it.
    pub has_guessed: bool,
}

impl<'a> AliasingRule<'a> {
    pub fn new(moments: &'a Moments, norms: &'a [Norms]) -> Self {
        Self { moments, norms, kept: 0, has_guessed: false }
    }

    /// `row` holds the column's multipliers of the earlier columns, then its sum of squares left.
    pub fn apply<T: Real>(&mut self, row: &[T]) -> Verdict {
        let (left, multipliers) = row.split_last().expect("a row has its diagonal");
        let (left, own) = (left.approx(), &self.norms[multipliers.len()]);
        if self.kept == self.moments.n() || (own.working == 0.0 && own.summed == 0.0) {
            return Verdict::Aliased;
        }
        let sizes = Sizes::of_relation(multipliers, self.norms);
        let negligible = (LEFTOVER * own.centred).max(sizes.rounding).powi(2);
        let error = MARGIN * (T::ERROR * sizes.working + self.moments.error() * sizes.summed);
        if left > negligible + error {
            self.kept += 1;
            return Verdict::Keep;
        }
        // Whatever indicators leave of an indicator is zero, or about a row's weight at least.
        let is_settled_by_counts = own.stored == 0.0
            && sizes.summed < 1e-12 * sizes.working
            && error < 1e-3 * self.moments.weights.least;
        if is_settled_by_counts || left + error <= negligible {
            Verdict::Aliased
        } else if T::ERROR > Double::ERROR {
            Verdict::Unsure
        } else {
            self.has_guessed |= self.moments.precision == Precision::Fast;
            Verdict::Aliased
        }
    }
}

/// Adds an aliased column's relation to the check: a combination of working columns that stays
/// within ±1 on rows that keep every relation, and only such rows can be predicted.
pub(super) fn add_to_check<T: Real>(
    relation_check: &mut [Double],
    multipliers: &[T],
    norms: &[Norms],
    total_weight: f64,
) {
    let sizes = Sizes::of_relation(multipliers, norms);
    let slack = (1e-6 * sizes.working.sqrt() + 10.0 * sizes.rounding) / total_weight.sqrt();
    // An arbitrary multiple, so that two broken relations do not cancel.
    let arbitrary = 1.0 + (scramble(multipliers.len() as u64 + 1) >> 11) as f64 * ROUNDOFF;
    let multiple = Double::from(arbitrary / slack.max(1e-60));
    for (entry, x) in
        relation_check.iter_mut().zip(multipliers.iter().map(|x| x.widened()).chain([1.0.into()]))
    {
        *entry += multiple * x;
    }
}
