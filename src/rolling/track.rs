//! Numbers of several runs side by side, one run in each lane of a vector.

use std::ops::Range;

use pulp::Simd;

use super::runs::Steps;
use crate::numeric::buffer::Buffer;
use crate::numeric::double::Double;
use crate::numeric::simd::{vectors, vectors_mut};

/// Numbers by column, then by step, then by lane.
#[derive(Default)]
pub(super) struct Track {
    lanes: usize,
    /// The distance between columns.
    stride: usize,
    hi: Buffer,
    /// What `hi` lacks of the exact numbers, where that is wanted.
    lo: Buffer,
}

/// Where in a track some consecutive rows are.
pub(super) struct Place<'a> {
    pub lane: usize,
    pub steps: &'a Steps,
    /// How many of the steps belong to earlier rows.
    pub skipped: usize,
}

/// A track as whole vectors. A column's step is at `column * stride + step`.
#[derive(Clone, Copy)]
pub(super) struct TrackView<'a, S: Simd> {
    pub simd: S,
    pub hi: &'a [S::f64s],
    pub lo: &'a [S::f64s],
    pub stride: usize,
}

impl Track {
    /// Makes room, and sets the first column to zero. The others hold stale numbers.
    pub fn reset(&mut self, columns: usize, steps: usize, lanes: usize, is_precise: bool) {
        // An odd number of steps, so that columns do not compete for the same cache sets.
        let stride = (steps | 1) * lanes;
        (self.lanes, self.stride) = (lanes, stride);
        for buffer in [&mut self.hi, &mut self.lo].into_iter().take(1 + usize::from(is_precise)) {
            if buffer.len() < columns * stride {
                *buffer = Buffer::zeros(columns * stride);
            }
            buffer[..stride].fill(0.0);
        }
    }

    #[inline(always)]
    pub fn view<S: Simd>(&self, simd: S) -> TrackView<'_, S> {
        let (hi, lo) = (vectors::<S>(&self.hi), vectors::<S>(&self.lo));
        TrackView { simd, hi, lo, stride: self.stride / S::F64_LANES }
    }

    /// The vectors, and the distance between their columns.
    #[inline(always)]
    pub fn vectors_mut<S: Simd>(&mut self) -> (&mut [S::f64s], usize) {
        (vectors_mut::<S>(&mut self.hi), self.stride / S::F64_LANES)
    }

    /// Writes some rows of a column. `lo` may be empty.
    #[inline(always)]
    pub fn put(&mut self, column: usize, place: &Place, hi: &[f64], lo: &[f64]) {
        let start = column * self.stride + place.lane;
        scatter(hi, place, self.lanes, &mut self.hi[start..]);
        if !lo.is_empty() {
            scatter(lo, place, self.lanes, &mut self.lo[start..]);
        }
    }

    /// Writes one number at some steps of the first column, in every lane.
    pub fn fill(&mut self, steps: Range<usize>, value: f64) {
        self.hi[steps.start * self.lanes..steps.end * self.lanes].fill(value);
    }

    /// Writes numbers at consecutive steps of the first column.
    pub fn put_all(&mut self, lane: usize, numbers: &[Double]) {
        for (step, number) in numbers.iter().enumerate() {
            let at = step * self.lanes + lane;
            (self.hi[at], self.lo[at]) = (number.hi, number.lo);
        }
    }

    /// Reads some rows of a column.
    pub fn get(&self, column: usize, place: &Place, out: &mut [f64]) {
        let (values, lanes) = (&self.hi[column * self.stride + place.lane..], self.lanes);
        match place.steps {
            Steps::From(first) => {
                let values = &values[(first + place.skipped) * lanes..];
                assert!(out.len().saturating_sub(1) * lanes < values.len());
                for (index, out) in out.iter_mut().enumerate() {
                    // SAFETY: the last index was just checked.
                    *out = unsafe { *values.get_unchecked(index * lanes) };
                }
            }
            Steps::Listed(steps) => {
                for (out, &step) in out.iter_mut().zip(&steps[place.skipped..]) {
                    *out = values[step * lanes];
                }
            }
        }
    }
}

fn scatter(values: &[f64], place: &Place, lanes: usize, out: &mut [f64]) {
    match place.steps {
        Steps::From(first) => {
            let out = &mut out[(first + place.skipped) * lanes..];
            assert!(values.len().saturating_sub(1) * lanes < out.len());
            for (index, &value) in values.iter().enumerate() {
                // SAFETY: the last index was just checked.
                unsafe { *out.get_unchecked_mut(index * lanes) = value };
            }
        }
        Steps::Listed(steps) => {
            for (&value, &step) in values.iter().zip(&steps[place.skipped..]) {
                out[step * lanes] = value;
            }
        }
    }
}
