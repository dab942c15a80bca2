//! Sums over the rows of each cluster: of the scores, and of the whitened columns' products.

use ndarray::{Array2, ArrayView2};

use super::by_cluster::{ClusterSums, Clusters, LANES, Visit};
use super::evaluator::Evaluator;
use super::linear::Combination;
use super::projection::{Band, Projection};
use super::robust::weigh;
use super::{Quantity, Role, Sweep};
use crate::design::{BLOCK_ROWS, Block, Column};
use crate::error::{Result, require};
use crate::fit::Fit;
use crate::numeric::buffer::Buffer;
use crate::numeric::double::Double;
use crate::numeric::places::Places;
use crate::numeric::real::Real;
use crate::numeric::simd::vectorized;
use crate::numeric::triangle;

impl Fit {
    /// Each cluster's total score, in the layout's full columns. The sets of codes after the first
    /// may each have a combination of those columns, to take the place of the residual over `σ`.
    pub fn cluster_scores<T: Real>(
        &self,
        columns: &[Column],
        role: Role,
        clusters: Clusters,
        combinations: &[Vec<Double>],
    ) -> Result<ClusterSums<T>> {
        let (mut sweep, layout) = (Sweep::new(self, columns, role)?, &*self.moments.layout);
        sweep.is_precise |= T::IS_PRECISE;
        let (full, values) = (layout.columns, layout.values());
        require(combinations.iter().all(|x| x.len() == full), "a combination needs each column")?;
        let residual = (Combination::residual(self), self.per_sigma());
        let others: Vec<_> = combinations.iter().map(|x| (Combination(x.clone()), 1.0)).collect();
        // A cluster has few of a wide factor's cells, unless there are few clusters.
        let is_dense = clusters.count.saturating_mul(full - values) <= 8 * sweep.rows;
        let width = if is_dense { full } else { values };
        let add = |[scores, lows]: &mut [Buffer; 2], visit: Visit<T>| {
            let Visit { block, codes, weights, starts, dense, sparse, set, .. } = visit;
            let (scalar, unit) = others.get(set.wrapping_sub(1)).unwrap_or(&residual);
            scalar.apply(layout, block, scores, lows);
            let (scores, lows) = (&mut scores[..starts.len()], &mut lows[..starts.len()]);
            vectorized! {
                let places = Places::new(starts);
                weigh([scores, lows], *unit, weights, T::IS_PRECISE);
                // A block has zero columns past its last.
                for first in (0..values).step_by(LANES) {
                    add_columns(block, first, [scores, lows], &places, dense);
                }
                let with_cells = if full > values { scores.len() } else { 0 };
                for row in (0..with_cells).filter(|&row| weights[row] > 0.0) {
                    let start = starts[row] as usize;
                    block.visit_cells(layout, row, #[inline(always)] |column, value| {
                        let term = T::rounded(Double { hi: scores[row], lo: lows[row] }) * block.entry(value, row);
                        match is_dense {
                            true => dense[start + column] = dense[start + column] + term,
                            false => sparse.push(((codes[row] as usize * full + column) as i64, term)),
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
        // The triangle is summed in square tiles, each of which has its entries side by side.
        let (bands, tile) = (size.div_ceil(LANES), LANES * LANES);
        let width = triangle(bands) * tile;
        let add = |(rows, buffer): &mut (Vec<Band<T>>, Buffer), visit: Visit<T>| {
            let Visit { block, scratch, weights, starts, dense, .. } = visit;
            projection.write_bands(layout, block, buffer, rows);
            vectorized! {
                let residuals = scratch.residual.iter().zip(&*scratch.residual_lo);
                for (row, (&hi, &lo)) in rows[bands - 1].0.iter_mut().zip(residuals) {
                    row[(size - 1) % LANES] = T::rounded(Double { hi, lo }) * per_sigma.into();
                }
                for (row, (&start, &weight)) in starts.iter().zip(weights).enumerate() {
                    let tiles = dense[start as usize..][..width].as_chunks_mut().0.as_chunks_mut().0;
                    add_tiles(rows, row % BLOCK_ROWS, weight, tiles);
                }
            }
        };
        let evaluator = Evaluator::new(self, &[Quantity::Residual], None)?;
        let cost = evaluator.row_cost()
            + projection.row_cost(layout)
            + 4.0 * T::NANOSECONDS * width as f64;
        let scratch =
            || (vec![Band([[T::default(); LANES]; BLOCK_ROWS]); bands], Buffer::default());
        let sums = sweep.sum_by_cluster(clusters, width, (&evaluator, cost), scratch, add)?;
        let place = |i: usize, j: usize| {
            (triangle(i / LANES) + j / LANES) * tile + i % LANES * LANES + j % LANES
        };
        let places: Vec<_> = (0..size).flat_map(|i| (0..=i).map(move |j| place(i, j))).collect();
        let packed = |(cluster, at): (usize, usize)| sums.dense[[cluster, places[at]]];
        Ok(ClusterSums {
            dense: Array2::from_shape_fn((clusters.count, places.len()), packed),
            ..sums
        })
    }
}

/// Adds four of a block's values, from the `first` on, times each row's score.
#[inline(always)]
fn add_columns<T: Real>(
    block: &Block,
    first: usize,
    [scores, lows]: [&[f64]; 2],
    places: &Places,
    sums: &mut [T],
) {
    let mut halves = [[scores; 2]; LANES];
    for (value, halves) in (first..).zip(&mut halves) {
        let lo = if T::IS_PRECISE { block.lo(value) } else { block.hi(value) };
        *halves = [&block.hi(value)[..scores.len()], &lo[..scores.len()]];
    }
    let (sums, lows) = (&mut sums[first..], &lows[..scores.len()]);
    places.scatter(
        #[inline(always)]
        |row| {
            let mut values = [T::default(); LANES];
            for (value, [hi, lo]) in values.iter_mut().zip(halves) {
                *value = T::rounded(Double { hi: hi[row], lo: lo[row] });
            }
            times(T::rounded(Double { hi: scores[row], lo: lows[row] }), values)
        },
        plus,
        #[inline(always)]
        |start, terms| {
            let sums = sums[start..].first_chunk_mut().expect("a cluster has a sum for each value");
            *sums = plus(*sums, terms);
        },
    );
}

/// Adds the weighted products of one row's numbers to the tiles of a lower triangle.
#[inline(always)]
fn add_tiles<T: Real>(
    bands: &[Band<T>],
    row: usize,
    weight: f64,
    mut tiles: &mut [[[T; LANES]; LANES]],
) {
    for (index, down) in bands.iter().enumerate() {
        let down = times(weight.into(), down.0[row]);
        for (tile, across) in tiles.iter_mut().zip(&bands[..=index]) {
            let across = across.0[row];
            for (sums, x) in tile.iter_mut().zip(down) {
                *sums = plus(*sums, times(x, across));
            }
        }
        tiles = &mut tiles[index + 1..];
    }
}

// These two work on copies, which the compiler can keep in one register each.

#[inline(always)]
fn times<T: Real>(factor: T, mut values: [T; LANES]) -> [T; LANES] {
    for value in &mut values {
        *value = factor * *value;
    }
    values
}

#[inline(always)]
fn plus<T: Real>(mut sums: [T; LANES], terms: [T; LANES]) -> [T; LANES] {
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum = *sum + term;
    }
    sums
}
