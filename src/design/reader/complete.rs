//! Which rows of a block are complete.

use std::ops::{BitAnd, BitOr, Not};

use super::{BLOCK_ROWS, Reader};
use crate::design::plan::Variable;
use crate::design::survey::{Scan, scan};
use crate::error::{Error, Result};
use crate::numeric::simd::vectorized;

/// Some rows of a block, a bit for each.
#[derive(Clone, Copy, Default)]
pub(super) struct RowSet([u64; BLOCK_ROWS / 64]);

impl RowSet {
    /// The rows whose values pass a test.
    #[inline(always)]
    fn of(values: &[f64], test: impl Fn(f64) -> bool) -> Self {
        let mut set = Self::default();
        for (word, values) in set.0.iter_mut().zip(values.chunks(64)) {
            for (bit, &x) in values.iter().enumerate() {
                *word |= u64::from(test(x)) << bit;
            }
        }
        set
    }

    fn first(len: usize) -> Self {
        let beyond = |word: usize| u64::MAX.unbounded_shl(len.saturating_sub(64 * word) as u32);
        !Self(std::array::from_fn(beyond))
    }

    #[inline(always)]
    fn len(self) -> u64 {
        self.0.iter().map(|word| u64::from(word.count_ones())).sum()
    }

    /// Writes 1 for its rows and 0 for the others.
    #[inline(always)]
    fn write(self, flags: &mut [f64]) {
        for (word, flags) in self.0.iter().zip(flags.chunks_mut(64)) {
            for (bit, flag) in flags.iter_mut().enumerate() {
                *flag = if word >> bit & 1 == 1 { 1.0 } else { 0.0 };
            }
        }
    }
}

impl BitAnd for RowSet {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl BitOr for RowSet {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl Not for RowSet {
    type Output = Self;
    fn not(self) -> Self {
        Self(self.0.map(|word| !word))
    }
}

impl Reader<'_> {
    /// Drops the rows outside the subset, and those where a missing input leaves a variable NaN.
    pub(super) fn find_complete_rows(&mut self) {
        self.gaps.resize(self.nodes.len(), RowSet::default());
        vectorized! {
            for &(_, node) in &self.plan.inputs {
                self.gaps[node] = RowSet::of(self.value(node), f64::is_nan);
            }
            let (inputs, computed) = self.plan.variables.split_at(self.plan.first_computed);
            let mut lacking = inputs.iter().fold(RowSet::default(), |rows, input| rows | self.gaps[input.node]);
            for Variable { node, sources } in computed {
                let explained = sources.iter().fold(RowSet::default(), |rows, &source| rows | self.gaps[source]);
                lacking = lacking | explained & RowSet::of(self.value(*node), f64::is_nan);
            }
            let mut chosen = RowSet::first(self.rows.len());
            if let Some(subset) = self.plan.subset {
                chosen = chosen & RowSet::of(self.value(subset), |flag| flag == 1.0);
            }
            let (kept, dropped) = (chosen & !lacking, chosen & lacking);
            self.survey.dropped += dropped.len();
            for &(input, node) in &self.plan.inputs {
                self.survey.inputs[input].missing += (dropped & self.gaps[node]).len();
            }
            kept.write(&mut self.keep[..self.padded]);
            self.kept = kept.len() as usize;
        }
    }

    /// Scans again the inputs that are missing in kept rows, as `x` may be in `is.na(x)`. Their
    /// sums stay NaN, but their ranges and checksums become those of the values that are there.
    pub(super) fn rescan_gaps(&mut self) {
        for &(_, node) in &self.plan.inputs {
            if self.scans[node].sum.is_nan() {
                let mut present = [0.0; BLOCK_ROWS];
                (RowSet::of(self.keep(), |keep| keep > 0.0) & !self.gaps[node]).write(&mut present);
                self.scans[node] = Scan { sum: f64::NAN, ..scan(self.value(node), Some(&present)) };
            }
        }
    }

    /// Names the first variable and kept row with a value that is not finite.
    pub(super) fn check_finite(&self) -> Result<()> {
        for &Variable { node, .. } in &self.plan.variables {
            let mut rows = self.value(node).iter().zip(self.keep()).enumerate();
            if let Some((index, (&value, _))) = rows.find(|(_, (x, k))| **k > 0.0 && !x.is_finite())
            {
                return Err(Error::NotFinite { node, row: self.rows.start + index, value });
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sets_agree_with_their_flags_across_words() {
        let values: Vec<f64> = (0..200).map(|row| f64::from(row % 3)).collect();
        let set = RowSet::of(&values, |x| x == 1.0) & RowSet::first(131);
        let mut flags = [f64::NAN; 200];
        set.write(&mut flags);
        assert_eq!(flags, std::array::from_fn(|row| f64::from(row % 3 == 1 && row < 131)));
        assert_eq!((set.len(), RowSet::first(BLOCK_ROWS).len()), (44, BLOCK_ROWS as u64));
    }
}
