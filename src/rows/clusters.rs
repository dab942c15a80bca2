//! Sums over the rows of each cluster: of the scores, and of the whitened columns' products.

use ndarray::{Array2, ArrayView2};

use super::by_cluster::{ClusterSums, Clusters, Member, Visit};
use super::evaluator::Evaluator;
use super::linear::Combination;
use super::projection::Projection;
use super::{Quantity, Role, Sweep};
use crate::design::{BLOCK_ROWS, Block, Column};
use crate::error::{Result, require};
use crate::fit::Fit;
use crate::numeric::buffer::Buffer;
use crate::numeric::double::Double;
use crate::numeric::real::Real;
use crate::numeric::simd::vectorized;

/// This many columns of a row are added as one vector.
const LANES: usize = 4;

impl Fit {
    /// Each cluster's total score, in the layout's full columns. Given a `combination` of those
    /// columns, its value takes the place of the residual over `σ`.
    pub fn cluster_scores<T: Real>(
        &self,
        columns: &[Column],
        role: Role,
        clusters: Clusters,
        combination: Option<&[Double]>,
    ) -> Result<ClusterSums<T>> {
        let (mut sweep, layout) = (Sweep::new(self, columns, role)?, &*self.moments.layout);
        sweep.is_precise |= T::IS_PRECISE;
        let (full, values) = (layout.columns, layout.values());
        require(combination.is_none_or(|x| x.len() == full), "a combination needs each column")?;
        let (scalar, unit) = match combination {
            Some(combination) => (Combination(combination.to_vec()), 1.0),
            None => (Combination::residual(self), self.per_sigma()),
        };
        // A cluster has few of a wide factor's cells, unless there are few clusters.
        let is_dense = clusters.count.saturating_mul(full - values) <= 8 * sweep.rows;
        let width = if is_dense { full } else { values };
        let add = |[scores, lows]: &mut [Buffer; 2], visit: Visit<T>| {
            let Visit { block, scratch, members, dense, sparse } = visit;
            scalar.apply(layout, block, scores, lows);
            vectorized! {
                scores.iter_mut().zip(&*scratch.weight).for_each(|(score, w)| *score *= unit * w);
                let whole = values / LANES * LANES;
                for first in (0..whole).step_by(LANES) {
                    add_columns::<T, LANES>(block, first, scores, members, dense);
                }
                match values - whole {
                    1 => add_columns::<T, 1>(block, whole, scores, members, dense),
                    2 => add_columns::<T, 2>(block, whole, scores, members, dense),
                    3 => add_columns::<T, 3>(block, whole, scores, members, dense),
                    _ => {}
                }
                for &Member { row, cluster, start } in members.iter().filter(|_| full > values) {
                    block.visit_cells(layout, row, #[inline(always)] |column, value| {
                        let term = T::from(scores[row]) * block.entry(value, row);
                        match is_dense {
                            true => dense[start + column] = dense[start + column] + term,
                            false => sparse.push(((cluster * full + column) as i64, term)),
                        }
                    });
                }
            }
        };
        let evaluator = Evaluator::new(self, &[], None)?;
        let scratch = || [BLOCK_ROWS; 2].map(Buffer::zeros);
        let cost = 3.0 * evaluator.row_cost();
        sweep.sum_by_cluster(clusters, width, (&evaluator, cost), scratch, add)
    }

    /// Each cluster's weighted cross-products of some combinations of the full columns, a row of
    /// `onto` each, and of the residual over `σ`. They form a lower triangle, packed by rows.
    pub fn cluster_products<T: Real>(
        &self,
        columns: &[Column],
        role: Role,
        clusters: Clusters,
        onto: ArrayView2<T>,
    ) -> Result<ClusterSums<T>> {
        let (layout, size) = (&*self.moments.layout, onto.nrows() + 1);
        require(onto.ncols() == layout.columns, "a combination needs each column")?;
        let mut sweep = Sweep::new(self, columns, role)?;
        sweep.is_precise |= T::IS_PRECISE;
        let (projection, per_sigma) = (Projection::new(layout, onto), self.per_sigma());
        // The triangle is summed in bands of columns, each from its own first row down.
        let band_start = |band: usize| (0..band).map(|b| LANES * (size - b * LANES)).sum::<usize>();
        let (bands, stride) = (size.div_ceil(LANES), size.next_multiple_of(LANES));
        let starts: Vec<usize> = (0..=bands).map(band_start).collect();
        let add = |(rows, buffer): &mut (Vec<T>, Buffer), visit: Visit<T>| {
            let Visit { block, scratch, members, dense, .. } = visit;
            projection.write_rows(layout, block, buffer, rows, stride);
            vectorized! {
                for (row, residual) in rows.chunks_exact_mut(stride).zip(&*scratch.residual) {
                    row[size - 1] = (residual * per_sigma).into();
                }
                for (first, band) in (0..size).step_by(LANES).zip(&starts) {
                    for &Member { row, start, .. } in members {
                        let (weight, own) = (scratch.weight[row], &rows[row * stride + first..]);
                        let weighted: [T; LANES] = own.as_chunks().0[0];
                        let weighted = weighted.map(#[inline(always)] |x| x * weight.into());
                        let sums = dense[start + band..].as_chunks_mut().0;
                        for (sums, &x) in sums.iter_mut().zip(&own[..size - first]) {
                            add_multiple(sums, x, weighted);
                        }
                    }
                }
            }
        };
        let (evaluator, width) =
            (Evaluator::new(self, &[Quantity::Residual], None)?, starts[bands]);
        let cost = evaluator.row_cost()
            + projection.row_cost(layout)
            + 8.0 * T::NANOSECONDS * width as f64;
        let scratch = || (vec![T::default(); BLOCK_ROWS * stride], Buffer::default());
        let sums = sweep.sum_by_cluster(clusters, width, (&evaluator, cost), scratch, add)?;
        let place =
            |i: usize, j: usize| starts[j / LANES] + (i - j / LANES * LANES) * LANES + j % LANES;
        let places: Vec<_> = (0..size).flat_map(|i| (0..=i).map(move |j| place(i, j))).collect();
        let packed = |(cluster, at): (usize, usize)| sums.dense[[cluster, places[at]]];
        Ok(ClusterSums {
            dense: Array2::from_shape_fn((clusters.count, places.len()), packed),
            ..sums
        })
    }
}

/// Adds `N` of a block's values, from the `first` on, times each member's score.
#[inline(always)]
fn add_columns<T: Real, const N: usize>(
    block: &Block,
    first: usize,
    scores: &[f64],
    members: &[Member],
    sums: &mut [T],
) {
    let mut halves = [[&scores[..0]; 2]; N];
    for (value, halves) in (first..).zip(&mut halves) {
        *halves = [block.hi(value), if T::IS_PRECISE { block.lo(value) } else { block.hi(value) }];
    }
    for &Member { row, start, .. } in members {
        let mut values = [T::default(); N];
        for (value, [hi, lo]) in values.iter_mut().zip(halves) {
            *value = T::rounded(Double { hi: hi[row], lo: lo[row] });
        }
        let sums =
            sums[start + first..].first_chunk_mut().expect("a cluster has a sum for each value");
        add_multiple(sums, scores[row].into(), values);
    }
}

/// Works on a copy, which the compiler can keep in one register.
#[inline(always)]
fn add_multiple<T: Real, const N: usize>(sums: &mut [T; N], factor: T, values: [T; N]) {
    let mut copy = *sums;
    copy.iter_mut().zip(values).for_each(|(sum, x)| *sum = *sum + factor * x);
    *sums = copy;
}
