//! Solves one window in each lane, by the elimination, aliasing rule and error bounds of a fit.
//!
//! The matrix is a lower triangle. Once a column is eliminated, its row holds the multipliers of
//! the earlier columns that leave it orthogonal to them.

use pulp::Simd;

use super::columns::ModelColumn;
use super::number::Number;
use super::tape::Tape;
use super::track::{Track, TrackView};
use super::work::SolverScratch;
use super::{Measure, WindowPass};
use crate::numeric::simd::Pack;
use crate::numeric::triangle;
use crate::solve::aliasing::{LEFTOVER, MARGIN, NEW_ROW_ROUNDINGS, NEW_ROW_SLACK, ROUNDINGS};
use crate::solve::digits::{OWN_ERROR, PROMISED_ERROR};

/// A sum of squares below this has lost digits to underflow, and counts as zero.
const UNDERFLOW: f64 = 1e-280;

/// A column with less than this share in an aliasing relation has no part in it but rounding.
const LEAST_PART: f64 = 1e-9;

/// What elimination finds besides the matrix.
struct Totals<S: Simd> {
    rank: Pack<S>,
    /// What the terms explain of the response.
    explained: Pack<S>,
    /// In `f64`, a bound on the relative error of every variance.
    variance_error: Pack<S>,
    /// 1 if the window's own row keeps every aliasing relation, and otherwise 0.
    is_estimable: Pack<S>,
}

/// If `SIZE` is not zero, it is the number of columns, and only the ones anchor others. If `BARE`,
/// the model has an intercept and only its coefficients are wanted.
pub(super) struct WindowSolver<'a, S: Simd, N, const SIZE: usize, const BARE: bool> {
    simd: S,
    pass: &'a WindowPass<'a>,
    columns: &'a [ModelColumn],
    own: TrackView<'a, S>,
    counts: TrackView<'a, S>,
    /// The results, and the distance between their columns.
    results: (&'a mut [S::f64s], usize),
    work: SolverScratch<'a, S, N>,
    all_accurate: Pack<S>,
}

