//! Rows that are alone in a level, or become so as others go.
//!
//! The effects fit such a row exactly, and it moves no other row's share. So singletons can stay
//! in the sums, and each takes one row and one degree of freedom with it when it goes.

use crate::design::Effect;
use crate::moments::EffectSums;
use crate::numeric::quad::Quad;

#[derive(Default)]
pub(super) struct Singletons {
    /// For each effect, whether each level is left with no rows.
    pub is_emptied: Vec<Vec<bool>>,
    /// For each singleton, its weight and then its weight times each value that was asked for.
    pub rows: Vec<f64>,
}

/// Finds the singletons, and uses up the census.
pub(super) fn peel(effects: &[Effect], sums: &mut [EffectSums], values: &[usize]) -> Singletons {
    let mut waiting = Vec::new();
    for (index, sums) in sums.iter().enumerate().filter(|&(index, _)| effects[index].has_level) {
        let alone = sums.counts(index).enumerate().filter(|&(_, count)| count == 1);
        waiting.extend(alone.map(|(level, _)| (index, level)));
    }
    let is_emptied = sums.iter().map(|sums| vec![false; sums.levels]).collect();
    let mut found = Singletons { is_emptied, rows: Vec::new() };
    // What each level has lost of its sums. Pages that are never touched take no memory.
    let width = 1 + values.len();
    let mut lost: Vec<Vec<f64>> = sums
        .iter()
        .map(|x| vec![0.0; if waiting.is_empty() { 0 } else { x.levels * width }])
        .collect();
    let mut levels = vec![0; effects.len()];
    while let Some((index, level)) = waiting.pop() {
        for (other, code) in levels.iter_mut().enumerate() {
            *code = sums[index].census[other / 4][level][other % 4];
        }
        if std::mem::replace(&mut levels[index], level as u32) != 1
            || levels.iter().zip(&*sums).any(|(&level, sums)| level as usize >= sums.levels)
        {
            continue;
        }
        let at = level * effects[index].width();
        let sum = |value: usize| sums[index].values[value / Quad::LANES][at][value % Quad::LANES];
        let parts = [0].iter().chain(values).zip(&lost[index][level * width..]);
        found.rows.extend(parts.map(|(&value, lost)| sum(value) - lost));
        let row = &found.rows[found.rows.len() - width..];
        for (own, sums) in sums.iter_mut().enumerate() {
            let level = levels[own] as usize;
            lost[own][level * width..].iter_mut().zip(row).for_each(|(lost, x)| *lost += x);
            for (other, &code) in levels.iter().enumerate() {
                let entry = &mut sums.census[other / 4][level][other % 4];
                *entry = entry.wrapping_sub(if other == own { 1 } else { code });
            }
            match sums.census[own / 4][level][own % 4] {
                0 => found.is_emptied[own][level] = true,
                1 if effects[own].has_level => waiting.push((own, level)),
                _ => {}
            }
        }
    }
    found
}
