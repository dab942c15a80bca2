//! What a pass notes about the rows themselves: counts, ranges and a checksum.

use pulp::Simd;

use crate::numeric::double::Double;
use crate::numeric::simd::{MAX_LANES, Pack, kernel, vectors, vectors_mut};
use crate::numeric::{ROUNDOFF, scramble};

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
    /// The relative rounding that its values carry: that of `f32`, or of `f64`.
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
    pub(crate) fn new(inputs: usize) -> Self {
        let (min, max) = (f64::INFINITY, f64::NEG_INFINITY);
        let empty = InputSummary { min, max, sum: Double::ZERO, missing: 0, rounding: ROUNDOFF };
        Self { complete: 0, dropped: 0, inputs: vec![empty; inputs], checksum: 0 }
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
        summary.min = if scan.min < summary.min { scan.min } else { summary.min };
        summary.max = if scan.max > summary.max { scan.max } else { summary.max };
        summary.sum += scan.sum.into();
        let marked = scan.checksum.to_bits() ^ scramble(place as u64);
        self.checksum = self.checksum.wrapping_add(scramble(marked));
    }
}

/// One block of one column, over the kept rows.
#[derive(Clone, Copy, Default)]
pub(crate) struct Scan {
    pub min: f64,
    pub max: f64,
    pub sum: f64,
    /// A sum that weighs each row differently.
    pub checksum: f64,
}

impl Scan {
    /// Scans the rows where `keep` is 1, or all of them. The sum is finite if the values are.
    #[inline(always)]
    pub fn of<S: Simd>(simd: S, values: &[f64], keep: Option<&[f64]>) -> Self {
        match keep {
            Some(keep) => scan_rows::<S, true>(simd, values, keep, |_, _, _| {}),
            None => scan_rows::<S, false>(simd, values, values, |_, _, _| {}),
        }
    }

    /// The same, and writes each row less `shift` while it is in a register; zero unless it is kept.
    #[inline(always)]
    pub fn shifting<S: Simd>(
        simd: S,
        values: &[f64],
        keep: Option<&[f64]>,
        shift: f64,
        out: &mut [f64],
    ) -> Self {
        let (shift, out) = (Pack::splat(simd, shift), vectors_mut::<S>(&mut out[..values.len()]));
        match keep {
            Some(keep) => scan_rows::<S, true>(
                simd,
                values,
                keep,
                #[inline(always)]
                |at, x, keep| {
                    out[at] = (x.where_positive(keep, shift) - shift).1;
                },
            ),
            None => scan_rows::<S, false>(
                simd,
                values,
                values,
                #[inline(always)]
                |at, x, _| out[at] = (x - shift).1,
            ),
        }
    }
}

kernel! {
    pub(super) fn scan<'a>(simd: S, values: &'a [f64], keep: Option<&'a [f64]>) -> Scan {
        Scan::of(simd, values, keep)
    }
}

#[inline(always)]
fn scan_rows<S: Simd, const MASKED: bool>(
    simd: S,
    values: &[f64],
    keep: &[f64],
    mut also: impl FnMut(usize, Pack<S>, Pack<S>),
) -> Scan {
    const LANE_WEIGHTS: [f64; MAX_LANES] =
        [1.0, 1.113, 1.2371, 1.3613, 1.4867, 1.6091, 1.73, 1.8597];
    let splat = |value| Pack::splat(simd, value);
    let (zero, top, bottom) = (splat(0.0), splat(f64::INFINITY), splat(f64::NEG_INFINITY));
    // Even and odd vectors are summed apart, so that no addition waits for the one before.
    let (mut min, mut max, mut sum, mut sum_of_sums) =
        ([top; 2], [bottom; 2], [zero; 2], [zero; 2]);
    let (values, keep) = (vectors::<S>(values), vectors::<S>(&keep[..values.len()]));
    macro_rules! take {
        ($at:expr, $side:literal) => {
            let (x, keep) = (Pack(simd, values[$at]), Pack(simd, keep[$at]));
            let kept_or = |other| if MASKED { x.where_positive(keep, other) } else { x };
            min[$side] = min[$side].min(kept_or(top));
            max[$side] = max[$side].max(kept_or(bottom));
            sum[$side] = sum[$side] + kept_or(zero);
            sum_of_sums[$side] = sum_of_sums[$side] + sum[$side];
            also($at, x, keep);
        };
    }
    for pair in 0..values.len() / 2 {
        take!(2 * pair, 0);
        take!(2 * pair + 1, 1);
    }
    if values.len() % 2 == 1 {
        take!(values.len() - 1, 0);
    }
    let weighed = sum_of_sums[1].mul_add(splat(2.0173), sum_of_sums[0]);
    Scan {
        min: simd.reduce_min_f64s(min[0].min(min[1]).1),
        max: simd.reduce_max_f64s(max[0].max(max[1]).1),
        sum: (sum[0] + sum[1]).sum(),
        checksum: (weighed * Pack(simd, vectors::<S>(&LANE_WEIGHTS)[0])).sum(),
    }
}
