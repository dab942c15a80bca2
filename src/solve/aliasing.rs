//! Deciding which columns add nothing, and whether a fit is perfect, whatever the origins and units.

use super::basis::Basis;
use super::eliminate::Verdict;
use super::gram::Norms;
use super::rounding::carried_norms;
use crate::moments::{Moments, Precision};
use crate::numeric::double::Double;
use crate::numeric::real::Real;
use crate::numeric::{ROUNDOFF, scramble};

/// A column is aliased if less than this share of its centred norm is left. The condition number
/// then stays near 1e18, at which double-double still has the promised digits.
pub(crate) const LEFTOVER: f64 = 1e-9;
/// A sum of squares within this many times its error estimate may well be zero. The estimate is of
/// a typical error, and a wrong ruling costs a coefficient, so the margin is wide.
pub(crate) const MARGIN: f64 = 16.0;
/// A sum of squares that is this many times the least to keep needs no closer look.
const FAR: f64 = 1e8;
/// A stored column that was derived from others has usually been rounded more than once.
pub(crate) const ROUNDINGS: f64 = 2.0;
/// A relation is among indicators alone if numbers make under this share of its squared size:
/// multipliers that should be zero come out of `f64` elimination at up to 1e-6 of the others.
const NUMBERS_IN_COUNTS: f64 = 1e-12;
/// What indicators leave of an indicator is zero, or a fair part of one row's weight. An error
/// under this share of the least weight cannot confuse the two.
const SHARE_OF_A_ROW: f64 = 1e-3;
/// A new row keeps a relation if it misses by less than this share of a typical fitted row's
/// parts. That is well above [`LEFTOVER`], so that every fitted row passes, even the worst.
pub(crate) const NEW_ROW_SLACK: f64 = 1e-6;
/// The same for the rounding of stored values, since one row may be far larger than the typical.
pub(crate) const NEW_ROW_ROUNDINGS: f64 = 10.0;

/// The sizes of the parts of a combination of working columns.
pub(super) struct Sizes {
    /// The sums of the squared parts, by [`Norms::working`] and [`Norms::summed`].
    pub working: f64,
    pub summed: f64,
    /// The sum of the parts' norms, by [`Norms::stored`].
    pub stored: f64,
    /// The norm that rounding of the stored values could leave.
    pub rounding: f64,
}

impl Sizes {
    /// Of the columns times these multipliers, as though all were stored in `f64`.
    #[inline(always)]
    fn new(multipliers: impl Iterator<Item = f64>, norms: &[Norms]) -> Self {
        let (mut working, mut summed, mut stored, mut absorbing) = (0.0, 0.0, 0.0, 0.0);
        // With more columns than rows, nearly all are zero.
        for (x, norms) in multipliers.zip(norms).filter(|&(x, _)| x != 0.0) {
            working += (x * norms.working).powi(2);
            summed += (x * norms.summed).powi(2);
            stored += x.abs() * norms.stored;
            absorbing += x.abs() * norms.absorbing_error;
        }
        Self { working, summed, stored, rounding: ROUNDINGS * ROUNDOFF * stored + absorbing }
    }

    /// Of predictor `multipliers.len()` plus these multiples of the earlier ones. The roundings of
    /// `f32` inputs are taken at their worst, since keeping a column of noise spoils the others.
    pub fn of_relation<T: Real>(multipliers: &[T], norms: &[Norms]) -> Self {
        let multipliers = || multipliers.iter().map(|x| x.approx()).chain([1.0]);
        let mut sizes = Self::new(multipliers(), norms);
        sizes.rounding += ROUNDINGS * carried_norms(multipliers(), norms).iter().sum::<f64>();
        sizes
    }

    /// Of a residual. The roundings of `f32` inputs are taken as independent, since real residuals
    /// may be not much larger.
    pub fn of_residual(
        residual: &[Double],
        rss: f64,
        norms: &[Norms],
        moments: &Moments,
        basis: &Basis,
    ) -> Self {
        let mut sizes = Self::new(residual.iter().map(|x| x.hi), norms);
        let predictors = residual[..basis.width()].iter().map(|x| x.hi);
        sizes.rounding +=
            carried_norms(predictors.chain([1.0]), norms).into_iter().fold(0.0, f64::hypot);
        // The response is the column most likely to have been derived from the others.
        sizes.rounding += (ROUNDINGS - 1.0) * norms[basis.width()].rounding;
        if !moments.pinned.is_empty() {
            let full = basis.expand(residual, moments.layout.columns);
            sizes.summed = moments.distance_from_pin(&full) + rss.max(0.0);
        }
        sizes
    }
}

