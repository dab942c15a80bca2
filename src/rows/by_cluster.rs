//! A pass that keeps some sums for each cluster of rows.

use std::ops::Range;

use ndarray::Array2;

use super::evaluator::{Evaluator, Scratch};
use super::{Role, Sweep};
use crate::design::Block;
use crate::error::{Result, require};
use crate::numeric::matrix::{add_to, entries, require_space, zeroed, zeros};
use crate::numeric::real::Real;
use crate::numeric::simd::{prefetch, vectorized};

/// Sums that take more bytes than this are fetched ahead of their rows.
const CACHED_BYTES: usize = 1 << 18;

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

/// A row of a block that counts.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub row: usize,
    pub cluster: usize,
    /// Where its cluster's dense sums start.
    pub start: usize,
}

/// One block's rows, and the sums that they go to.
pub(super) struct Visit<'a, T> {
    pub block: &'a Block,
    pub scratch: &'a Scratch,
    pub members: &'a [Member],
    pub dense: &'a mut [T],
    pub sparse: &'a mut Vec<(i64, T)>,
}

/// One chunk's sums, for the range of clusters that its rows are in.
struct Part<'a, T> {
    clusters: Range<usize>,
    /// Its range of the result, if no earlier chunk has taken any of that. Otherwise it has `own`.
    direct: Option<&'a mut [T]>,
    own: Vec<T>,
    sparse: Vec<(i64, T)>,
    is_used: Vec<bool>,
}

impl Sweep<'_> {
    /// Gives `add` each block, to add to `width` dense sums for each cluster.
    pub(super) fn sum_by_cluster<T: Real, S>(
        &self,
        Clusters { codes, count }: Clusters,
        width: usize,
        (evaluator, row_cost): (&Evaluator, f64),
        scratch: impl Fn() -> S + Sync,
        add: impl Fn(&mut S, Visit<T>) + Sync,
    ) -> Result<ClusterSums<T>> {
        let has_codes = self.role != Role::New && codes.len() == self.rows;
        require(has_codes, "each observed row needs a cluster")?;
        require_space::<T>(count, 2 * width, "sums for its clusters, in two copies")?;
        let mut dense = zeros::<T>(count, width)?;
        let (mut rest, mut taken) = (entries(&mut dense), 0);
        let chunks = self.cluster_chunks(Clusters { codes, count }, width, row_cost);
        let tasks = chunks.into_iter().map(|(rows, clusters)| {
            let direct = clusters.start.checked_sub(taken).and_then(|skipped| {
                let through = rest.split_off_mut(..(skipped + clusters.len()) * width)?;
                taken = clusters.end;
                Some(&mut through[skipped * width..])
            });
            let own: Vec<T> = zeroed(if direct.is_some() { 0 } else { clusters.len() * width });
            let is_used = vec![false; clusters.len()];
            (rows, Part { clusters, direct, own, sparse: Vec::new(), is_used })
        });
        let scratch = || (evaluator.scratch(self.rows), Vec::new(), scratch());
        let parts =
            self.run(tasks, row_cost, scratch, |(scratch, members, own), part, reader, block| {
                evaluator.evaluate(reader, block, scratch)?;
                let dense = part.direct.as_deref_mut().unwrap_or(&mut part.own);
                members.clear();
                let rows = codes[reader.rows.clone()].iter().zip(&*scratch.weight).enumerate();
                for (row, (&code, &weight)) in rows {
                    let place = (code as usize).wrapping_sub(part.clusters.start);
                    if weight > 0.0 && place < part.is_used.len() {
                        part.is_used[place] = true;
                        members.push(Member { row, cluster: code as usize, start: place * width });
                    }
                }
                if size_of_val(dense) > CACHED_BYTES {
                    for member in &*members {
                        let sums = dense[member.start..][..width].as_ptr_range();
                        prefetch(sums.start.addr());
                        prefetch(sums.end.addr() - 1);
                    }
                }
                add(own, Visit { block, scratch, members, dense, sparse: &mut part.sparse });
                Ok(())
            })?;
        let (mut sparse, mut is_used, mut others) = (Vec::new(), vec![false; count], Vec::new());
        for part in parts {
            others.push((part.clusters.start, part.own));
            is_used[part.clusters].iter_mut().zip(part.is_used).for_each(|(a, b)| *a |= b);
            sparse.extend(part.sparse);
        }
        for (first, own) in others {
            add_to(&mut entries(&mut dense)[first * width..], &own);
        }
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
                let (least, end) = codes[rows].iter().fold((u32::MAX, 0), widen);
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
