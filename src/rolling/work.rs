//! Where the solver keeps one window's numbers.

use pulp::Simd;

use crate::numeric::simd::Pack;
use crate::numeric::triangle;

/// The solver's scratch. All but the matrix have an entry for each column.
pub(super) struct SolverScratch<'a, S: Simd, N> {
    pub matrix: &'a mut [N],
    pub pivot_row: &'a mut [N],
    /// The inverse pivots; zero where aliased.
    pub inverses: &'a mut [N],
    pub shifts: &'a mut [N],
    /// In `f64`, the error that a column brings to a sum of squares.
    pub errors: &'a mut [Pack<S>],
    /// The share of a column's stored sum of squares that counts towards that error.
    pub rounding_shares: &'a mut [Pack<S>],
    /// Each column's norm as it stands, and about its mean; and the norm of its rounding.
    pub norms: &'a mut [Pack<S>],
    pub centred: &'a mut [Pack<S>],
    pub roundings: &'a mut [Pack<S>],
    /// Each column's sum of squares until it is eliminated, and then its coefficient's variance
    /// at unit error variance.
    pub variances: &'a mut [Pack<S>],
}

impl<'a, S: Simd, N> SolverScratch<'a, S, N> {
    /// It takes a triangle and three rows of `numbers`, and six rows of `sizes`.
    #[inline(always)]
    pub fn new(size: usize, numbers: &'a mut [N], sizes: &'a mut [Pack<S>]) -> Self {
        let (matrix, rest) = numbers.split_at_mut(triangle(size));
        let (pivot_row, rest) = rest.split_at_mut(size);
        let (inverses, rest) = rest.split_at_mut(size);
        let shifts = &mut rest[..size];
        let (errors, rest) = sizes.split_at_mut(size);
        let (rounding_shares, rest) = rest.split_at_mut(size);
        let (norms, rest) = rest.split_at_mut(size);
        let (centred, rest) = rest.split_at_mut(size);
        let (roundings, rest) = rest.split_at_mut(size);
        let variances = &mut rest[..size];
        Self {
            matrix,
            pivot_row,
            inverses,
            shifts,
            errors,
            rounding_shares,
            norms,
            centred,
            roundings,
            variances,
        }
    }
}
