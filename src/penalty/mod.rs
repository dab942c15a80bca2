//! Ridge, lasso and elastic net, solved exactly from a [`Gram`] or from a [`Matrix`] of rows.

mod active;
mod cholesky;
mod iterative;
mod left_out;
mod matrix;
mod problem;
mod ridge;
mod stored;
mod tall;
mod training;

use faer::Mat;
use ndarray::Array2;

use active::ActiveSet;
pub use matrix::Matrix;
use problem::{Nonzeros, Objective, Problem, Standardized};

use crate::error::{Error, Result, require};
use crate::gram::Gram;
use crate::numeric::double::Double;
use crate::validation::leave_each_out;

/// The most slopes that a path may hold: 1 GB of them.
const MAX_SLOPES: usize = 125_000_000;

/// The form of a penalty. At a penalty λ, the fit minimises
/// `RSS / 2n + λ (l1_ratio ‖b‖₁ + (1 − l1_ratio) ‖b‖² / 2)`, with weights scaled to sum to n.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shrinkage {
    /// One for the lasso, and zero for ridge.
    pub l1_ratio: f64,
    /// Whether `b` is measured on columns with a standard deviation of one.
    pub standardize: bool,
}

/// The fits at some penalties, in the data's units.
#[derive(Clone, Debug, PartialEq)]
pub struct Path {
    /// The columns whose slope is not zero at every penalty, in ascending order.
    pub columns: Vec<usize>,
    /// Those columns' slopes, with a row for each penalty.
    pub slopes: Array2<f64>,
    /// One for each penalty; zeros if the model has no intercept.
    pub intercepts: Vec<f64>,
    /// The weighted mean squared residual at each penalty, over the rows that were fitted.
    pub mse: Vec<f64>,
}

impl Shrinkage {
    fn check(self, penalties: &[f64]) -> Result<()> {
        require((0.0..=1.0).contains(&self.l1_ratio), "l1_ratio must be from 0 to 1")?;
        require(
            penalties.iter().all(|x| (0.0..f64::INFINITY).contains(x))
                && penalties.is_sorted_by(|a, b| a >= b),
            "penalties must be finite, not negative, and in descending order",
        )
    }

    /// The path without its errors, which differ with the rows that are asked about.
    fn solve(self, problem: &impl Problem, penalties: &[f64]) -> Result<Path> {
        self.check(penalties)?;
        let (objective, scales) = (Objective::new(problem, self), problem.scales());
        let with_l1 = penalties.partition_point(|penalty| penalty * self.l1_ratio > 0.0);
        let too_large = |slopes: usize| match slopes.saturating_mul(penalties.len()) {
            ..=MAX_SLOPES => Ok(()),
            _ => Err(Error::TooLarge { what: "slopes along its path", limit: MAX_SLOPES }),
        };
        let mut solutions = ActiveSet::new(problem, &objective).follow(&penalties[..with_l1])?;
        if with_l1 < penalties.len() {
            too_large(scales.width())?;
            let dense = problem.ridge(&objective, &penalties[with_l1..])?;
            solutions.extend(dense.iter().map(|values| Nonzeros::of(values)));
        }

        let mut is_used = vec![false; scales.width()];
        solutions.iter().flat_map(|solution| &solution.columns).for_each(|&j| is_used[j] = true);
        let columns: Vec<usize> = (0..scales.width()).filter(|&j| is_used[j]).collect();
        too_large(columns.len())?;
        let mut places = vec![0; scales.width()];
        columns.iter().enumerate().for_each(|(place, &j)| places[j] = place);
        let mut slopes = Array2::zeros((penalties.len(), columns.len()));
        let mut intercepts = Vec::with_capacity(penalties.len());
        for (solution, mut row) in solutions.iter().zip(slopes.outer_iter_mut()) {
            let mut intercept = scales.centre(scales.width());
            for (&j, value) in solution.columns.iter().zip(&solution.values) {
                row[places[j]] = value * objective.to_data_units[j];
                intercept -= scales.centre(j) * row[places[j]].into();
            }
            intercepts.push(intercept.hi);
        }
        match slopes.iter().chain(&intercepts).all(|x| x.is_finite()) {
            true => Ok(Path { columns, slopes, intercepts, mse: Vec::new() }),
            false => Err(Error::Overflow),
        }
    }
}

impl Gram {
    /// The least penalty at which the lasso has no slope.
    pub fn largest_penalty(&self, standardize: bool) -> f64 {
        let lasso = Shrinkage { l1_ratio: 1.0, standardize };
        Objective::new(&Standardized::new(self), lasso).largest_penalty()
    }

