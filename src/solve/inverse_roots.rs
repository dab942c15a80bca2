//! What makes each of several covariance matrices the identity.

use ndarray::{Array2, ArrayView2, Axis};

use super::eliminate::{Verdict, eliminate};
use crate::error::{Result, require};
use crate::numeric::matrix::{entries, zeros};
use crate::numeric::real::Real;

/// For square matrices `B`, one below another: the lower-triangular `T` with `T B T' = I`.
/// A row of `T` is zero where the pivot is not positive.
pub fn inverse_roots<T: Real>(matrices: ArrayView2<T>) -> Result<Array2<T>> {
    let (height, width) = matrices.dim();
    require(height.is_multiple_of(width), "the matrices are not square")?;
    let mut roots = zeros(height, width)?;
    if height == 0 {
        return Ok(roots);
    }
    // Elimination leaves the last column for a response, so each matrix gets one of zeros.
    let (size, mut rows) = (width + 1, vec![T::default(); (width + 1).pow(2)]);
    let each = matrices.axis_chunks_iter(Axis(0), width);
    for (matrix, root) in each.zip(entries(&mut roots).chunks_mut(width * width)) {
        for (row, own) in rows.chunks_mut(size).zip(matrix.rows()) {
            row.iter_mut().zip(own).for_each(|(out, &x)| *out = x);
        }
        let rule = |row: &[T]| match row[row.len() - 1].approx() > 0.0 {
            true => Verdict::Keep,
            false => Verdict::Aliased,
        };
        let inverses = eliminate(&mut rows, size, rule)?.expect("the rule is never unsure");
        for (k, (out, row)) in root.chunks_mut(width).zip(rows.chunks(size)).enumerate() {
            let normalizer = inverses[k].sqrt();
            out[..k].iter_mut().zip(row).for_each(|(out, &x)| *out = x * normalizer);
            out[k] = normalizer;
        }
    }
    Ok(roots)
}

/// For a covariance matrix `C` with a positive diagonal: the lower-triangular `T` with `T C T' = I`,
/// or near it if `C` is singular to within rounding; and the trace of its correlations' inverse.
pub fn decorrelation(covariance: ArrayView2<f64>) -> Result<Option<(Array2<f64>, f64)>> {
    require(covariance.is_square(), "the matrix is not square")?;
    let errors = covariance.diag().mapv(f64::sqrt);
    let mut correlations = &covariance / &errors / errors.view().insert_axis(Axis(1));
    for _ in 0..2 {
        let inverse = inverse_roots(correlations.view())?;
        if inverse.diag().iter().all(|&x| x > 0.0) {
            let trace = inverse.iter().map(|x| x * x).sum();
            return Ok(Some((inverse / &errors, trace)));
        }
        // Rounding moves an eigenvalue by a few roundings for each row, and this ridge is more.
        correlations.diag_mut().mapv_inplace(|x| x + 1e-14 * errors.len() as f64);
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn each_matrix_gets_its_own_root_and_a_singular_one_a_row_of_zeros() {
        let matrices = array![[4.0, 2.0], [2.0, 5.0], [1.0, 3.0], [3.0, 9.0]];
        let roots = array![[0.5, 0.0], [-0.25, 0.5], [1.0, 0.0], [0.0, 0.0]];
        assert_eq!(inverse_roots(matrices.view()).unwrap(), roots);
    }
}
