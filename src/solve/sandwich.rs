//! The standard errors of whitened combinations under a meat whose rounding errors are known.

use ndarray::{Array2, ArrayView2, Axis, s};

use super::Arrangement;
use crate::error::{Result, require};
use crate::numeric::matrix::{product, zeros};
use crate::numeric::power_of_two_below;
use crate::numeric::real::Real;

/// The noise is an estimate, so a variance counts as negative only beyond this multiple of it.
const SURELY_NEGATIVE: f64 = 1e3;

/// For some columns and the meat times them: each one's standard error, and the root of its
/// variance's noise. An error is zero within its noise, and NaN if its variance is negative.
///
/// With an arrangement, both matrices are [folded](super::Rows::Folded).
pub fn combination_errors<T: Real>(
    columns: ArrayView2<T>,
    images: ArrayView2<T>,
    noise: &[f64],
    at: Option<&Arrangement>,
) -> Result<[Vec<f64>; 2]> {
    let (height, count) = columns.dim();
    let is_shaped =
        at.map_or(noise.len() == height, |at| at.fits(height, count) && noise.len() == count);
    require(is_shaped && images.dim() == columns.dim(), "the covariance is misshapen")?;
    // Powers of two that keep the squares within range.
    let mut largest = vec![f64::MIN_POSITIVE; count];
    for row in columns.rows() {
        largest.iter_mut().zip(row).for_each(|(most, x)| *most = most.max(x.approx().abs()));
    }
    let units: Vec<f64> = largest.iter().map(|&x| power_of_two_below(x).recip()).collect();
    let (mut variances, mut floors) = (vec![T::default(); count], vec![0.0; count]);
    let mut add = |place: [usize; 2], noise: f64| {
        let (j, unit) = (place[1], units[place[1]]);
        let [x, image] =
            [columns[place], images[place]].map(|x| T::rounded(x.widened().scaled(unit)));
        variances[j] = variances[j] + x * image;
        floors[j] += x.approx() * x.approx() * noise;
    };
    let shared = at.map_or(height, |at| at.shared.len());
    for row in 0..shared {
        let noise = noise[at.map_or(row, |at| at.shared[row])];
        (0..count).for_each(|j| add([row, j], noise));
    }
    for block in at.iter().flat_map(|at| at.blocks()) {
        for (slot, i) in block.clone() {
            block.clone().for_each(|(_, j)| add([shared + slot, j], noise[i]));
        }
    }
    let errors = variances.iter().zip(&floors).map(|(variance, &floor)| match variance.approx() {
        variance if (-SURELY_NEGATIVE * floor..=floor).contains(&variance) => 0.0,
        variance => variance.sqrt(),
    });
    let errors = errors.zip(&units).map(|(error, unit)| error / unit).collect();
    Ok([errors, floors.iter().zip(&units).map(|(floor, unit)| floor.sqrt() / unit).collect()])
}

/// A folded symmetric matrix times a folded one, but for what joins two blocks.
pub fn folded_product<T: Real>(
    meat: ArrayView2<T>,
    columns: ArrayView2<T>,
    at: &Arrangement,
) -> Result<Array2<T>> {
    let ((height, width), shared) = (meat.dim(), at.shared.len());
    require(at.fits(height, width) && columns.dim() == meat.dim(), "the covariance is misshapen")?;
    let (mut images, top) = (zeros(height, width)?, s![..shared, ..]);
    let corner = meat.slice(top).select(Axis(1), &at.shared);
    images.slice_mut(top).assign(&product(corner.view(), columns.slice(top))?);
    for row in 0..shared {
        for block in at.blocks() {
            for (slot, i) in block.clone() {
                let across = meat[[row, i]];
                for (_, j) in block.clone() {
                    images[[row, j]] = images[[row, j]] + across * columns[[shared + slot, j]];
                    images[[shared + slot, j]] =
                        images[[shared + slot, j]] + across * columns[[row, j]];
                }
            }
        }
    }
    for block in at.blocks() {
        for (slot, _) in block.clone() {
            for (_, j) in block.clone() {
                let parts =
                    block.clone().map(|(k, i)| meat[[shared + slot, i]] * columns[[shared + k, j]]);
                images[[shared + slot, j]] = parts.fold(images[[shared + slot, j]], |a, b| a + b);
            }
        }
    }
    Ok(images)
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn extreme_units_zeros_and_negative_variances() {
        let columns = array![[3e200, 1.0, 0.0], [4e200, 0.0, 1.0]];
        let images = array![[3e200, -5e-15, 0.0], [4e200, 0.0, -1.0]];
        let [errors, _] =
            combination_errors(columns.view(), images.view(), &[1e-15; 2], None).unwrap();
        assert!((errors[0] / 5e200 - 1.0).abs() < 1e-15 && errors[1] == 0.0 && errors[2].is_nan());
    }

    #[test]
    fn folded_matrices_give_the_errors_of_whole_ones() {
        let at = Arrangement { shared: vec![1], local: array![[0], [-1], [2]] };
        let (meat, root) =
            (array![[2.0, 4.0, 1.0], [5.0, 0.0, 9.0]], array![[1.0, 2.0, 3.0], [4.0, 0.0, 5.0]]);
        let images = folded_product(meat.view(), root.view(), &at).unwrap();
        let [errors, _] =
            combination_errors(root.view(), images.view(), &[0.0; 3], Some(&at)).unwrap();
        assert_eq!(errors, [4.0 + 16.0 + 80.0, 16.0, 36.0 + 30.0 + 225.0].map(f64::sqrt));
    }
}
