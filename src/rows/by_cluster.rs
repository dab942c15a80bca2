//! A pass that keeps some sums for each cluster of rows.

use std::ops::Range;

use ndarray::{Array1, Array2, s};

use super::evaluator::{Evaluator, Scratch};
use super::{Role, Sweep};
use crate::design::{BLOCK_ROWS, Block, fetch_scattered};
use crate::error::{Result, require};
use crate::numeric::matrix::{add_to, require_space};
use crate::numeric::real::Real;
use crate::numeric::simd::vectorized;

/// How many of a cluster's sums are fetched ahead. The processor sees a longer stretch coming.
const FETCHED: usize = 16;

/// This many sums are added as one vector. Each cluster's start on a vector's boundary, since
/// storing across one takes twice as long.
pub(super) const LANES: usize = 4;

/// Each row's cluster. Rows whose code is not in `0..count` are left out.
#[derive(Clone, Copy, Debug)]
pub struct Clusters<'a> {
    /// A code for each row, or several such sets in turn, to count each row in several clusters.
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

/// One block's rows, and the sums that they go to.
pub(super) struct Visit<'a, T> {
    pub block: &'a Block,
    pub scratch: &'a Scratch,
    /// Which set of codes this is.
    pub set: usize,
    /// Each row's code, and its weight, which is zero if the row does not count.
    pub codes: &'a [i32],
    pub weights: &'a [f64],
    /// Where each row's dense sums start. A row that does not count has some other row's.
    pub starts: &'a [u32],
    pub dense: &'a mut [T],
    pub sparse: &'a mut Vec<(i64, T)>,
}

/// One chunk's sums, for the range of clusters that its rows are in.
struct ChunkSums<'a, T> {
    clusters: Range<usize>,
    /// Its range of the result, if no earlier chunk has taken any of that. Otherwise it has `own`.
    direct: Option<&'a mut [T]>,
    own: Vec<T>,
    sparse: Vec<(i64, T)>,
    /// With one more at the end, which the rows that do not count mark.
    is_used: Vec<bool>,
}

impl<T> ChunkSums<'_, T> {
    /// Finds where the rows' sums start, marks their clusters as used and clears the weights of
    /// those that have none. Says whether any row is left.
    fn place(
        &mut self,
        codes: &[i32],
        width: usize,
        weights: &mut [f64],
        starts: &mut [u32],
    ) -> bool {
        let (first, count) = (self.clusters.start as u32, self.clusters.len() as u32);
        let is_used = &mut self.is_used[..];
        vectorized! {
            let (first, count, width, mut least) = (first, count, width as u32, count);
            for ((place, weight), &code) in starts.iter_mut().zip(weights).zip(codes) {
                let own = (code as u32).wrapping_sub(first);
                (*place, *weight) = if (*weight > 0.0) & (own < count) { (own, *weight) } else { (count, 0.0) };
                least = least.min(*place);
            }
            starts.iter().for_each(|&place| is_used[place as usize] = true);
            // The other rows add zeros, and are spread so as not to queue for one sum.
            for (row, start) in (0u32..).zip(starts) {
                *start = width * if *start < count { *start } else { (row % 8).min(count.saturating_sub(1)) };
            }
            least < count
        }
    }
}

fn fetch_sums<T>(sums: &[T], starts: &[u32], width: usize) {
    let lines = (0..width.min(FETCHED)).step_by(64 / size_of::<T>());
    lines.chain([width - 1]).for_each(|offset| fetch_scattered(&sums[offset..], starts, 1));
}

