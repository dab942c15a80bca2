//! Setting a covariance's negative eigenvalues to zero, to the digits that its meat has.
//!
//! The eigenvalues are those of `K' B K`, in the user's units, where they can differ by any factor.
//! Forming that matrix would lose the small ones. So Jacobi's rotations are applied to the columns
//! of `K` instead, until `B` leaves them uncorrelated (Dopico, Koev and Molera's implicit method).

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};

use crate::error::{Result, require};
use crate::numeric::double::Double;
use crate::numeric::matrix::{entries, product};
use crate::numeric::parallel;
use crate::numeric::real::Real;
use crate::numeric::simd::vectorized;

/// Two columns whose correlation is under this need no rotation.
const UNCORRELATED: f64 = 1e-14;
/// The error that cancellation may leave in a column.
const MOST_ERROR: f64 = 1e-11;
/// Convergence is quadratic, and takes about ten.
const MOST_SWEEPS: usize = 60;

/// The meat `B` for which `K' B K` has its negative eigenvalues at zero, and its diagonal's noise.
/// `guess` has that matrix's approximate eigenvectors as its columns, which saves most rotations.
pub fn without_negatives<T: Real>(
    meat: ArrayView2<T>,
    noise: ArrayView1<f64>,
    root: ArrayView2<Double>,
    guess: ArrayView2<f64>,
) -> Result<(Array2<T>, Array1<f64>)> {
    let shapes = [meat.dim(), root.dim(), guess.dim()];
    require(
        shapes == [(noise.len(), noise.len()); 3] && !noise.is_empty(),
        "the covariance is misshapen",
    )?;
    let own = Rotated::new(meat, noise, root, guess)?;
    if own.is_accurate() {
        return own.positive_part();
    }
    let meat = meat.mapv(T::widened);
    let mut precise = Rotated::new(meat.view(), noise.view(), root, guess)?;
    if !precise.is_accurate() {
        // The guess has mixed columns of very different sizes.
        precise = Rotated::new(meat.view(), noise.view(), root, Array2::eye(noise.len()).view())?;
    }
    precise.positive_part().map(|(meat, noise)| (meat.mapv(T::rounded), noise))
}

/// The columns of `K` times an orthogonal matrix, a row each.
struct Rotated<'a, T> {
    noise: ArrayView1<'a, f64>,
    columns: Array2<T>,
    /// The meat times each.
    images: Array2<T>,
    /// The sum of squares of the parts that each was added up from.
    parts: Array1<f64>,
}

impl<'a, T: Real> Rotated<'a, T> {
    fn new(
        meat: ArrayView2<T>,
        noise: ArrayView1<'a, f64>,
        root: ArrayView2<Double>,
        start: ArrayView2<f64>,
    ) -> Result<Self> {
        let squares = root.mapv(|x| x.hi * x.hi).sum_axis(Axis(0));
        let parts = (&start.t().mapv(|x| x * x) * &squares).sum_axis(Axis(1));
        let columns = product(start.t().mapv(T::from).view(), root.t().mapv(T::rounded).view())?;
        let mut own = Self { noise, images: columns.clone(), columns, parts };
        for _ in 0..MOST_SWEEPS {
            own.images = product(own.columns.view(), meat)?;
            if !own.sweep()? {
                break;
            }
        }
        Ok(own)
    }

    fn covariance(&self, i: usize, j: usize) -> T {
        let pairs = self.columns.row(i).into_iter().zip(self.images.row(j));
        vectorized! { pairs.fold(T::default(), |sum, (&a, &b)| sum + a * b) }
    }

    fn noise_of(&self, i: usize) -> f64 {
        self.columns
            .row(i)
            .iter()
            .zip(self.noise)
            .map(|(x, noise)| x.approx().powi(2) * noise)
            .sum()
    }

