//! Double-double arithmetic: about 32 digits, on single numbers and on vectors alike.

use std::ops::{Add, AddAssign, Mul, Neg, Sub, SubAssign};

use super::simd::Lanes;

/// The unevaluated sum `hi + lo`, with `lo` below the last bit of `hi`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Double<T = f64> {
    /// The nearest `f64`.
    pub hi: T,
    /// What is left.
    pub lo: T,
}

impl<T: Lanes> Double<T> {
    /// `a + b`, exactly (Knuth).
    #[inline(always)]
    pub fn sum(a: T, b: T) -> Self {
        let hi = a + b;
        let b_part = hi - a;
        Self { hi, lo: (a - (hi - b_part)) + (b - b_part) }
    }

    /// `a * b`, exactly.
    #[inline(always)]
    pub fn product(a: T, b: T) -> Self {
        let hi = a * b;
        Self { hi, lo: a.fused(b, -hi) }
    }

    /// `large + small`, exactly, given that `large` is the larger (Dekker).
    #[inline(always)]
    pub fn normalized(large: T, small: T) -> Self {
        let hi = large + small;
        Self { hi, lo: small - (hi - large) }
    }

    /// The product with a power of two, which is exact.
    #[inline(always)]
    pub fn scaled(self, power_of_two: T) -> Self {
        Self { hi: self.hi * power_of_two, lo: self.lo * power_of_two }
    }
}

impl Double {
    /// Zero.
    pub const ZERO: Self = Self { hi: 0.0, lo: 0.0 };

    /// `1 / self`, by one Newton step.
    #[inline(always)]
    pub fn recip(self) -> Self {
        let guess = 1.0 / self.hi;
        let error = (-self.hi).mul_add(guess, 1.0) - self.lo * guess;
        Self::normalized(guess, guess * error)
    }

    /// The square root, by one Newton step; zero unless `self` is positive.
    #[inline(always)]
    pub fn sqrt(self) -> Self {
        let guess = self.hi.sqrt();
        let error = ((-guess).mul_add(guess, self.hi) + self.lo) / (2.0 * guess);
        if guess > 0.0 { Self::normalized(guess, error) } else { Self::ZERO }
    }
}

/// The sum of two slices' products.
pub fn dot(left: &[Double], right: &[Double]) -> Double {
    left.iter().zip(right).fold(Double::ZERO, |sum, (&a, &b)| sum + a * b)
}

impl From<f64> for Double {
    #[inline(always)]
    fn from(hi: f64) -> Self {
        Self { hi, lo: 0.0 }
    }
}

impl<T: Lanes> Add for Double<T> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let sum = Self::sum(self.hi, other.hi);
        Self::normalized(sum.hi, sum.lo + (self.lo + other.lo))
    }
}

impl<T: Lanes> Neg for Double<T> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self { hi: -self.hi, lo: -self.lo }
    }
}

impl<T: Lanes> Sub for Double<T> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl<T: Lanes> Mul for Double<T> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let product = Self::product(self.hi, other.hi);
        Self::normalized(product.hi, self.hi.fused(other.lo, self.lo.fused(other.hi, product.lo)))
    }
}

impl<T: Lanes> AddAssign for Double<T> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl<T: Lanes> SubAssign for Double<T> {
    #[inline(always)]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}
