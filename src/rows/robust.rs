//! The middle of the heteroscedasticity-consistent covariances.
//!
//! A row's *score* is its columns times its weight and its residual over `σ`. With `K` the fit's
//! inverse root, a sandwich covariance is `σ² K' B K`, and the classical one has `B = I`. Scores
//! are summed in the layout's full columns, where factors cost little and sums of different rows
//! add. With `P` from [`Fit::whitening`], a sum of products `G` then gives `B = P G P'`.

use ndarray::{Array2, ArrayView2};

use super::evaluator::Evaluator;
use super::projection::PreciseProjection;
use super::{Quantity, Role, Sweep};
use crate::design::{BLOCK_ROWS, Block, Column, Layout};
use crate::error::{Result, require};
use crate::fit::Fit;
use crate::moments::Accumulator;
use crate::numeric::double::Double;
use crate::numeric::matrix::{add_to, entries, require_space, zeros};
use crate::numeric::real::{Real, subtract_multiple};
use crate::numeric::simd::vectorized;

/// The sum of each row's score times itself.
#[derive(Clone, Debug)]
pub struct ScoreSquares<T> {
    /// A symmetric matrix over the full columns, [folded](crate::Rows::Folded); or some rows
    /// times the whole of that.
    pub matrix: Array2<T>,
    /// Rows of leverage one, whose term is 0/0 and is left out.
    pub undefined_rows: Vec<usize>,
}

impl Fit {
    /// `1 / σ`, or zero for a perfect fit, whose residuals are only rounding.
    pub(crate) fn per_sigma(&self) -> f64 {
        if self.decomposition.rss > 0.0 { 1.0 / self.sigma() } else { 0.0 }
    }

    /// Divides each row's term by `(1 - leverage)^power`: 0 for HC0, 1 for HC2, 2 for HC3.
    /// Rows that are marked in `left_out` do not count.
    pub fn score_squares<T: Real>(
        &self,
        columns: &[Column],
        role: Role,
        power: i32,
        left_out: Option<&[bool]>,
    ) -> Result<ScoreSquares<T>> {
        // The sum is the moments of the rows, each multiplied by the scalar part of its score.
        let layout = Layout::new(self.moments.layout.design.clone().weighted())?;
        let blocks = self.blocks();
        require_space::<T>(
            blocks.folded_rows(layout.columns),
            layout.columns,
            "products of scores",
        )?;
        let pass = ScorePass { fit: self, columns, role, power, left_out };
        let add =
            |scaled: &mut Option<_>, sums: &mut Option<_>, block: &Block, scalars: [&[f64]; 2]| {
                let scaled =
                    scaled.get_or_insert_with(|| Block::new(&layout, block.stride, T::IS_PRECISE));
                scaled.fill_scaled(&layout, block, scalars);
                sums.get_or_insert_with(|| Accumulator::new(&layout, scaled)).add(scaled);
            };
        let (sums, undefined_rows) =
            pass.run(T::IS_PRECISE, layout.row_cost(), 4 * layout.sums, add)?;
        let matrix = Accumulator::total(&layout, blocks, sums.into_iter().flatten())?;
        Ok(ScoreSquares { matrix, undefined_rows })
    }

    /// Some rows times the whole matrix of [`Self::score_squares`]. They meet each score before
    /// it is squared, so a row that cancels most of the scores loses half as many digits.
    pub fn times_score_squares(
        &self,
        left: ArrayView2<Double>,
        columns: &[Column],
        role: Role,
        power: i32,
        left_out: Option<&[bool]>,
    ) -> Result<ScoreSquares<Double>> {
        let (layout, count) = (&*self.moments.layout, left.nrows());
        require(count > 0 && left.ncols() == layout.columns, "a combination needs each column")?;
        let (mut total, projection) = (zeros(layout.columns, count)?, PreciseProjection::new(left));
        let add = |[combined, values]: &mut [Vec<Double>; 2],
                   sums: &mut Vec<Double>,
                   block: &Block,
                   [hi, lo]: [&[f64]; 2]| {
            sums.resize(layout.columns * count, Double::ZERO);
            combined.resize(block.padded * count, Double::ZERO);
            projection.visit(layout, block, |at, own, own_lo| {
                vectorized! {
                    for (row, out) in combined.chunks_mut(count).enumerate() {
                        let scalar = Double { hi: hi[row], lo: lo[row] };
                        out[at] = -(Double { hi: own[row], lo: own_lo[row] } * scalar * scalar);
                    }
                }
            });
            values.clear();
            for value in 0..layout.values() {
                values.extend((0..block.padded).map(|row| block.entry::<Double>(value, row)));
            }
            Double::subtract_product(
                &mut sums[..layout.values() * count],
                values,
                combined,
                count,
                0..count,
            );
            vectorized! {
                for (row, combined) in combined.chunks(count).enumerate() {
                    block.visit_cells(layout, row, #[inline(always)] |column, value| {
                        subtract_multiple(&mut sums[column * count..], block.entry(value, row), combined);
                    });
                }
            }
        };
        let pass = ScorePass { fit: self, columns, role, power, left_out };
        let cost = (count * (layout.values() + 4 * layout.groups.len())) as f64;
        let (chunks, undefined_rows) = pass.run(true, cost, 2 * total.len(), add)?;
        chunks.iter().for_each(|sums| add_to(entries(&mut total), sums));
        Ok(ScoreSquares { matrix: total.reversed_axes(), undefined_rows })
    }
}

