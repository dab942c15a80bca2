//! The two number types that the solver runs in.

use std::ops::{Add, Mul, Neg, Range, Sub};

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};

use super::ROUNDOFF;
use super::double::Double;

/// `f64`, or [`Double`] when that is not enough.
pub trait Real:
    Copy
    + Default
    + Send
    + Sync
    + From<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Neg<Output = Self>
{
    /// The error that elimination adds to an entry, relative to its row's and column's norms.
    const ERROR: f64;
    /// Roughly the cost of one step of a matrix product.
    const NANOSECONDS: f64;

    /// Whether this is [`Double`].
    const IS_PRECISE: bool = size_of::<Self>() > size_of::<f64>();

    /// The nearest number of this type.
    fn rounded(value: Double) -> Self;
    /// The same number in double-double.
    fn widened(self) -> Double;
    /// `1 / self`.
    fn recip(self) -> Self;
    /// The square root.
    fn sqrt(self) -> Self;

    /// The nearest `f64`.
    #[inline(always)]
    fn approx(self) -> f64 {
        self.widened().hi
    }

    /// `rows[.., columns] -= factors * panel[.., columns]`, for row-major matrices of which
    /// `rows` and `panel` are `width` wide.
    fn subtract_product(
        rows: &mut [Self],
        factors: &[Self],
        panel: &[Self],
        width: usize,
        columns: Range<usize>,
    );
}

/// `row -= factor * other`.
#[inline(always)]
pub fn subtract_multiple<T: Real>(row: &mut [T], factor: T, other: &[T]) {
    for (entry, &other) in row.iter_mut().zip(other) {
        *entry = *entry - factor * other;
    }
}

impl Real for f64 {
    const ERROR: f64 = 8.0 * ROUNDOFF;
    const NANOSECONDS: f64 = 0.03;

    #[inline(always)]
    fn rounded(value: Double) -> f64 {
        value.hi
    }

    #[inline(always)]
    fn widened(self) -> Double {
        self.into()
    }

    #[inline(always)]
    fn recip(self) -> f64 {
        1.0 / self
    }

    #[inline(always)]
    fn sqrt(self) -> f64 {
        f64::sqrt(self)
    }

    fn subtract_product(
        rows: &mut [f64],
        factors: &[f64],
        panel: &[f64],
        width: usize,
        columns: Range<usize>,
    ) {
        let (height, depth) = (rows.len() / width, panel.len() / width);
        let (first, count) = (columns.start, columns.len());
        matmul(
            MatMut::from_row_major_slice_mut(rows, height, width).subcols_mut(first, count),
            Accum::Add,
            MatRef::from_row_major_slice(factors, height, depth),
            MatRef::from_row_major_slice(panel, depth, width).subcols(first, count),
            -1.0,
            Par::Seq,
        );
    }
}

impl Real for Double {
    const ERROR: f64 = 32.0 * ROUNDOFF * ROUNDOFF;
    const NANOSECONDS: f64 = 0.5;

    #[inline(always)]
    fn rounded(value: Double) -> Double {
        value
    }

    #[inline(always)]
    fn widened(self) -> Double {
        self
    }

    #[inline(always)]
    fn recip(self) -> Double {
        Double::recip(self)
    }

    #[inline(always)]
    fn sqrt(self) -> Double {
        Double::sqrt(self)
    }

    fn subtract_product(
        rows: &mut [Double],
        factors: &[Double],
        panel: &[Double],
        width: usize,
        columns: Range<usize>,
    ) {
        super::precise_product::subtract_product(rows, factors, panel, width, columns);
    }
}
