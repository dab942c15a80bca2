//! The errors of least squares on rows that it was not fitted to.
//!
//! A level that the training rows lack is predicted at its factor's average: the mean of the
//! predictions at the other levels, weighted as those are in the training rows.

use std::sync::Arc;

use super::leave_each_out;
use crate::design::{Column, Group};
use crate::error::{Result, require};
use crate::fit::Fit;
use crate::moments::Moments;
use crate::numeric::double::Double;
use crate::rows::Role;

/// How well the other folds predict one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FoldError {
    /// The root of the weighted mean squared error.
    pub rmse: f64,
    /// How many levels are in this fold alone.
    pub unseen_levels: usize,
    /// Whether the promised digits are there. If not, precise moments may give them.
    pub is_accurate: bool,
}

impl Fit {
    /// For each fold, its error under the design's model, fitted to all the other folds.
    pub fn cross_validate(folds: &[&Moments]) -> Result<Vec<FoldError>> {
        let merge = |parts: &[&Moments]| {
            let mut sum = parts[0].clone();
            parts[1..].iter().try_for_each(|&part| sum.merge(part.clone())).map(|()| sum)
        };
        let cost =
            5e3 + folds.first().map_or(0.0, |fold| fold.layout.columns as f64).powi(3) / 10.0;
        leave_each_out(folds, cost, merge, |training, test| {
            let (fit, layout) = (Self::from_moments(Arc::new(training))?, &test.layout);
            let (weights, tested) = (level_weights(&fit.moments), level_weights(test));
            let is_unseen = |factor: usize, level: usize| weights[factor][level] == 0.0;
            let fitted = fit.residual_of_full_columns();
            let mut residual = fitted.clone();
            for group in &layout.groups {
                for cell in 0..group.cells {
                    let others = stand_ins(group, cell, &weights, is_unseen);
                    for position in 0..group.values.len() {
                        residual[group.first_column + cell * group.values.len() + position] =
                            average(&fitted, group, &others, position);
                    }
                }
            }
            let mut test = test.clone();
            test.move_to(&fit.moments.origins);
            let products = test.times(&residual);
            let squares =
                residual.iter().zip(products).fold(Double::ZERO, |sum, (&x, y)| sum + x * y);
            let unseen = weights.iter().flatten().zip(tested.iter().flatten());
            Ok(FoldError {
                rmse: (squares.hi.max(0.0) / test.total_weight()).sqrt() / fit.response_scale(),
                unseen_levels: unseen.filter(|&(&own, &other)| own == 0.0 && other > 0.0).count(),
                is_accurate: fit.is_accurate(),
            })
        })
    }

    /// For some fitted rows of leverage one, in ascending order, the error of predicting each from
    /// the others. Such a row has no residual, so leaving it out changes no other row's fit.
    pub fn errors_of_lone_rows(&self, columns: &[Column], rows: &[usize]) -> Result<Vec<f64>> {
        let length = self.moments.layout.count_rows(columns)?;
        let is_in_range = rows.last().is_none_or(|&last| last < length);
        require(is_in_range && rows.is_sorted(), "the rows are out of range or order")?;
        let mut errors = self.errors_in_lone_levels(columns, rows)?;
        let others: Vec<usize> = (0..rows.len()).filter(|&at| errors[at].is_nan()).collect();
        let other_rows: Vec<usize> = others.iter().map(|&at| rows[at]).collect();
        for (&at, error) in others.iter().zip(self.errors_by_aliasing(columns, &other_rows)?) {
            errors[at] = error;
        }
        Ok(errors)
    }

    /// Without such a row, the last column that rests on it is aliased and counts for nothing.
    /// The coefficients get there along `K'z`, where `z = K x` is the whitened row.
    fn errors_by_aliasing(&self, columns: &[Column], rows: &[usize]) -> Result<Vec<f64>> {
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let picked: Vec<Column> = columns.iter().map(|column| column.picking(rows)).collect();
        let fit = self.in_order()?;
        let (slopes, root) = (fit.coefficients(), fit.inverse_root());
        let mut whitened = vec![0.0; slopes.len() * rows.len()];
        fit.whitened_rows(
            &picked,
            Role::Observed,
            None,
            whitened.chunks_mut(rows.len()).collect(),
        )?;
        let error = |row: usize| {
            let z = |column: usize| whitened[column * rows.len() + row];
            let squares: f64 = (0..slopes.len()).map(|column| z(column).powi(2)).sum();
            // A part under 1e-7 of the row's norm is the rounding of its whitening.
            let last = (0..slopes.len()).rfind(|&column| z(column).powi(2) > 1e-14 * squares);
            last.map_or(f64::NAN, |last| slopes[last] / (z(last) * root[[last, last]]) * squares)
        };
        Ok((0..rows.len()).map(error).collect())
    }

