//! What a pass notes about the rows themselves: counts, ranges and a checksum.

use pulp::Simd;

use crate::numeric::double::Double;
use crate::numeric::scramble;
use crate::numeric::simd::{MAX_LANES, Pack, kernel, prefetch, vectors};

/// One input column, over the complete rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct InputSummary {
    /// The least value.
    pub min: f64,
    /// The greatest value.
    pub max: f64,
    /// The unweighted sum.
    pub sum: Double,
    /// In how many of the dropped rows it is missing.
    pub missing: u64,
    /// The relative rounding of its storage type.
    pub rounding: f64,
}

/// The rows that a pass met.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Survey {
    /// Rows in the subset with no missing variable.
    pub complete: u64,
    /// Rows in the subset with a missing variable.
    pub dropped: u64,
    /// A summary of each input.
    pub inputs: Vec<InputSummary>,
    /// Changes if a value or its position does. Comparable only within one process.
    pub checksum: u64,
}

impl Survey {
    pub(crate) fn new(roundings: impl Iterator<Item = f64>) -> Self {
        let (min, max) = (f64::INFINITY, f64::NEG_INFINITY);
        let empty = |rounding| InputSummary { min, max, sum: Double::ZERO, missing: 0, rounding };
        Self { complete: 0, dropped: 0, inputs: roundings.map(empty).collect(), checksum: 0 }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.complete += other.complete;
        self.dropped += other.dropped;
        self.checksum = self.checksum.wrapping_add(other.checksum);
        for (input, other) in self.inputs.iter_mut().zip(&other.inputs) {
            input.min = input.min.min(other.min);
            input.max = input.max.max(other.max);
            input.sum += other.sum;
            input.missing += other.missing;
            input.rounding = input.rounding.max(other.rounding);
        }
    }

    /// Adds one block of one input. `place` differs for every block and input.
    #[inline(always)]
    pub(super) fn add(&mut self, input: usize, place: usize, scan: &Scan) {
        let summary = &mut self.inputs[input];
        summary.min = summary.min.min(scan.min);
        summary.max = summary.max.max(scan.max);
        summary.sum += scan.sum.into();
        let marked = scan.fingerprint.to_bits() ^ scramble(place as u64);
        self.checksum = self.checksum.wrapping_add(scramble(marked));
    }
}

/// One block of one column, over the kept rows.
#[derive(Clone, Copy, Default)]
pub(super) struct Scan {
    pub min: f64,
    pub max: f64,
    pub sum: f64,
    /// A sum that weighs each row differently.
    pub fingerprint: f64,
}

kernel! {
    /// Scans the rows where `keep` is 1, or all of them. The sum is finite if the values are.
    pub(super) fn scan<'a>(simd: S, values: &'a [f64], keep: Option<&'a [f64]>) -> Scan {
        match keep {
            Some(keep) => scan_rows::<S, true>(simd, values, keep),
            None => scan_rows::<S, false>(simd, values, values),
        }
    }
}

#[inline(always)]
fn scan_rows<S: Simd, const MASKED: bool>(simd: S, values: &[f64], keep: &[f64]) -> Scan {
    const LANE_WEIGHTS: [f64; MAX_LANES] =
        [1.0, 1.113, 1.2371, 1.3613, 1.4867, 1.6091, 1.73, 1.8597];
    let splat = |value| Pack::splat(simd, value);
    let (zero, top, bottom) = (splat(0.0), splat(f64::INFINITY), splat(f64::NEG_INFINITY));
    let (mut min, mut max, mut sum, mut sum_of_sums) = (top, bottom, zero, zero);
    for (line, keep) in values.chunks_exact(MAX_LANES).zip(keep.chunks_exact(MAX_LANES)) {
        // The next block arrives while this one is being multiplied.
        prefetch(line.as_ptr().wrapping_add(values.len()));
        for (&x, &keep) in vectors::<S>(line).iter().zip(vectors::<S>(keep)) {
            let (x, keep) = (Pack(simd, x), Pack(simd, keep));
            let kept_or = |other| if MASKED { x.where_positive(keep, other) } else { x };
            min = min.min(kept_or(top));
            max = max.max(kept_or(bottom));
            sum = sum + kept_or(zero);
            sum_of_sums = sum_of_sums + sum;
        }
    }

    Scan {
        min: simd.reduce_min_f64s(min.1),
        max: simd.reduce_max_f64s(max.1),
        sum: sum.sum(),
        fingerprint: (sum_of_sums * Pack(simd, vectors::<S>(&LANE_WEIGHTS)[0])).sum(),
    }
}