impl Sweep<'_> {
    /// Gives `add` each block, to add to `columns` dense sums for each cluster. It may also add to
    /// the rest of their last vector.
    pub(super) fn sum_by_cluster<T: Real, S>(
        &self,
        Clusters { codes, count }: Clusters,
        columns: usize,
        (evaluator, row_cost): (&Evaluator, f64),
        scratch: impl Fn() -> S + Sync,
        add: impl Fn(&mut S, Visit<T>) + Sync,
    ) -> Result<ClusterSums<T>> {
        let has_codes = self.role != Role::New && codes.len().is_multiple_of(self.rows);
        require(has_codes, "each observed row needs a cluster")?;
        let width = columns.next_multiple_of(LANES);
        require_space::<T>(count, 2 * width, "sums for its clusters, in two copies")?;
        let mut dense = vec![T::default(); count * width + LANES];
        let (mut rest, mut taken) = (aligned(&mut dense), 0);
        let chunks = self.cluster_chunks(Clusters { codes, count }, width, row_cost);
        let tasks = chunks.into_iter().map(|(rows, clusters)| {
            let direct = clusters.start.checked_sub(taken).and_then(|skipped| {
                let through = rest.split_off_mut(..(skipped + clusters.len()) * width)?;
                taken = clusters.end;
                Some(&mut through[skipped * width..])
            });
            let own =
                vec![T::default(); LANES + direct.as_ref().map_or(clusters.len() * width, |_| 0)];
            let is_used = vec![false; clusters.len() + 1];
            (rows, ChunkSums { clusters, direct, own, sparse: Vec::new(), is_used })
        });
        let scratch =
            || (evaluator.scratch(self.rows), [0.0; BLOCK_ROWS], [0; BLOCK_ROWS], scratch());
        let parts = self.run(tasks, row_cost, scratch, |workspace, part, reader, block| {
            let (scratch, weights, starts, own) = workspace;
            evaluator.evaluate(reader, block, scratch)?;
            let (weights, starts) =
                (&mut weights[..reader.rows.len()], &mut starts[..reader.rows.len()]);
            for (set, codes) in codes.chunks(self.rows).enumerate() {
                let codes = &codes[reader.rows.clone()];
                weights.copy_from_slice(&scratch.weight[..codes.len()]);
                if part.place(codes, width, weights, starts) {
                    let dense = part.direct.as_deref_mut().unwrap_or(aligned(&mut part.own));
                    fetch_sums(dense, starts, width);
                    add(
                        own,
                        Visit {
                            block,
                            scratch,
                            codes,
                            weights,
                            starts,
                            dense,
                            set,
                            sparse: &mut part.sparse,
                        },
                    );
                }
            }
            Ok(())
        })?;
        let (mut sparse, mut is_used, mut others) = (Vec::new(), vec![false; count], Vec::new());
        for part in parts {
            others.push((part.clusters.start, part.own));
            is_used[part.clusters].iter_mut().zip(part.is_used).for_each(|(a, b)| *a |= b);
            sparse.extend(part.sparse);
        }
        for (first, mut own) in others {
            add_to(&mut aligned(&mut dense)[first * width..], aligned(&mut own));
        }
        let (first, sums) = (boundary_of(&dense), aligned(&mut dense));
        for cluster in (1..count).filter(|_| width > columns) {
            sums.copy_within(cluster * width..cluster * width + columns, cluster * columns);
        }
        let dense = Array1::from_vec(dense).slice_move(s![first..first + count * columns]);
        let dense = dense.into_shape_with_order((count, columns)).expect("the length is right");
        Ok(ClusterSums { dense, sparse, is_used })
    }

    /// The chunks of rows, each with the range of its clusters. Where the rows are sorted by
    /// cluster those hardly overlap. Otherwise each chunk needs all the sums, so there are few.
    fn cluster_chunks(
        &self,
        Clusters { codes, count }: Clusters,
        width: usize,
        row_cost: f64,
    ) -> Vec<(Range<usize>, Range<usize>)> {
        let span = |rows: Range<usize>| {
            vectorized! {
                // As an unsigned number, a negative code is never the least.
                let widen = |(least, end): (u32, i32), &code: &i32| (least.min(code as u32), end.max(code + 1));
                let (mut least, mut end) = (u32::MAX, 0);
                for codes in codes.chunks(self.rows.max(1)) {
                    (least, end) = codes[rows.clone()].iter().fold((least, end), widen);
                }
                let end = count.min(end as usize);
                end.min(least as usize)..end
            }
        };
        let chunks = |sums: usize| -> Vec<_> {
            self.summing_chunks(row_cost, sums).map(|rows| (rows.clone(), span(rows))).collect()
        };
        let may_be_sorted = span(0..self.rows / 64).len() <= count / 16;
        let is_compact = |chunks: &Vec<(_, Range<usize>)>| {
            chunks.iter().map(|(_, clusters)| clusters.len()).sum::<usize>() <= 2 * count
        };
        may_be_sorted.then(|| chunks(0)).filter(is_compact).unwrap_or_else(|| chunks(count * width))
    }
}

/// How many numbers come before the first boundary of a vector.
fn boundary_of<T>(numbers: &[T]) -> usize {
    numbers.as_ptr().align_offset(LANES * size_of::<f64>()) % LANES
}

/// All but one vector of the numbers, from a boundary on.
fn aligned<T>(numbers: &mut [T]) -> &mut [T] {
    let (start, len) = (boundary_of(numbers), numbers.len() - LANES);
    &mut numbers[start..][..len]
}
