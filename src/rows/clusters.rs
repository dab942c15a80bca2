//! Sums over the rows of each cluster: of the scores, and of the whitened columns' products.

use std::ops::Range;

use ndarray::{Array2, ArrayView2};

use super::evaluator::{Evaluator, Scratch};
use super::linear::Combination;
use super::projection::Projection;
use super::{Quantity, Role, Sweep};
use crate::design::{BLOCK_ROWS, Block, Column};
use crate::error::{Result, require};
use crate::fit::Fit;
use crate::numeric::buffer::Buffer;
use crate::numeric::double::Double;
use crate::numeric::matrix::{add_to, entries, require_space, zeros};
use crate::numeric::real::{Real, subtract_multiple};
use crate::numeric::simd::vectorized;
use crate::numeric::triangle;

/// Rows of products are padded to a multiple of this, so that they add as whole vectors.
const LANES: usize = 4;

/// Each row's cluster. Rows whose code is not in `0..count` are left out.
#[derive(Clone, Copy, Debug)]
pub struct Clusters<'a> {
    /// A code for each row.
    pub codes: &'a [i32],
    /// How many clusters there are.
    pub count: usize,
}

/// A matrix with a row for each cluster. Its first columns are dense, and the others sparse.
#[derive(Clone, Debug)]
pub struct ClusterSums<T> {
    /// The first columns.
    pub dense: Array2<T>,
    /// Entries of the others, each at `cluster * columns + column`. They add where a place repeats.
    pub sparse: Vec<(i64, T)>,
    /// Which clusters have a row of positive weight.
    pub is_used: Vec<bool>,
}

/// One chunk's sums, for the range of clusters that its rows are in.
struct Part<T> {
    clusters: Range<usize>,
    dense: Vec<T>,
    sparse: Vec<(i64, T)>,
    is_used: Vec<bool>,
}

impl<T> Part<T> {
    /// Visits each row of a block that counts, with its cluster's place in this part.
    #[inline(always)]
    fn visit(
        &mut self,
        codes: &[i32],
        weights: &[f64],
        mut visit: impl FnMut(&mut Self, usize, usize),
    ) {
        for (row, (&code, &weight)) in codes.iter().zip(weights).enumerate() {
            let place = (code as usize).wrapping_sub(self.clusters.start);
            if weight > 0.0 && place < self.is_used.len() {
                self.is_used[place] = true;
                visit(self, row, place);
            }
        }
    }
}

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
        let evaluator = Evaluator::new(self, &[], None)?;
        let (cost, scratch) = (3.0 * evaluator.row_cost(), || ());
        sweep.sum_clusters(clusters, width, (&evaluator, cost), scratch, |(), part, codes, scratch, block| {
            let ([mut scores, mut lows], weights) = ([[0.0; BLOCK_ROWS]; 2], &scratch.weight[..codes.len()]);
            scalar.apply(layout, block, &mut scores, &mut lows);
            let (hi, lo, stride) = (&*block.hi, &*block.lo, block.stride);
            let at = |place: usize| {
                T::rounded(Double { hi: hi[place], lo: if T::IS_PRECISE { lo[place] } else { 0.0 } })
            };
            vectorized! {
                part.visit(codes, weights, #[inline(always)] |part, row, place| {
                    let score = T::from(scores[row] * unit * weights[row]);
                    let sums = &mut part.dense[place * width..][..width];
                    for (value, sum) in sums[..values].iter_mut().enumerate() {
                        *sum = *sum + score * at(value * stride + row);
                    }
                    block.visit_cells(layout, row, #[inline(always)] |column, value| {
                        let term = score * at(value * stride + row);
                        match sums.get_mut(column) {
                            Some(sum) => *sum = *sum + term,
                            None => part.sparse.push(((codes[row] as usize * full + column) as i64, term)),
                        }
                    });
                });
            }
        })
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
        let lengths = || (1..=size).map(|length| length.next_multiple_of(LANES));
        let (width, stride) = (lengths().sum::<usize>(), size.next_multiple_of(LANES));
        let evaluator = Evaluator::new(self, &[Quantity::Residual], None)?;
        let cost = evaluator.row_cost()
            + projection.row_cost(layout)
            + 8.0 * T::NANOSECONDS * width as f64;
        let scratch = || (vec![T::default(); BLOCK_ROWS * stride], Buffer::default());
        let mut sums = sweep.sum_clusters(clusters, width, (&evaluator, cost), scratch, |(rows, buffer), part, codes, scratch, block| {
            projection.write_rows(layout, block, buffer, rows, stride);
            vectorized! {
                for (row, residual) in rows.chunks_mut(stride).zip(&*scratch.residual) {
                    row[size - 1] = (residual * per_sigma).into();
                }
                part.visit(codes, &scratch.weight, #[inline(always)] |part, row, place| {
                    let (weight, row) = (T::from(-scratch.weight[row]), &rows[row * stride..][..stride]);
                    let mut sums = part.dense[place * width..][..width].as_chunks_mut::<LANES>().0;
                    for (i, &x) in row[..size].iter().enumerate() {
                        let own = sums.split_off_mut(..=i / LANES).expect("the lengths add up");
                        for (sums, others) in own.iter_mut().zip(row.as_chunks::<LANES>().0) {
                            let mut vector = *sums;
                            subtract_multiple(&mut vector, weight * x, &{ *others });
                            *sums = vector;
                        }
                    }
                });
            }
        })?;
        let starts = lengths().scan(0, |end, length| Some(std::mem::replace(end, *end + length)));
        let places: Vec<usize> =
            starts.zip(1..).flat_map(|(start, length)| start..start + length).collect();
        sums.dense = Array2::from_shape_fn((clusters.count, triangle(size)), |(i, j)| {
            sums.dense[[i, places[j]]]
        });
        Ok(sums)
    }
}

