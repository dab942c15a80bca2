//! Cross-validation. One pass gives each fold's moments, and a training set is the merge of the
//! other folds.

mod least_squares;

use std::sync::Arc;

pub use least_squares::FoldError;

use crate::design::{Column, Layout, MAX_SUMS};
use crate::error::{Error, Result, require};
use crate::moments::{Moments, Precision};
use crate::numeric::{parallel, scramble};

/// A fold's rows in one chunk. Every fold reads the whole chunk, which should stay in the cache.
const ROWS_PER_FOLD: usize = 2048;
/// How many parts are left out in turn at each level. Merging grows as its square.
const BRANCHES: usize = 16;

/// The fold of each row from position `first` on. Each run of `count` rows is dealt to the folds
/// in a random order, so they are even, and a row's fold depends only on its position and the seed.
pub fn deal_folds(first: u64, count: usize, seed: u64, out: &mut [i32]) -> Result<()> {
    require((1..=i32::MAX as usize).contains(&count), "the number of folds is out of range")?;
    let (mut order, mut rest) = (vec![0; count], out);
    let (mut run, mut skip) = (first / count as u64, (first % count as u64) as usize);
    while !rest.is_empty() {
        let state = scramble(scramble(seed ^ 0x5851_F42D_4C95_7F2D).wrapping_add(run));
        for place in 0..count {
            let draw = scramble(scramble(state.wrapping_add(place as u64)));
            let other = ((u128::from(draw) * (place as u128 + 1)) >> 64) as usize;
            order[place] = order[other];
            order[other] = place as i32;
        }
        let (dealt, later) = rest.split_at_mut(rest.len().min(count - skip));
        dealt.copy_from_slice(&order[skip..][..dealt.len()]);
        (rest, run, skip) = (later, run + 1, 0);
    }
    Ok(())
}

impl Moments {
    /// Those of each fold's rows, in one pass. Each row has the code of its fold, which is below
    /// `count`, or a negative one if it is in none.
    pub fn of_folds(
        layout: &Arc<Layout>,
        columns: &[Column],
        (codes, count): (&[i32], usize),
        precision: Precision,
    ) -> Result<Vec<Self>> {
        require(layout.count_rows(columns)? == codes.len(), "each row needs a fold")?;
        // Small moments take more room for their ranges and counts than for their sums.
        if count.saturating_mul(layout.sums + 64) > MAX_SUMS {
            return Err(Error::TooLarge {
                what: "sums of products over its folds",
                limit: MAX_SUMS,
            });
        }
        let least = ROWS_PER_FOLD.max((layout.sums as f64 * 300.0 / layout.row_cost()) as usize);
        let sum_chunk = |(): &mut (), chunk: std::ops::Range<usize>| {
            let mut folds = vec![Vec::with_capacity(chunk.len() / count.max(1) + 1); count];
            for row in chunk.clone().filter(|&row| codes[row] >= 0) {
                let fold = folds.get_mut(codes[row] as usize);
                fold.ok_or(Error::Invalid("a fold's code is out of range"))?.push(row);
            }
            let cost = layout.row_cost() * chunk.len() as f64;
            let sum = |(): &mut (), rows: &Vec<usize>| match rows.is_empty() {
                true => Ok(None),
                false => Self::of_picked_rows(layout, columns, rows, precision).map(Some),
            };
            parallel::map(folds.iter(), cost, || (), sum)
        };
        let mut failure = Ok(());
        let folds = parallel::reduce(
            parallel::split(codes.len(), least.saturating_mul(count), 1),
            (layout.row_cost() * codes.len() as f64, 16 * layout.sums * count),
            || (),
            sum_chunk,
            |totals, parts| {
                for (total, part) in totals.iter_mut().zip(parts) {
                    match (total.as_mut(), part) {
                        (Some(total), Some(part)) => {
                            failure = failure.clone().and(total.merge(part))
                        }
                        (None, part) => *total = part,
                        (_, None) => {}
                    }
                }
            },
        )?;
        failure?;
        let none = || Self::of_rows(layout, columns, &(0..0), precision);
        folds.into_iter().map(|fold| fold.map_or_else(none, Ok)).collect()
    }