    /// NaN for a row that is not alone in a level.
    fn errors_in_lone_levels(&self, columns: &[Column], rows: &[usize]) -> Result<Vec<f64>> {
        let layout = &*self.moments.layout;
        let picked: Vec<Column> = columns.iter().map(|column| column.picking(rows)).collect();
        let (weights, residual) = (level_weights(&self.moments), self.residual_of_full_columns());
        let mut errors = Vec::with_capacity(rows.len());
        let origins = &self.moments.origins;
        let terms = self.model().terms.iter();
        let in_model: Vec<_> = terms.map(|term| layout.group_of(term)).collect::<Result<_>>()?;
        layout.visit_blocks(&layout.plan, origins, &picked, 0..rows.len(), |reader, block| {
            for row in 0..reader.rows.len() {
                let weight = layout.design.weight.map_or(1.0, |node| reader.value(node)[row]);
                // The level's weight was summed from the square of a root, which rounds.
                let is_lone =
                    |factor: usize, level: usize| weights[factor][level] < weight * (1.0 + 1e-12);
                // The row's own residual is zero, so its error is what the averaging changes.
                let mut error = None;
                for (index, group) in layout
                    .groups
                    .iter()
                    .enumerate()
                    .filter(|(index, _)| in_model.contains(&Some(*index)))
                {
                    let own = [(block.cells(index)[row] as usize, 1.0)];
                    let others = stand_ins(group, own[0].0, &weights, is_lone);
                    for (position, &value) in
                        group.values.iter().enumerate().filter(|_| others != own)
                    {
                        let change = average(&residual, group, &others, position)
                            - average(&residual, group, &own, position);
                        *error.get_or_insert(0.0) += change.hi * block.hi(value)[row];
                    }
                }
                errors.push(error.unwrap_or(f64::NAN) / self.response_scale());
            }
        })?;
        Ok(errors)
    }

    fn residual_of_full_columns(&self) -> Vec<Double> {
        let decomposition = &self.decomposition;
        decomposition.basis.expand(&decomposition.residual, self.moments.layout.columns)
    }
}

/// For each factor, the weight of each level.
fn level_weights(moments: &Moments) -> Vec<Vec<f64>> {
    let factors = moments.layout.design.factors.iter().enumerate();
    factors.map(|(at, own)| moments.cell_weights(&[at]).unwrap_or(vec![0.0; own.levels])).collect()
}

/// The cells that stand in for one whose levels may be unseen, and the share of each.
fn stand_ins(
    group: &Group,
    cell: usize,
    weights: &[Vec<f64>],
    is_unseen: impl Fn(usize, usize) -> bool,
) -> Vec<(usize, f64)> {
    let (mut cells, mut stride) = (vec![(cell, 1.0)], 1);
    for &factor in &group.factors {
        let (weights, own) = (&weights[factor], cell / stride % weights[factor].len());
        if is_unseen(factor, own) {
            let others = || weights.iter().enumerate().filter(move |&(level, _)| level != own);
            let total: f64 = others().map(|(_, weight)| weight).sum();
            let spread = |&(cell, share): &(usize, f64)| {
                let first = cell - own * stride;
                others()
                    .map(move |(level, weight)| (first + level * stride, share * weight / total))
            };
            cells = cells.iter().flat_map(spread).collect();
        }
        stride *= weights.len();
    }
    cells
}

/// The mean multiplier of one of a group's values over some cells.
fn average(
    multipliers: &[Double],
    group: &Group,
    cells: &[(usize, f64)],
    position: usize,
) -> Double {
    let at = |cell: usize| multipliers[group.first_column + cell * group.values.len() + position];
    // Measured from one of them, since the shares add up to one only to within rounding.
    let origin = cells.first().map_or(Double::ZERO, |&(cell, _)| at(cell));
    cells.iter().fold(origin, |sum, &(cell, share)| sum + (at(cell) - origin) * share.into())
}
