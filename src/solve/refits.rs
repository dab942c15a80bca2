//! Refits under other weights, in whitened coordinates, where one tolerance can judge the rank.

use ndarray::{Array2, ArrayView2};

use super::eliminate::{Verdict, eliminate};
use crate::error::{Result, require};
use crate::numeric::matrix::{entries, zeros};
use crate::numeric::real::{Real, subtract_multiple};
use crate::numeric::simd::vectorized;
use crate::numeric::{parallel, triangle};

/// Eliminates the columns whose pivots exceed `least` times the growth of their errors.
fn eliminate_above<T: Real>(matrix: &mut [T], size: usize, least: f64) -> Result<Vec<T>> {
    let rule = |row: &[T]| {
        let (pivot, multipliers) = row.split_last().expect("a row has its diagonal");
        let growth = multipliers.iter().fold(1.0, |sum, x| sum + x.approx().powi(2));
        if pivot.approx() > least * growth { Verdict::Keep } else { Verdict::Aliased }
    };
    Ok(eliminate(matrix, size, rule)?.expect("the rule is never unsure"))
}

/// How the coefficients change when the rows are weighted anew.
#[derive(Clone, Debug)]
pub struct Refits<T> {
    /// A row for each refit. It is zero along the directions that the refit cannot estimate.
    pub changes: Array2<T>,
    /// Those directions, as unit rows, over all the refits.
    pub inestimable: Array2<f64>,
    /// The least share of the full fit's information that any estimable direction keeps.
    pub least_share: f64,
}

/// Solves each row of `products`: a lower triangle, packed by rows, of the cross-products of
/// `instruments` orthonormal columns (none for least squares), `width` whitened regressors and the
/// residual. A direction that keeps under `tolerance` of its information is inestimable.
pub fn refits<T: Real>(
    products: ArrayView2<T>,
    (instruments, width): (usize, usize),
    tolerance: f64,
) -> Result<Refits<T>> {
    let size = instruments + width + 1;
    require(width > 0 && products.ncols() == triangle(size), "the products have the wrong length")?;
    let mut changes = zeros(products.nrows(), width)?;
    let each = 500.0 + size.pow(3) as f64 * (4.0 * T::NANOSECONDS);
    let height = (1e6 / each) as usize + 1;
    let tasks = entries(&mut changes).chunks_mut(height * width).enumerate();
    let scratch = || vec![T::default(); size * size];
    let cost = each * products.nrows() as f64;
    let done = parallel::map(tasks, cost, scratch, |matrix, (task, changes)| {
        let (mut directions, mut least_share) = (Vec::new(), f64::INFINITY);
        for (row, change) in (task * height..).zip(changes.chunks_mut(width)) {
            let places = (0..size).flat_map(|i| (0..=i).map(move |j| j * size + i));
            places.zip(products.row(row)).for_each(|(at, &x)| matrix[at] = x);
            if instruments > 0 {
                project(matrix, instruments, size, tolerance);
            }
            let matrix = &mut matrix[..(width + 1) * (width + 1)];
            least_share = least_share.min(solve(matrix, tolerance, change, &mut directions)?);
        }
        Ok((directions, least_share))
    })?;
    let directions: Vec<f64> = done.iter().flat_map(|(rows, _)| rows).copied().collect();
    Ok(Refits {
        changes,
        inestimable: Array2::from_shape_vec((directions.len() / width, width), directions)
            .expect("each direction is whole"),
        least_share: done.iter().fold(f64::INFINITY, |least, &(_, share)| least.min(share)),
    })
}

/// Moves to the front the cross-products of the other columns' projections on the instruments.
fn project<T: Real>(matrix: &mut [T], instruments: usize, size: usize, tolerance: f64) {
    let rest = size - instruments;
    let mut projected = vec![T::default(); rest * rest];
    vectorized! {
        for k in 0..instruments {
            let (row, later) = matrix[k * size..instruments * size].split_at_mut(size);
            if row[k].approx() <= tolerance {
                continue;
            }
            let (inverse, others) = (row[k].recip(), &row[instruments..]);
            for (i, other) in (k + 1..).zip(later.chunks_mut(size)) {
                subtract_multiple(&mut other[i..], row[i] * inverse, &row[i..]);
            }
            for (out, &x) in projected.chunks_mut(rest).zip(others) {
                subtract_multiple(out, -(x * inverse), others);
            }
        }
    }
    matrix[..rest * rest].copy_from_slice(&projected);
}

/// Writes the shortest solution, appends the inestimable directions and returns the least share.
fn solve<T: Real>(
    matrix: &mut [T],
    tolerance: f64,
    change: &mut [T],
    directions: &mut Vec<f64>,
) -> Result<f64> {
    let (width, first) = (change.len(), directions.len());
    let inverses = eliminate_above(matrix, width + 1, tolerance)?;
    change.iter_mut().zip(&matrix[width * (width + 1)..]).for_each(|(out, &x)| *out = -x);
    let mut least_share = f64::INFINITY;
    for (k, (row, inverse)) in matrix.chunks(width + 1).zip(&inverses[..width]).enumerate() {
        if inverse.approx() > 0.0 {
            let growth = row[..k].iter().fold(1.0, |sum, x| sum + x.approx().powi(2));
            least_share = least_share.min(row[k].approx() / growth);
            continue;
        }
        let mut direction: Vec<f64> = row[..k].iter().map(|x| x.approx()).chain([1.0]).collect();
        direction.resize(width, 0.0);
        for earlier in directions[first..].chunks(width) {
            let overlap = earlier.iter().zip(&direction).map(|(a, b)| a * b).sum();
            subtract_multiple(&mut direction, overlap, earlier);
        }
        let length = direction.iter().map(|x| x * x).sum::<f64>().sqrt();
        direction.iter_mut().for_each(|x| *x /= length);
        let overlap: f64 = direction.iter().zip(&*change).map(|(a, b)| a * b.approx()).sum();
        change.iter_mut().zip(&direction).for_each(|(out, x)| *out = *out - (overlap * x).into());
        directions.extend(direction);
    }
    Ok(least_share)
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn a_refit_that_cannot_tell_two_columns_apart_shares_the_change() {
        let refit = refits(array![[1.0, 1.0, 1.0, 4.0, 4.0, 20.0]].view(), (0, 2), 1e-12).unwrap();
        assert!(refit.changes.iter().all(|change| (change - 2.0).abs() < 1e-14));
        assert_eq!(refit.inestimable.nrows(), 1);
        assert!(refit.inestimable.sum().abs() < 1e-15);
    }

    #[test]
    fn one_instrument_gives_the_ratio_of_its_products() {
        // z'z, x'z, x'x, e'z, e'x, e'e
        let refit = refits(array![[4.0, 2.0, 9.0, 3.0, 7.0, 8.0]].view(), (1, 1), 1e-12).unwrap();
        assert_eq!(refit.changes, array![[1.5]]);
    }
}