    /// Those of some rows, in ascending order. There must be one.
    fn of_picked_rows(
        layout: &Arc<Layout>,
        columns: &[Column],
        rows: &[usize],
        precision: Precision,
    ) -> Result<Self> {
        let span = rows[0]..rows[rows.len() - 1] + 1;
        if span.len() == rows.len() {
            return Self::of_rows(layout, columns, &span, precision);
        }
        let picked: Vec<Column> = columns.iter().map(|column| column.picking(rows)).collect();
        Self::of_rows(layout, &picked, &(0..rows.len()), precision).map_err(|mut error| {
            if let Error::NotFinite { row, .. } | Error::NegativeWeight { row, .. } = &mut error {
                *row = rows[*row];
            }
            error
        })
    }
}

/// Calls `visit` with the merge of all the other parts, and each part in turn. Nothing is ever
/// subtracted, so an outlier in one part costs the others no digits.
pub(crate) fn leave_each_out<T: Send + Sync, R: Send>(
    parts: &[&T],
    nanoseconds_each: f64,
    merge: impl Fn(&[&T]) -> Result<T> + Sync,
    visit: impl Fn(T, &T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    require(parts.len() > 1, "cross-validation needs two folds with rows in them")?;
    leave_out_among(parts, None, nanoseconds_each, &merge, &visit)
}

fn leave_out_among<T: Send + Sync, R: Send>(
    parts: &[&T],
    outside: Option<&T>,
    nanoseconds_each: f64,
    merge: &(impl Fn(&[&T]) -> Result<T> + Sync),
    visit: &(impl Fn(T, &T) -> Result<R> + Sync),
) -> Result<Vec<R>> {
    let branches: Vec<&[&T]> = parts.chunks(parts.len().div_ceil(BRANCHES)).collect();
    let merged =
        branches.iter().map(|branch| (branch.len() > 1).then(|| merge(branch)).transpose());
    let merged: Vec<Option<T>> = merged.collect::<Result<_>>()?;
    let leave_out = |(): &mut (), own: usize| {
        let others = (0..branches.len()).filter(|&other| other != own);
        let others = others.map(|other| merged[other].as_ref().unwrap_or(branches[other][0]));
        let rest = merge(&others.chain(outside).collect::<Vec<_>>())?;
        match branches[own] {
            [part] => Ok(vec![visit(rest, part)?]),
            branch => leave_out_among(branch, Some(&rest), nanoseconds_each, merge, visit),
        }
    };
    let cost = nanoseconds_each * parts.len() as f64;
    Ok(parallel::map(0..branches.len(), cost, || (), leave_out)?.into_iter().flatten().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folds_are_even_and_ignore_batches() {
        let (mut whole, mut tail) = (vec![0; 700], vec![0; 677]);
        deal_folds(0, 7, 3, &mut whole).unwrap();
        deal_folds(23, 7, 3, &mut tail).unwrap();
        assert_eq!(whole[23..], tail);
        assert!((0..7).all(|fold| whole.iter().filter(|&&own| own == fold).count() == 100));
        assert_ne!(whole[..7], whole[7..14]);
    }

    #[test]
    fn each_part_meets_all_the_others_once() {
        let numbers: Vec<u64> = (1..=300).collect();
        let parts: Vec<&u64> = numbers.iter().collect();
        let add = |parts: &[&u64]| Ok(parts.iter().copied().sum());
        let pairs = leave_each_out(&parts, 1e6, add, |rest, &own| Ok((rest, own))).unwrap();
        assert_eq!(pairs, numbers.iter().map(|&own| (45_150 - own, own)).collect::<Vec<_>>());
    }
}
