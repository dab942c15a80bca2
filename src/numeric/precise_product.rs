//! The matrix product in double-double, on whole vectors of high and of low halves.

use std::ops::Range;

use pulp::Simd;

use super::buffer::Buffer;
use super::double::Double;
use super::simd::{Lanes, Pack, kernel, vectors, vectors_mut};

/// Vectors of the result that stay in registers.
const TILE: usize = 4;
/// The low halves are left to grow for this many steps before a sum is normalised.
const RUN: usize = 32;

kernel! {
    /// As [`Real::subtract_product`](super::real::Real::subtract_product). Zeros cost little.
    pub(super) fn subtract_product<'a>(
        simd: S,
        rows: &'a mut [Double],
        factors: &'a [Double],
        panel: &'a [Double],
        width: usize,
        columns: Range<usize>,
    ) {
        let (depth, step) = (panel.len() / width, TILE * S::F64_LANES);
        let nonzeros = |row: &[Double]| -> Vec<_> {
            row.iter().map(|&x| -x).enumerate().filter(|(_, x)| x.hi != 0.0).collect()
        };
        let factors: Vec<_> = factors.chunks(depth).map(nonzeros).collect();
        let (mut packed, mut sums) = (Buffer::zeros(2 * step * depth), Buffer::zeros(2 * step));
        for first in columns.clone().step_by(step) {
            let tile = first..columns.end.min(first + step);
            let mut used = 0..0;
            for (k, (row, packed)) in panel.chunks(width).zip(packed.chunks_mut(2 * step)).enumerate() {
                split(&row[tile.clone()], packed);
                if row[tile.clone()].iter().any(|x| x.hi != 0.0) {
                    used = if used.is_empty() { k } else { used.start }..k + 1;
                }
            }
            for (row, factors) in rows.chunks_mut(width).zip(&factors) {
                let find = |k: usize| factors.partition_point(|&(other, _)| other < k);
                let (row, factors) = (&mut row[tile.clone()], &factors[find(used.start)..find(used.end)]);
                if !factors.is_empty() {
                    split(row, &mut sums);
                    add_tile(simd, factors, vectors::<S>(&packed), vectors_mut::<S>(&mut sums));
                    for ((out, &hi), &lo) in row.iter_mut().zip(&*sums).zip(&sums[step..]) {
                        *out = Double { hi, lo };
                    }
                }
            }
        }
    }
}

/// Writes the high halves into the first half of `out`, and the low ones into the second.
#[inline(always)]
fn split(values: &[Double], out: &mut [f64]) {
    let (highs, lows) = out.split_at_mut(out.len() / 2);
    for ((hi, lo), x) in highs.iter_mut().zip(lows).zip(values) {
        (*hi, *lo) = (x.hi, x.lo);
    }
}

#[inline(always)]
fn add_tile<S: Simd>(
    simd: S,
    factors: &[(usize, Double)],
    packed: &[S::f64s],
    out: &mut [S::f64s],
) {
    let zero = Pack::splat(simd, 0.0);
    let mut sums = [Double { hi: zero, lo: zero }; TILE];
    for (at, sum) in sums.iter_mut().enumerate() {
        *sum = Double { hi: Pack(simd, out[at]), lo: Pack(simd, out[TILE + at]) };
    }
    for run in factors.chunks(RUN) {
        for &(k, factor) in run {
            let (hi, lo) = (Pack::splat(simd, factor.hi), Pack::splat(simd, factor.lo));
            let row = &packed[2 * TILE * k..][..2 * TILE];
            for (at, sum) in sums.iter_mut().enumerate() {
                let (x, x_lo) = (Pack(simd, row[at]), Pack(simd, row[TILE + at]));
                let product = Double::product(hi, x);
                let step = Double::sum(sum.hi, product.hi);
                let small = hi.fused(x_lo, lo.fused(x, product.lo + step.lo));
                *sum = Double { hi: step.hi, lo: sum.lo + small };
            }
        }
        for sum in &mut sums {
            *sum = Double::sum(sum.hi, sum.lo);
        }
    }
    for (at, sum) in sums.iter().enumerate() {
        (out[at], out[TILE + at]) = (sum.hi.1, sum.lo.1);
    }
}