    /// Rotates each pair that is correlated, and says whether any was.
    fn sweep(&mut self) -> Result<bool> {
        let matrix = product(self.columns.view(), self.images.t())?;
        let (count, mut variances) = (matrix.nrows(), matrix.diag().to_vec());
        let mut floors: Vec<f64> = (0..count).map(|i| self.noise_of(i).sqrt()).collect();
        let mut is_moved = false;
        for i in 0..count {
            parallel::check_interrupt()?;
            for j in 0..i {
                let (a, b) = (variances[i], variances[j]);
                let size = a.approx().abs().sqrt() * b.approx().abs().sqrt();
                let least = UNCORRELATED * size + floors[i] * floors[j];
                if matrix[[i, j]].approx().abs() <= least {
                    continue;
                }
                let between = self.covariance(i, j);
                if between.approx().abs() <= least {
                    continue;
                }
                let slope = 0.5 * (b - a).approx() / between.approx();
                self.rotate(i, j, slope.signum() / (slope.abs() + slope.hypot(1.0)));
                for k in [i, j] {
                    (variances[k], floors[k]) = (self.covariance(k, k), self.noise_of(k).sqrt());
                }
                is_moved = true;
            }
        }
        Ok(is_moved)
    }

    /// For columns `i > j`.
    fn rotate(&mut self, i: usize, j: usize, tangent: f64) {
        let cosine = (T::from(tangent) * tangent.into() + 1.0.into()).sqrt().recip();
        let (sine, width) = (cosine * tangent.into(), self.noise.len());
        for matrix in [&mut self.columns, &mut self.images] {
            let (before, after) = entries(matrix).split_at_mut(i * width);
            vectorized! {
                for (a, b) in after.iter_mut().zip(&mut before[j * width..][..width]) {
                    (*a, *b) = (cosine * *a - sine * *b, sine * *a + cosine * *b);
                }
            }
        }
        let (c, s) = (cosine.approx().powi(2), sine.approx().powi(2));
        let (a, b) = (self.parts[i], self.parts[j]);
        (self.parts[i], self.parts[j]) = (c * a + s * b, s * a + c * b);
    }

    /// Whether no column has cancelled too far.
    fn is_accurate(&self) -> bool {
        let squares = self.columns.mapv(|x| x.approx().powi(2)).sum_axis(Axis(1));
        let most = (MOST_ERROR / T::ERROR).powi(2);
        self.parts.iter().zip(squares).all(|(&parts, squares)| parts <= most * squares)
    }

    /// The meat along the columns of positive variance, and its noise.
    fn positive_part(mut self) -> Result<(Array2<T>, Array1<f64>)> {
        let mut noise = self.noise.to_owned();
        for i in 0..noise.len() {
            let (variance, error) = (self.covariance(i, i), self.noise_of(i));
            let is_positive = variance.approx() > error;
            let normalizer = if is_positive { variance.sqrt().recip() } else { T::default() };
            let share = error * normalizer.approx().powi(2);
            for (x, noise) in self.images.row_mut(i).iter_mut().zip(&mut noise) {
                *x = *x * normalizer;
                *noise += x.approx().powi(2) * share;
            }
        }
        Ok((product(self.images.t(), self.images.view())?, noise))
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn the_units_decide_which_direction_is_clipped() {
        let (meat, noise) = (array![[1.0, 2.0], [2.0, 1.0]], array![1e-15, 1e-15]);
        let turned = array![[0.6, 0.8], [-0.8, 0.6]];
        for (unit, right) in [(1.0, [1.5, 1.5, 1.5, 1.5]), (1e-40, [1.0, 2.0, 2.0, 4.0])] {
            let root = array![[1.0, 0.0], [0.0, unit]].mapv(Double::from);
            let (clipped, _) =
                without_negatives(meat.view(), noise.view(), root.view(), turned.view()).unwrap();
            assert!(clipped.iter().zip(right).all(|(a, b)| (a - b).abs() < 1e-13), "{unit}");
        }
    }
}