    /// The exact fit at each penalty, largest first. Zero gives least squares.
    pub fn path(&self, shrinkage: Shrinkage, penalties: &[f64]) -> Result<Path> {
        let path = shrinkage.solve(&Standardized::new(self), penalties)?;
        Ok(Path { mse: self.errors(self, &path), ..path })
    }

    /// The weighted mean squared error, on the rows of `test`, of the fit at each penalty.
    pub fn validate(
        &self,
        test: &Self,
        shrinkage: Shrinkage,
        penalties: &[f64],
    ) -> Result<Vec<f64>> {
        require(self.scales.width() == test.scales.width(), "the test rows have other columns")?;
        Ok(test.errors(self, &shrinkage.solve(&Standardized::new(self), penalties)?))
    }

    /// For each fold, its errors under the fits to all the other folds.
    pub fn cross_validate(
        folds: &[&Self],
        shrinkage: Shrinkage,
        penalties: &[f64],
    ) -> Result<Vec<Vec<f64>>> {
        let width = folds.first().map_or(0, |fold| fold.scales.width()) as f64;
        let cost = penalties.len() as f64 * (500.0 + width * width);
        leave_each_out(folds, cost, Self::merged, |training, test| {
            training.validate(test, shrinkage, penalties)
        })
    }

    /// The mean squared errors on these rows of a path that was fitted to `training`.
    fn errors(&self, training: &Self, path: &Path) -> Vec<f64> {
        let (scales, count) = (&self.scales, path.intercepts.len());
        let columns: Vec<usize> = path.columns.iter().copied().chain([scales.width()]).collect();
        // Each residual, as a combination of the columns and the response.
        let part = |at: usize, penalty: usize| path.slopes.get((penalty, at)).map_or(1.0, |b| -b);
        let size = columns.len();
        let parts = Mat::from_fn(size, count, |at, k| part(at, k) * scales.spreads[columns[at]]);
        let products = Mat::from_fn(size, size, |i, j| self.row(columns[j])[columns[i]]) * &parts;
        let gaps: Vec<Double> =
            columns.iter().map(|&j| scales.means[j] - training.scales.centre(j)).collect();
        let error = |k: usize| {
            let mean: f64 = gaps.iter().enumerate().map(|(at, gap)| part(at, k) * gap.hi).sum();
            f64::max(parts.col(k).transpose() * products.col(k), 0.0) + mean * mean
        };
        (0..count).map(error).collect()
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array1, Axis, s};

    use super::*;
    use crate::Column;
    use crate::gram::tests::{chain, gram_of};

    /// The most by which a path misses its optimality conditions, worked out from the rows.
    fn violation(data: &Array2<f64>, path: &Path, l1_ratio: f64, penalties: &[f64]) -> f64 {
        let (x, y) = (data.slice(s![.., ..-1]), data.column(data.ncols() - 1));
        let mut worst = 0.0f64;
        for (k, penalty) in penalties.iter().enumerate() {
            let mut slopes = Array1::zeros(x.ncols());
            path.columns.iter().zip(path.slopes.row(k)).for_each(|(&j, &b)| slopes[j] = b);
            let residuals = &y - &x.dot(&slopes) - path.intercepts[k];
            for (column, &b) in x.axis_iter(Axis(1)).zip(&slopes) {
                let pull = column.dot(&residuals) / y.len() as f64 - penalty * (1.0 - l1_ratio) * b;
                let l1 = penalty * l1_ratio;
                worst = worst.max(if b == 0.0 {
                    pull.abs() - l1
                } else {
                    (pull - l1 * b.signum()).abs()
                });
            }
        }
        worst
    }

    #[test]
    fn grams_and_rows_both_give_the_optimum() {
        let penalties = [2.0, 0.3, 0.01, 1e-4];
        for (rows, columns) in [(60, 12), (15, 40)] {
            let mut data = chain(rows, columns);
            let copy = data.column(columns - 2).to_owned();
            data.column_mut(0).assign(&copy);
            let inputs: Vec<Column> = data.axis_iter(Axis(1)).map(Column::from).collect();
            let matrix = Matrix::dense(&inputs, None, true).unwrap();
            for l1_ratio in [0.0, 0.4, 1.0] {
                let shrinkage = Shrinkage { l1_ratio, standardize: false };
                let gram = gram_of(data.view());
                for path in [gram.path(shrinkage, &penalties), matrix.path(shrinkage, &penalties)] {
                    assert!(violation(&data, &path.unwrap(), l1_ratio, &penalties) < 1e-11);
                }
            }
        }
    }
}
