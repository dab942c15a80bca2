//! Penalised fits from the rows themselves, for data too wide for a p by p matrix.

use super::problem::Objective;
use super::stored::{Stored, Weighting};
use super::training::Training;
use super::{Path, Shrinkage};
use crate::design::{Column, Layout};
use crate::error::{Error, Result, require};
use crate::gram::Scales;
use crate::numeric::double::Double;
use crate::numeric::parallel;

/// A copy of a model's columns and, last, its response. Sparse columns stay sparse.
#[derive(Clone, Debug)]
pub struct Matrix {
    pub(super) columns: Vec<Stored>,
    weights: Vec<f64>,
    intercept: bool,
}

fn read(column: &Column) -> Vec<f64> {
    let mut values = vec![0.0; column.len()];
    column.read(&(0..values.len()), &mut values);
    values
}

fn read_weights(weights: Option<&Column>, length: usize) -> Result<Weighting> {
    require(weights.is_none_or(|x| x.len() == length), "the columns differ in length")?;
    Ok(Weighting::new(weights.map_or_else(|| vec![1.0; length], read)))
}

impl Matrix {
    /// From finite predictors and then the response.
    pub fn dense(columns: &[Column], weights: Option<&Column>, intercept: bool) -> Result<Self> {
        let length = columns.last().map_or(0, Column::len);
        require(columns.iter().all(|x| x.len() == length), "the columns differ in length")?;
        let cost = 3.0 * (length * columns.len()) as f64;
        let weights = read_weights(weights, length)?;
        let store = |(): &mut (), column| Ok(Stored::dense(read(column), &weights));
        Self::new(parallel::map(columns.iter(), cost, || (), store)?, weights, intercept)
    }

    /// From compressed sparse columns: column `j` has `values[starts[j]..starts[j + 1]]`, in the
    /// rows at the same places of `rows`, which ascend.
    pub fn sparse(
        (starts, rows, values): (&[usize], &[u32], &[f64]),
        response: &Column,
        weights: Option<&Column>,
        intercept: bool,
    ) -> Result<Self> {
        let length = response.len();
        let weights = read_weights(weights, length)?;
        let column = |span: &[usize]| {
            let (rows, values) = (rows.get(span[0]..span[1])?, values.get(span[0]..span[1])?);
            let is_in_range = rows.last().is_none_or(|&last| (last as usize) < length);
            (is_in_range && rows.is_sorted_by(|a, b| a < b))
                .then(|| Stored::sparse(rows.to_vec(), values.to_vec(), &weights))
        };
        let response = Stored::dense(read(response), &weights);
        let stored = starts.windows(2).map(column).chain([Some(response)]).collect::<Option<_>>();
        let stored = stored.ok_or(Error::Invalid("the sparse matrix is malformed"))?;
        Self::new(stored, weights, intercept)
    }

    /// From a design's rows. Those that are incomplete or outside the subset get no weight.
    pub fn of_design(layout: &Layout, columns: &[Column]) -> Result<Self> {
        let (entries, weights) = layout.sparse_columns(columns)?;
        let (intercept, weights) = (layout.design.model.intercept, Weighting::new(weights));
        let stored = entries.into_iter().skip(intercept.into());
        let stored = stored.map(|(rows, values)| Stored::sparse(rows, values, &weights));
        Self::new(stored.collect(), weights, intercept)
    }

    fn new(
        columns: Vec<Stored>,
        Weighting { weights, .. }: Weighting,
        intercept: bool,
    ) -> Result<Self> {
        require(!columns.is_empty(), "there is no response")?;
        let is_finite = |x: &Stored| (x.shift + x.unit + x.values.iter().sum::<f64>()).is_finite();
        require(
            columns.iter().all(is_finite)
                && weights.iter().all(|w| (0.0..f64::INFINITY).contains(w)),
            "values must be finite, and weights not negative",
        )?;
        Ok(Self { columns, weights, intercept })
    }

    /// Each row's weight.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// Each column's weighted mean, and its standard deviation over the total weight.
    pub fn means_and_standard_deviations(&self) -> Result<(Vec<f64>, Vec<f64>)> {
        let Scales { means, spreads, .. } = self.scales(|_| true)?.1;
        Ok((means.iter().map(|mean| mean.hi).collect(), spreads))
    }

    /// The least penalty at which the lasso has no slope.
    pub fn largest_penalty(&self, standardize: bool) -> Result<f64> {
        let lasso = Shrinkage { l1_ratio: 1.0, standardize };
        Ok(Objective::new(&Training::new(self, |_| true)?, lasso).largest_penalty())
    }

    /// The exact fit at each penalty, largest first. Zero gives least squares.
    pub fn path(&self, shrinkage: Shrinkage, penalties: &[f64]) -> Result<Path> {
        let training = Training::new(self, |_| true)?;
        let path = shrinkage.solve(&training, penalties)?;
        Ok(Path { mse: training.errors(&path, &training.shares), ..path })
    }

    /// For each fold that is asked for, its weighted mean squared errors under the fits to all
    /// the other folds. Each row has the code of its fold, or a negative one if it is in none.
    pub fn cross_validate(
        &self,
        (codes, asked): (&[i32], &[i32]),
        shrinkage: Shrinkage,
        penalties: &[f64],
    ) -> Result<Vec<Vec<f64>>> {
        require(codes.len() == self.weights.len(), "each row needs a fold")?;
        let cost = (asked.len() * penalties.len()) as f64 * (500 + self.stored()) as f64;
        let validate = |(): &mut (), &fold: &i32| {
            let training = Training::new(self, |row| codes[row] >= 0 && codes[row] != fold)?;
            let (shares, _) = self.shares(|row| codes[row] == fold)?;
            Ok(training.errors(&shrinkage.solve(&training, penalties)?, &shares))
        };
        parallel::map(asked.iter(), cost, || (), validate)
    }

    /// Each row's share of the weight of some rows, and that weight.
    fn shares(&self, is_in: impl Fn(usize) -> bool) -> Result<(Vec<f64>, f64)> {
        let weight = |(row, &weight): (usize, &f64)| if is_in(row) { weight } else { 0.0 };
        let mut shares: Vec<f64> = self.weights.iter().enumerate().map(weight).collect();
        let total = shares.iter().fold(Double::ZERO, |sum, &weight| sum + weight.into()).hi;
        shares.iter_mut().for_each(|weight| *weight /= total);
        if total > 0.0 { Ok((shares, total)) } else { Err(Error::NoRows) }
    }

    /// The shares of some rows, and where the columns lie in them.
    pub(super) fn scales(&self, is_in: impl Fn(usize) -> bool) -> Result<(Vec<f64>, Scales)> {
        let ((shares, weight), mut scratch) = (self.shares(is_in)?, Vec::new());
        let describe = |column: &Stored| {
            let (mean, spread) = column.mean_and_spread(&shares, &mut scratch);
            (Double::sum(column.shift, mean * column.unit), spread * column.unit)
        };
        let (means, spreads) = self.columns.iter().map(describe).unzip();
        Ok((shares, Scales { intercept: self.intercept, weight, means, spreads }))
    }

    pub(super) fn stored(&self) -> usize {
        self.columns.iter().map(|column| column.values.len()).sum()
    }
}
