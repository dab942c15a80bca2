//! The influence measures, from each row's residual, weight and spread.
//!
//! Two subtractions can cancel: one less the leverage, and the residual sum of squares less the
//! row's own part. A block in which they might is worked out again in double-double.

use super::evaluator::Scratch;
use crate::design::Block;
use crate::fit::Fit;
use crate::numeric::ROUNDOFF;
use crate::numeric::buffer::Buffer;
use crate::numeric::double::Double;
use crate::numeric::simd::{Pack, kernel, vectorized, vectors, vectors_mut};
use crate::solve::digits::PROMISED_ERROR;

/// Leverage, standardised and studentised residuals, Cook's distance and DFFITS.
pub(super) type Measures = [Buffer; 5];

/// What is left of a fit when each row is deleted.
pub(super) struct Deletion<'a> {
    fit: &'a Fit,
    /// Whether the residual sum of squares without the row is wanted, besides the leverage.
    wants_rss: bool,
}

impl<'a> Deletion<'a> {
    pub fn new(fit: &'a Fit, wants_rss: bool) -> Self {
        let has_rss = fit.decomposition.rss > 0.0 && fit.decomposition.df_resid > 1;
        Self { fit, wants_rss: wants_rss && has_rss }
    }

    /// Writes the residual shares and the deleted sums in `f64`, and says if all keep ten digits.
    pub fn subtract(&self, block: &Block, scratch: &mut Scratch) -> bool {
        let (errors, df) = (&self.fit.decomposition.errors, self.fit.decomposition.df_resid as f64);
        if df == 0.0 {
            scratch.share.fill(0.0);
            return true;
        }
        let in_f64 = 4.0 * (errors.of_whitening() + ROUNDOFF);
        let of_leverage = ((errors.variances + in_f64) / PROMISED_ERROR).min(1.0);
        let of_rss = ((errors.rss + errors.residuals + in_f64) / PROMISED_ERROR).min(1.0);
        let (per_sigma, wants_rss) = (self.fit.per_sigma(), self.wants_rss);
        let is_doubtful = move |share: f64, rest: f64| {
            let lost = (df - rest) * (of_rss * share + of_leverage * (1.0 - share));
            (share < of_leverage * (1.0 - share)) | (wants_rss & (rest * share < lost))
        };
        let Scratch { residual, weight, variance, share, deleted_rss, .. } = scratch;
        let rows = residual[..block.padded].iter().zip(&**weight).zip(&**variance);
        let doubts = vectorized! {
            // Read through references, these would keep the loop from vectorising.
            let (is_doubtful, df, per_sigma, mut doubts) = (is_doubtful, df, per_sigma, 0u64);
            for (((e, w), v), (share, rest)) in rows.zip(share.iter_mut().zip(&mut **deleted_rss)) {
                *share = 1.0 - w * v;
                *rest = df - (e * per_sigma) * (e * per_sigma) * w / *share;
                doubts += u64::from(is_doubtful(*share, *rest));
            }
            doubts
        };
        doubts == 0
            || (0..block.padded).all(|row| {
                let is_one = share[row] < self.effects_error()
                    || share[row] < 1e-6 && self.is_alone(block, row, weight[row]);
                share[row] = if is_one { 0.0 } else { share[row] };
                is_one || !is_doubtful(share[row], deleted_rss[row])
            })
    }

    /// Absorbed effects add to a leverage in `f64`, so one within this of one is taken to be one.
    fn effects_error(&self) -> f64 {
        if self.fit.absorption().is_some() { 1e-10 } else { f64::NEG_INFINITY }
    }

    /// Whether a row has a cell to itself, so that a leverage near one is exactly one. One that is
    /// not within 1e-6 of one shows that the model has no column for that cell.
    fn is_alone(&self, block: &Block, row: usize, weight: f64) -> bool {
        let moments = &*self.fit.moments;
        let least = moments.weights.least;
        let mut cells = moments.layout.groups.iter().enumerate().map(|(index, group)| {
            group.first_column + block.cells(index)[row] as usize * group.values.len()
        });
        // Another row's weight must be able to show in the cell's total.
        least > 1e-12 * weight && cells.any(|cell| moments.squares(cell) - weight < 0.5 * least)
    }

    /// The same in double-double, given the low halves of the residuals and the variances.
    pub fn subtract_precisely(&self, rows: usize, scratch: &mut Scratch) {
        let (decomposition, scale) = (&self.fit.decomposition, self.fit.response_scale());
        let rss = Double { hi: decomposition.rss, lo: decomposition.rss_lo };
        let (df, errors) = (decomposition.df_resid as f64, &decomposition.errors);
        for row in 0..rows {
            let weight = Double::from(scratch.weight[row]);
            let variance = Double { hi: scratch.variance[row], lo: scratch.variance_lo[row] };
            let residual = Double { hi: scratch.residual[row], lo: scratch.residual_lo[row] };
            let (share, residual) = (Double::from(1.0) - weight * variance, residual.scaled(scale));
            let rest = (rss - weight * residual * residual * share.recip()).hi / rss.hi;
            // Within its error of zero, each is zero.
            let is_rest = rest > errors.rss + errors.variances / share.hi;
            scratch.share[row] =
                if share.hi > errors.variances.max(self.effects_error()) { share.hi } else { 0.0 };
            scratch.deleted_rss[row] = if is_rest { df * rest } else { 0.0 };
        }
    }
}

kernel! {
    /// Writes the measures of the first `rows` rows, once a [`Deletion`] has been subtracted.
    pub(super) fn measure<'a>(simd: S, fit: &'a Fit, rows: usize, scratch: &'a mut Scratch) {
        let splat = |value: f64| Pack::splat(simd, value);
        let (one, undefined) = (splat(1.0), splat(f64::NAN));
        let (df, rank) = (fit.decomposition.df_resid as f64, (fit.moments.n() - fit.decomposition.df_resid) as f64);
        let per_sigma = splat(if fit.decomposition.rss > 0.0 { 1.0 / fit.sigma() } else { f64::NAN });
        let df_without = splat(if df > 1.0 { df - 1.0 } else { f64::NAN });
        let Scratch { residual, weight, variance, share, deleted_rss, influence, .. } = scratch;
        let inputs = [residual, weight, variance, share, deleted_rss].map(|x| vectors::<S>(&x[..rows]));
        let mut out = influence.each_mut().map(|out| vectors_mut::<S>(out));
        for at in 0..inputs[0].len() {
            let input = |index: usize| Pack(simd, inputs[index][at]);
            let (residual, weight, share) = (input(0), input(1), input(3));
            let leverage = weight * input(2);
            let per_share = (one / share).where_positive(share, undefined);
            let z = residual * per_sigma * (weight * per_share).sqrt();
            let student = z * (df_without / input(4)).sqrt();
            let odds = leverage * per_share;
            let cooks = z * z * odds * splat(1.0 / rank);
            let measures = [leverage.where_positive(share, one), z, student, cooks, student * odds.sqrt()];
            for (out, value) in out.iter_mut().zip(measures) {
                out[at] = value.where_positive(weight, undefined).1;
            }
        }
    }
}
