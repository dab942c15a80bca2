//! The two kinds of vector that windows are summed and solved in.

use std::ops::{Add, Mul, Neg, Sub};

use pulp::Simd;

use super::track::TrackView;
use crate::numeric::ROUNDOFF;
use crate::numeric::double::Double;
use crate::numeric::real::Real;
use crate::numeric::simd::{Lanes, Pack};

/// A number in each lane: an `f64`, or a double-double where that is not enough.
pub(super) trait Number<S: Simd>:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Neg<Output = Self>
{
    const IS_PRECISE: bool;
    /// The error of a window's cross-product after elimination, relative to the norms of its two
    /// columns. It allows for hundreds of equal rows, whose roundings all go one way.
    const ERROR: f64;

    /// `hi + lo`, where `lo` is only read if it counts.
    fn join(hi: Pack<S>, lo: impl FnOnce() -> Pack<S>) -> Self;
    fn approx(self) -> Pack<S>;
    fn recip(self) -> Self;
    fn mul_add(self, b: Self, c: Self) -> Self;
    /// `self` in the lanes where `flag` is positive, and zero in the rest.
    fn if_positive(self, flag: Pack<S>) -> Self;

    #[inline(always)]
    fn splat(simd: S, value: f64) -> Self {
        Self::join(
            Pack::splat(simd, value),
            #[inline(always)]
            || Pack::splat(simd, 0.0),
        )
    }

    /// One step of a track's column.
    #[inline(always)]
    fn read(track: TrackView<S>, column: usize, step: usize) -> Self {
        let at = column * track.stride + step;
        Self::join(
            Pack(track.simd, track.hi[at]),
            #[inline(always)]
            || Pack(track.simd, track.lo[at]),
        )
    }
}

impl<S: Simd> Number<S> for Pack<S> {
    const IS_PRECISE: bool = false;
    const ERROR: f64 = 64.0 * ROUNDOFF;

    #[inline(always)]
    fn join(hi: Self, _: impl FnOnce() -> Self) -> Self {
        hi
    }

    #[inline(always)]
    fn approx(self) -> Self {
        self
    }

    #[inline(always)]
    fn recip(self) -> Self {
        Pack::splat(self.0, 1.0) / self
    }

    #[inline(always)]
    fn mul_add(self, b: Self, c: Self) -> Self {
        Pack::mul_add(self, b, c)
    }

    #[inline(always)]
    fn if_positive(self, flag: Self) -> Self {
        self.where_positive(flag, Pack::splat(self.0, 0.0))
    }
}

impl<S: Simd> Number<S> for Double<Pack<S>> {
    const IS_PRECISE: bool = true;
    const ERROR: f64 = 16.0 * <Double as Real>::ERROR;

    #[inline(always)]
    fn join(hi: Pack<S>, lo: impl FnOnce() -> Pack<S>) -> Self {
        Self { hi, lo: lo() }
    }

    #[inline(always)]
    fn approx(self) -> Pack<S> {
        self.hi
    }

    #[inline(always)]
    fn recip(self) -> Self {
        let guess = self.hi.recip();
        let error = (-self.hi).fused(guess, Pack::splat(guess.0, 1.0)) - self.lo * guess;
        Self::normalized(guess, guess * error)
    }

    #[inline(always)]
    fn mul_add(self, b: Self, c: Self) -> Self {
        self * b + c
    }

    #[inline(always)]
    fn if_positive(self, flag: Pack<S>) -> Self {
        Self { hi: self.hi.if_positive(flag), lo: self.lo.if_positive(flag) }
    }
}
