//! Cross-validation. One pass gives each fold's moments, and a training set is the merge of the
//! other folds.

mod least_squares;
mod pass;

pub use least_squares::FoldError;

use crate::error::{Result, require};
use crate::numeric::{parallel, scramble};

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