impl<'a, S: Simd, N: Number<S>, const SIZE: usize, const BARE: bool>
    WindowSolver<'a, S, N, SIZE, BARE>
{
    #[inline(always)]
    pub fn new(
        simd: S,
        pass: &'a WindowPass<'a>,
        tape: &'a Tape,
        results: &'a mut Track,
        work: SolverScratch<'a, S, N>,
    ) -> Self {
        let size = work.shifts.len();
        let columns = &pass.columns.all[..size];
        for (j, column) in columns.iter().enumerate() {
            work.shifts[j] = N::read(tape.shifts.view(simd), 0, j);
            // Counting some of the rounding as error sends a column that may be nothing else on to
            // double-double, where the aliasing rule is applied.
            let share = 8.0 * PROMISED_ERROR * size as f64 * column.rounding * column.rounding;
            work.rounding_shares[j] = Pack::splat(simd, share);
        }
        let (own, counts) = (tape.own.view(simd), tape.counts.view(simd));
        let (results, all_accurate) = (results.vectors_mut::<S>(), Pack::splat(simd, 1.0));
        Self { simd, pass, columns, own, counts, results, work, all_accurate }
    }

    #[inline(always)]
    pub fn is_accurate(&self) -> bool {
        self.simd.reduce_min_f64s(self.all_accurate.1) > 0.0
    }

    #[inline(always)]
    fn splat(&self, value: f64) -> Pack<S> {
        Pack::splat(self.simd, value)
    }

    #[inline(always)]
    fn anchor(&self, column: usize) -> usize {
        if SIZE > 0 { 0 } else { self.columns[column].anchor.unwrap_or(0) }
    }

    /// Solves the windows whose cross-products are `head + tail`.
    #[inline(always)]
    pub fn solve(&mut self, step: usize, head: &[N], tail: &[N]) {
        let (simd, y) = (self.simd, self.columns.len() - 1);
        let (zero, one) = (self.splat(0.0), self.splat(1.0));
        let was_accurate = Pack(simd, self.results.0[step]);
        if N::IS_PRECISE && simd.reduce_min_f64s(was_accurate.1) > 0.0 {
            return;
        }
        for ((sum, &head), &tail) in self.work.matrix.iter_mut().zip(head).zip(tail) {
            *sum = head + tail;
        }
        let n: Pack<S> = Number::read(self.counts, 0, step);
        self.take_sizes();
        let Totals { rank, mut explained, variance_error, is_estimable } = self.eliminate(n, step);

        let (df, left) = (n - rank, self.work.matrix[triangle(y) + y].approx());
        let (error, rounding) = self.error_and_rounding(y);
        let rss = left.if_positive(df).if_positive(left - error - rounding * rounding);
        if N::IS_PRECISE {
            // Of a constant response, the terms explain only rounding.
            let noise = self.splat(4.0) * self.work.roundings[y] * self.work.roundings[y];
            explained = explained.if_positive(rss.max(explained - noise));
        }
        let own_row = if !BARE && self.pass.needs_own_rows {
            self.combine_own_row(y, step)
        } else {
            self.work.shifts[0]
        };
        self.unshift();
        if N::IS_PRECISE && self.pass.has_margins {
            self.blank_displaced();
        }
        let variance = rss / df;
        if !N::IS_PRECISE {
            let is_accurate = self.keeps_the_promise(variance_error, error, rss, variance, df);
            let is_accurate = is_accurate.where_positive(n, one);
            self.all_accurate = self.all_accurate.min(is_accurate);
            self.results.0[step] = is_accurate.1;
        }

        let (stride, mut at) = (self.results.1, step);
        let (nan, results) = (self.splat(f64::NAN), &mut *self.results.0);
        macro_rules! put {
            ($value:expr, if $is_known:expr) => {{
                at += stride;
                let value = $value.where_positive($is_known, nan);
                let earlier = Pack(simd, results[at]);
                results[at] =
                    if N::IS_PRECISE { earlier.where_positive(was_accurate, value) } else { value }
                        .1;
            }};
        }
        let SolverScratch { matrix, inverses, variances, shifts, .. } = &self.work;
        let has_intercept = BARE || self.pass.columns.has_intercept;
        for &measure in if BARE { &[Measure::Coefficients] } else { self.pass.wanted } {
            match measure {
                Measure::Coefficients | Measure::StandardErrors => {
                    for j in 0..y {
                        if j > 0 || has_intercept {
                            let value = match measure {
                                Measure::Coefficients => zero - matrix[triangle(y) + j].approx(),
                                _ => variances[j].sqrt() * variance.sqrt(),
                            };
                            put!(value, if inverses[j].approx());
                        }
                    }
                }
                Measure::Sigma => put!(variance.sqrt(), if n),
                Measure::R2 => put!(explained / (explained + rss), if n),
                Measure::Count | Measure::EffectiveCount => put!(n, if n),
                Measure::Rank => put!(rank, if n),
                Measure::Residual => {
                    put!((own_row + N::read(self.own, y, step)).approx(), if n);
                }
                Measure::Forecast => {
                    let offset = N::read(self.own, 0, step);
                    put!((shifts[y] - own_row + offset).approx(), if n * is_estimable);
                }
            }
        }
    }

    /// Notes the columns' sizes, before elimination overwrites them.
    #[inline(always)]
    fn take_sizes(&mut self) {
        let (size, zero) = (self.columns.len(), self.splat(0.0));
        for j in 0..size {
            let (anchor, matrix) = (self.anchor(j), &*self.work.matrix);
            let (squares, shift) = (matrix[triangle(j) + j], self.work.shifts[j]);
            let (of_anchor, rounding) =
                (matrix[triangle(anchor) + anchor], self.columns[j].rounding);
            if N::IS_PRECISE || (!BARE && self.pass.forecasts) {
                let (total, with_anchor) = (matrix[triangle(j)], matrix[triangle(j) + anchor]);
                let stored = squares + shift * (with_anchor + with_anchor + shift * of_anchor);
                let centred = squares - total * (total * matrix[0].recip());
                self.work.norms[j] = squares.approx().max(zero).sqrt();
                self.work.centred[j] = centred.approx().max(zero).sqrt();
                self.work.roundings[j] = stored.approx().max(zero).sqrt() * self.splat(rounding);
            }
            let (squares, shift) = (squares.approx(), shift.approx());
            let stored = (shift * of_anchor.approx()).mul_add(shift, squares);
            let share = self.work.rounding_shares[j];
            self.work.errors[j] = stored.mul_add(share, squares * self.splat(N::ERROR));
            self.work.variances[j] = squares;
        }
    }

    /// The sum of the squared parts of a column's combination, and the norm that rounding of the
    /// stored values could leave of it.
    #[inline(always)]
    fn sizes_of(&self, k: usize) -> (Pack<S>, Pack<S>) {
        let SolverScratch { matrix, norms, roundings, .. } = &self.work;
        let (mut working, mut rounding) = (norms[k] * norms[k], roundings[k]);
        for (j, multiplier) in matrix[triangle(k)..][..k].iter().enumerate() {
            let part = multiplier.approx() * norms[j];
            working = part.mul_add(part, working);
            rounding = multiplier.approx().abs().mul_add(roundings[j], rounding);
        }
        (working, rounding * self.splat(ROUNDINGS))
    }

    /// The error of what is left of a column's sum of squares, and the norm of its rounding.
    #[inline(always)]
    fn error_and_rounding(&self, k: usize) -> (Pack<S>, Pack<S>) {
        if N::IS_PRECISE {
            let (working, rounding) = self.sizes_of(k);
            return (working * self.splat(N::ERROR), rounding);
        }
        let mut error = self.work.errors[k];
        for (multiplier, &own) in
            self.work.matrix[triangle(k)..][..k].iter().zip(&*self.work.errors)
        {
            error = (multiplier.approx() * own).mul_add(multiplier.approx(), error);
        }
        (error, self.splat(0.0))
    }

    /// The window's own row, in the combination of the columns before `k` that row `k` holds.
    #[inline(always)]
    fn combine_own_row(&self, k: usize, step: usize) -> N {
        let multipliers = &self.work.matrix[triangle(k)..][..k];
        let mut sum = multipliers[0];
        for (j, multiplier) in multipliers.iter().enumerate().skip(1) {
            sum = multiplier.mul_add(N::read(self.own, j, step), sum);
        }
        sum
    }

    #[inline(always)]
    fn eliminate(&mut self, n: Pack<S>, step: usize) -> Totals<S> {
        let (size, zero, one) = (self.columns.len(), self.splat(0.0), self.splat(1.0));
        let mut totals =
            Totals { rank: zero, explained: zero, variance_error: zero, is_estimable: one };
        let total_weight = self.work.variances[0];
        for k in 0..size - 1 {
            let (left, (error, rounding)) =
                (self.work.matrix[triangle(k) + k], self.error_and_rounding(k));
            let squares = self.work.variances[k];
            let mut is_kept =
                one.if_positive(n - totals.rank).if_positive(squares - self.splat(UNDERFLOW));
            if k == 0 && !BARE && !self.pass.columns.has_intercept {
                is_kept = zero;
            } else if N::IS_PRECISE {
                let negligible = (self.splat(LEFTOVER) * self.work.centred[k]).max(rounding);
                let doubt = negligible * negligible + self.splat(MARGIN) * error;
                is_kept = is_kept.if_positive(left.approx() - doubt);
            }
            if k > 0 && !BARE && self.pass.forecasts {
                let (working, rounding) = self.sizes_of(k);
                let slack = (self.splat(NEW_ROW_SLACK) * working.sqrt()
                    + self.splat(NEW_ROW_ROUNDINGS) * rounding)
                    / total_weight.sqrt();
                let gap = self.combine_own_row(k, step) + N::read(self.own, k, step);
                let breaks = (gap.approx().abs() - slack).if_positive(one - is_kept);
                totals.is_estimable = zero.where_positive(breaks, totals.is_estimable);
            }
            let inverse = left.recip().if_positive(is_kept);
            totals.rank = totals.rank + is_kept;
            totals.variance_error = error.mul_add(inverse.approx().abs(), totals.variance_error);

            let SolverScratch { matrix, pivot_row, inverses, .. } = &mut self.work;
            inverses[k] = inverse;
            let (done, mut later) = matrix.split_at_mut(triangle(k + 1));
            pivot_row[..=k].copy_from_slice(&done[triangle(k)..]);
            let mut at = k;
            for (i, entry) in pivot_row.iter_mut().enumerate().skip(k + 1) {
                (*entry, at) = (later[at], at + i + 1);
            }
            for i in k + 1..size {
                let (row, factor);
                ((row, later), factor) = (later.split_at_mut(i + 1), -(pivot_row[i] * inverse));
                for (entry, &x) in row.iter_mut().zip(&**pivot_row) {
                    *entry = factor.mul_add(x, *entry);
                }
                row[k] = factor;
            }
            if k > 0 {
                let effect = pivot_row[size - 1].approx();
                totals.explained = (effect * inverse.approx()).mul_add(effect, totals.explained);
            }
        }
        totals
    }

    /// Rewrites each row's combination in the user's columns, and adds up the variances.
    #[inline(always)]
    fn unshift(&mut self) {
        let (size, zero, one) = (self.columns.len(), self.splat(0.0), self.splat(1.0));
        for k in 0..size {
            let SolverScratch { matrix, inverses, variances, shifts, .. } = &mut self.work;
            let (earlier, row) = matrix[..triangle(k + 1)].split_at_mut(triangle(k));
            (row[k], variances[k]) = (N::splat(self.simd, 1.0), zero);
            if SIZE > 0 || self.pass.inner_anchors.is_empty() {
                let mut of_ones = row[0];
                for j in 1..k + 1 {
                    of_ones = (-shifts[j]).mul_add(row[j], of_ones);
                }
                row[0] = of_ones;
            } else {
                for (j, column) in self.columns.iter().enumerate().take(k + 1) {
                    let anchor = column.anchor.unwrap_or(0);
                    row[anchor] = (-shifts[j]).mul_add(row[j], row[anchor]);
                }
                // An aliased anchor passes its share on to the columns that were kept.
                for &anchor in
                    self.pass.inner_anchors.iter().filter(|&&anchor| N::IS_PRECISE && anchor < k)
                {
                    let share = -row[anchor]
                        .if_positive(zero.where_positive(inverses[anchor].approx(), one));
                    for (entry, &x) in row.iter_mut().zip(&earlier[triangle(anchor)..][..=anchor]) {
                        *entry = share.mul_add(x, *entry);
                    }
                }
            }
            if k + 1 < size {
                for (variance, x) in variances.iter_mut().zip(&*row) {
                    *variance = (x.approx() * inverses[k].approx()).mul_add(x.approx(), *variance);
                }
            }
        }
    }

    /// Marks as aliased the coefficients that an empty level or cell has given another meaning.
    /// Without the baseline, say, the last level is aliased and the others are measured from it.
    #[inline(always)]
    fn blank_displaced(&mut self) {
        let (zero, one, least) = (self.splat(0.0), self.splat(1.0), self.splat(LEAST_PART));
        let SolverScratch { matrix, inverses, norms, .. } = &mut self.work;
        for (k, ModelColumn { margins, .. }) in self.columns.iter().enumerate() {
            let mut displaces = zero.where_positive(inverses[k].approx(), one);
            if margins.is_empty() || self.simd.reduce_max_f64s(displaces.1) == 0.0 {
                continue;
            }
            let multipliers = &matrix[triangle(k)..][..k];
            for j in (0..k).filter(|j| margins.binary_search(j).is_err()) {
                let part = multipliers[j].approx().abs() * norms[j] - least * norms[k];
                displaces = zero.where_positive(part, displaces);
            }
            for &j in margins {
                let part = multipliers[j].approx().abs() * norms[j] - least * norms[k];
                inverses[j] = inverses[j].if_positive(one - displaces.if_positive(part));
            }
        }
    }

    /// 1 where what is wanted has the promised digits in `f64`, and 0 elsewhere. Errors are
    /// compared as squares, which saves the roots.
    #[inline(always)]
    fn keeps_the_promise(
        &self,
        variance_error: Pack<S>,
        rss_error: Pack<S>,
        rss: Pack<S>,
        variance: Pack<S>,
        df: Pack<S>,
    ) -> Pack<S> {
        let (y, least) = (self.columns.len() - 1, self.splat(f64::MIN_POSITIVE));
        let (promised, own) = (self.splat(PROMISED_ERROR), self.splat(OWN_ERROR * OWN_ERROR));
        let (error, variance) = (variance_error * rss_error, variance.if_positive(df));
        let mut is_accurate = self.splat(1.0).if_positive(promised - variance_error);
        for j in 0..y {
            let (coefficient, own_variance) =
                (self.work.matrix[triangle(y) + j].approx(), self.work.variances[j]);
            let square = coefficient * coefficient;
            let allowed =
                (square.max(variance * own_variance) * (promised * promised)).min(square * own);
            is_accurate = is_accurate.if_positive(allowed + least - error * own_variance);
        }
        if !BARE && self.pass.has_margins {
            // Running out of rows can hide an empty level, which only double-double looks for.
            is_accurate = is_accurate.if_positive(df);
        }
        if !BARE && self.pass.needs_residuals {
            let allowed = promised.mul_add(rss, least) - rss_error;
            is_accurate = is_accurate.if_positive(allowed.where_positive(df, least));
        }
        if !BARE && self.pass.needs_own_rows {
            is_accurate =
                is_accurate.if_positive((promised * promised).mul_add(variance, least) - error);
        }
        is_accurate
    }
}