/// Whether the sums were precise enough to support a ruling.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Certainty {
    Sure,
    Guessed,
}

/// `Some` if the residuals are no more than rounding.
pub(super) fn is_perfect(
    rss: f64,
    df_resid: u64,
    sizes: &Sizes,
    moments: &Moments,
) -> Option<Certainty> {
    let unavoidable = sizes.rounding.powi(2).max(Double::ERROR * sizes.working);
    let by_pass = moments.error() * sizes.summed;
    let is_guess = moments.precision == Precision::Fast && rss + by_pass > unavoidable;
    match df_resid {
        0 => Some(Certainty::Sure),
        _ if rss > unavoidable + by_pass => None,
        _ => Some(if is_guess { Certainty::Guessed } else { Certainty::Sure }),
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

    /// For a column with these multipliers of those from `start` on: the sum of squares that is
    /// too little to keep, the error of what is left, and the sizes behind both.
    #[inline(always)]
    fn limits<T: Real>(&self, start: usize, multipliers: &[T]) -> (f64, f64, Sizes) {
        let own = &self.norms[start + multipliers.len()];
        let sizes = Sizes::of_relation(multipliers, &self.norms[start..]);
        let negligible = (LEFTOVER * own.centred.max(own.unabsorbed)).max(sizes.rounding).powi(2);
        let error = MARGIN * (T::ERROR * sizes.working + self.moments.error() * sizes.summed);
        (negligible, error, sizes)
    }

    /// The norm of a part of an aliased column's relation that may be only noise.
    pub fn noise<T: Real>(&self, multipliers: &[T]) -> f64 {
        let (negligible, error, _) = self.limits(0, multipliers);
        (negligible + error).sqrt()
    }

    /// Keeps a column if so much is left that its multipliers before `start` cannot matter.
    pub fn keeps_by_far<T: Real>(&mut self, start: usize, row: &[T]) -> bool {
        let (left, multipliers) = row.split_last().expect("a row has its diagonal");
        let (negligible, error, _) = self.limits(start, multipliers);
        let is_kept = self.kept < self.moments.df() && left.approx() > FAR * (negligible + error);
        self.kept += u64::from(is_kept);
        is_kept
    }

    /// `row` holds the column's multipliers of those from `start` on, then its sum of squares left.
    #[inline(always)]
    pub fn apply<T: Real>(&mut self, start: usize, row: &[T]) -> Verdict {
        let (left, multipliers) = row.split_last().expect("a row has its diagonal");
        let (left, own) = (left.approx(), &self.norms[start + multipliers.len()]);
        if self.kept == self.moments.df() || (own.working == 0.0 && own.summed == 0.0) {
            return Verdict::Aliased;
        }
        let (negligible, error, sizes) = self.limits(start, multipliers);
        if left > negligible + error {
            self.kept += 1;
            return Verdict::Keep;
        }
        let is_settled_by_counts = own.stored == 0.0
            && sizes.summed < NUMBERS_IN_COUNTS * sizes.working
            && error < SHARE_OF_A_ROW * self.moments.weights.least;
        if is_settled_by_counts || left + error <= negligible {
            Verdict::Aliased
        } else if !T::IS_PRECISE {
            Verdict::Unsure
        } else {
            self.has_guessed |= self.moments.precision == Precision::Fast;
            Verdict::Aliased
        }
    }
}

/// Adds an aliased column's relation to the check: a combination of working columns that stays
/// within ±1 on rows that keep every relation. Only such rows can be predicted.
#[inline(always)]
pub(super) fn add_to_check<T: Real>(
    check: &mut [Double],
    (start, multipliers): (usize, &[T]),
    norms: &[Norms],
    total_weight: f64,
) {
    let sizes = Sizes::of_relation(multipliers, &norms[start..]);
    let slack = NEW_ROW_SLACK * sizes.working.sqrt() + NEW_ROW_ROUNDINGS * sizes.rounding;
    // An arbitrary multiple from 1 to 2, so that two broken relations do not cancel.
    let arbitrary =
        1.0 + (scramble((start + multipliers.len()) as u64 + 1) >> 11) as f64 * ROUNDOFF;
    // A column of zeros has no slack at all. The floor keeps its multiple finite.
    let multiple = Double::from(arbitrary / (slack / total_weight.sqrt()).max(1e-60));
    for (entry, x) in
        check[start..].iter_mut().zip(multipliers.iter().map(|x| x.widened()).chain([1.0.into()]))
    {
        *entry += multiple * x;
    }
}