/// A pass that finds what each row's columns are multiplied by in its score.
struct ScorePass<'a> {
    fit: &'a Fit,
    columns: &'a [Column<'a>],
    role: Role,
    power: i32,
    left_out: Option<&'a [bool]>,
}

impl ScorePass<'_> {
    /// Gives `add` a workspace, a chunk's sums, and each block with the halves of those scalars.
    /// Returns the chunks' sums, which have about `size` numbers each, and the rows of leverage one.
    fn run<W: Default, S: Default + Send>(
        self,
        is_precise: bool,
        row_cost: f64,
        size: usize,
        add: impl Fn(&mut W, &mut S, &Block, [&[f64]; 2]) + Sync,
    ) -> Result<(Vec<S>, Vec<usize>)> {
        let Self { fit, columns, role, power, left_out } = self;
        require(role != Role::New, "new rows have no residuals")?;
        let needed = if power == 0 { Quantity::Residual } else { Quantity::ResidualShare };
        let (evaluator, per_sigma) = (Evaluator::new(fit, &[needed], None)?, fit.per_sigma());
        let mut sweep = Sweep::new(fit, columns, role)?.with(&evaluator);
        require(left_out.is_none_or(|x| x.len() == sweep.rows), "each row needs a mark")?;
        sweep.is_precise |= is_precise;
        let cost = evaluator.row_cost() + row_cost;
        let tasks = sweep.summing_chunks(cost, size).map(|rows| (rows, (S::default(), Vec::new())));
        let scratch = || (evaluator.scratch(sweep.rows), W::default());
        let chunks = sweep.run(tasks, cost, scratch, |(scratch, workspace), (sums, undefined), reader, block| {
            evaluator.evaluate(reader, block, scratch)?;
            let (rows, shares) = (block.padded, &*scratch.share);
            let (hi, lo) = (&mut scratch.residual[..rows], &mut scratch.residual_lo[..rows]);
            let mut weights = [0.0; BLOCK_ROWS];
            let weights = &mut weights[..rows];
            let has_undefined = vectorized! {
                let is_root = power == 1;
                weights.copy_from_slice(&scratch.weight[..rows]);
                let marks = left_out.map_or(&[][..], |marks| &marks[reader.rows.clone()]);
                weights.iter_mut().zip(marks).for_each(|(out, &is_out)| *out *= f64::from(!is_out));
                let mut has_undefined = false;
                for (out, &share) in weights.iter_mut().zip(shares) {
                    let divisor = if is_root { share.sqrt() } else { share };
                    *out = if share > 0.0 { *out / divisor } else { 0.0 };
                    has_undefined |= share == 0.0;
                }
                weigh([hi, lo], per_sigma, weights, is_precise);
                has_undefined
            };
            if has_undefined {
                let rows = (0..rows).filter(|&row| shares[row] == 0.0 && scratch.weight[row] > 0.0);
                undefined.extend(rows.map(|row| reader.rows.start + row));
            }
            add(workspace, sums, block, [hi, lo]);
            Ok(())
        })?;
        let (sums, undefined): (Vec<_>, Vec<_>) = chunks.into_iter().unzip();
        Ok((sums, undefined.concat()))
    }
}

/// Multiplies residuals by a unit and by their weights. Their low halves count if `is_precise`,
/// since the scores of a heavy cluster can all but cancel.
#[inline(always)]
pub(super) fn weigh([hi, lo]: [&mut [f64]; 2], unit: f64, weights: &[f64], is_precise: bool) {
    if !is_precise {
        return hi.iter_mut().zip(weights).for_each(|(x, weight)| *x = *x * unit * weight);
    }
    for ((hi, lo), &weight) in hi.iter_mut().zip(lo).zip(weights) {
        Double { hi: *hi, lo: *lo } = Double { hi: *hi, lo: *lo } * unit.into() * weight.into();
    }
}
