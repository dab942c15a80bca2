//! The connected sets of two effects' levels, where a row connects its two levels.

use crate::design::{Effect, Overlap};
use crate::numeric::sparse::Sparse;

/// The sets, and how many have rows. `pairs` has a row for each coefficient of the partner, and
/// both effects have intercepts. `seen` is how many of the effect's own levels have rows.
pub(super) fn overlap(
    effects: &[Effect],
    [partner, own]: [usize; 2],
    pairs: &Sparse,
    seen: usize,
) -> (Overlap, usize) {
    let (step, width) = (effects[partner].width(), effects[own].width());
    let mut parents: Vec<u32> = (0..effects[own].levels as u32).collect();
    // With slopes, a small table also lists the pairs that no row has, with no weight.
    let neighbours = |level: usize| {
        let intercepts = pairs
            .entries(level * step)
            .filter(move |&(at, weight)| weight > 0.0 && (width == 1 || at % width == 0));
        intercepts.map(move |(at, _)| (if width == 1 { at } else { at / width }) as u32)
    };
    let mut count = seen;
    for level in 0..effects[partner].levels {
        if count <= 1 {
            return (Overlap { partner, ..Overlap::default() }, count);
        }
        let mut neighbours = neighbours(level);
        let Some(mut joined) = neighbours.next().map(|first| root(&mut parents, first)) else {
            continue;
        };
        for neighbour in neighbours {
            let other = root(&mut parents, neighbour);
            if other != joined {
                parents[joined.max(other) as usize] = joined.min(other);
                (joined, count) = (joined.min(other), count - 1);
            }
        }
    }
    let own_sets: Vec<u32> = (0..parents.len() as u32).map(|x| root(&mut parents, x)).collect();
    let set_of = |level| neighbours(level).next().map_or(0, |first| own_sets[first as usize]);
    let partner_sets = (0..effects[partner].levels).map(set_of).collect();
    (Overlap { partner, own_sets, partner_sets }, count)
}

#[inline(always)]
fn root(parents: &mut [u32], mut level: u32) -> u32 {
    while parents[level as usize] != level {
        let grandparent = parents[parents[level as usize] as usize];
        (parents[level as usize], level) = (grandparent, grandparent);
    }
    level
}