impl Sweep<'_> {
    /// Gives `add` each block with its codes, to add to `width` dense sums for each cluster.
    fn sum_clusters<T: Real, S>(
        &self,
        Clusters { codes, count }: Clusters,
        width: usize,
        (evaluator, row_cost): (&Evaluator, f64),
        scratch: impl Fn() -> S + Sync,
        add: impl Fn(&mut S, &mut Part<T>, &[i32], &Scratch, &Block) + Sync,
    ) -> Result<ClusterSums<T>> {
        require(
            self.role != Role::New && codes.len() == self.rows,
            "each observed row needs a cluster",
        )?;
        require_space::<T>(count, 2 * width, "sums for its clusters, in two copies")?;
        let span = |rows: &Range<usize>| {
            vectorized! {
                let bounds = |(least, end): (u32, i32), &code: &i32| (least.min(code as u32), end.max(code + 1));
                let (least, end) = codes[rows.clone()].iter().fold((u32::MAX, 0), bounds);
                (least as usize).min(count).min(end as usize)..count.min(end as usize)
            }
        };
        // Where the rows are sorted by cluster, a chunk holds only its own clusters' sums.
        let is_sorted = span(&(0..self.rows / 64)).len() <= count / 16;
        let mut chunks: Vec<_> =
            self.summing_chunks(row_cost, if is_sorted { 0 } else { count * width }).collect();
        let mut spans: Vec<_> = chunks.iter().map(span).collect();
        if is_sorted && spans.iter().map(Range::len).sum::<usize>() > 2 * count {
            chunks = self.summing_chunks(row_cost, count * width).collect();
            spans = chunks.iter().map(span).collect();
        }
        let tasks = chunks.into_iter().zip(spans).map(|(rows, clusters)| {
            let (dense, is_used) =
                (vec![T::default(); clusters.len() * width], vec![false; clusters.len()]);
            (rows, Part { clusters, dense, sparse: Vec::new(), is_used })
        });
        let scratch = || (evaluator.scratch(self.rows), scratch());
        let parts = self.run(tasks, row_cost, scratch, |(scratch, own), part, reader, block| {
            evaluator.evaluate(reader, block, scratch)?;
            add(own, part, &codes[reader.rows.clone()], scratch, block);
            Ok(())
        })?;
        let mut sums = ClusterSums {
            dense: zeros(count, width)?,
            sparse: Vec::new(),
            is_used: vec![false; count],
        };
        for part in parts {
            add_to(&mut entries(&mut sums.dense)[part.clusters.start * width..], &part.dense);
            sums.is_used[part.clusters].iter_mut().zip(part.is_used).for_each(|(a, b)| *a |= b);
            sums.sparse.extend(part.sparse);
        }
        Ok(sums)
    }
}
