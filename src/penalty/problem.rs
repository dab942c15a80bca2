//! What the solvers see: columns and a response that are centred and have a mean square of one.

use std::borrow::Cow;

use super::Shrinkage;
use crate::error::Result;
use crate::gram::{Gram, Scales, recip_or_zero};
use crate::numeric::real::subtract_multiple;
use crate::numeric::simd::vectorized;
use crate::numeric::vector::dot;

/// Some columns, each with a value.
#[derive(Clone, Debug, Default)]
pub(super) struct Nonzeros {
    pub columns: Vec<usize>,
    pub values: Vec<f64>,
}

impl Nonzeros {
    /// The entries that are not zero.
    pub fn of(dense: &[f64]) -> Self {
        let (columns, values) = dense.iter().enumerate().filter(|(_, x)| **x != 0.0).unzip();
        Self { columns, values }
    }

    /// The values of so many columns, zeros included.
    pub fn dense(&self, width: usize) -> Vec<f64> {
        let mut dense = vec![0.0; width];
        self.columns.iter().zip(&self.values).for_each(|(&j, &value)| dense[j] = value);
        dense
    }

    /// With a share of the change since an earlier state added again, but with no change of sign.
    pub fn continued(&self, earlier: &Self, share: f64, width: usize) -> Self {
        let further = |(now, before): (f64, f64)| match now + share * (now - before) {
            next if next * now > 0.0 => next,
            _ => 0.0,
        };
        let pairs = self.dense(width).into_iter().zip(earlier.dense(width));
        Self::of(&pairs.map(further).collect::<Vec<_>>())
    }
}

/// Access to H, the mean cross-products of the standardised columns. The response is the last.
pub(super) trait Problem {
    /// Whether a column's gradient costs so much that unlikely columns should wait.
    const SCREENS: bool;

    fn scales(&self) -> &Scales;

    /// `H[column, among]` for each of the columns.
    fn products(&self, columns: &[usize], among: &[usize]) -> Vec<Vec<f64>>;

    /// `H[among, columns]` times the values.
    fn times(&self, columns: &[usize], values: &[f64], among: &[usize]) -> Vec<f64>;

    /// What multiplies by `H[columns, columns]`, many times over.
    fn among(&self, columns: &[usize]) -> impl Fn(&[f64]) -> Vec<f64> {
        move |values| self.times(columns, values, columns)
    }

    /// The most columns whose Cholesky factor is worth keeping.
    fn most_factored(&self) -> usize;

    /// Every column's slope under each ridge penalty.
    fn ridge(&self, objective: &Objective, penalties: &[f64]) -> Result<Vec<Vec<f64>>>;
}

/// In standardised terms the fit minimises `b'Hb / 2 − c'b + l1 Σ uⱼ|bⱼ| + l2 Σ uⱼ²bⱼ² / 2`.
pub(super) struct Objective {
    /// c: each column's product with the response.
    pub with_response: Vec<f64>,
    /// u: the penalty's own unit for each column, over the column's norm.
    pub units: Vec<f64>,
    /// What turns each standardised slope into one in the data's units.
    pub to_data_units: Vec<f64>,
    /// `l1` and `l2` at a penalty of one.
    pub l1: f64,
    pub l2: f64,
}

impl Objective {
    pub fn new(problem: &impl Problem, shrinkage: Shrinkage) -> Self {
        let scales = problem.scales();
        let all: Vec<usize> = (0..scales.width()).collect();
        let response = Some(scales.norm(all.len())).filter(|&norm| norm > 0.0).unwrap_or(1.0);
        let unit = |&j: &usize| match (shrinkage.standardize, scales.spreads[j], scales.norm(j)) {
            // A constant has no standard deviation, so its own size serves.
            (_, _, 0.0) | (true, 0.0, _) => 1.0,
            (true, spread, norm) => spread / norm,
            (false, _, norm) => norm.recip(),
        };
        Self {
            with_response: problem.products(&[all.len()], &all).remove(0),
            units: all.iter().map(unit).collect(),
            to_data_units: all.iter().map(|&j| response * recip_or_zero(scales.norm(j))).collect(),
            l1: shrinkage.l1_ratio / response,
            l2: 1.0 - shrinkage.l1_ratio,
        }
    }

    /// The least penalty at which every slope is zero.
    pub fn largest_penalty(&self) -> f64 {
        let pulls = self.with_response.iter().zip(&self.units).map(|(c, unit)| c.abs() / unit);
        pulls.fold(0.0, f64::max) / self.l1
    }
}

/// The gradient that rounding alone could leave, in a sum of products with these slopes. The
/// products are at most one, and each may be off by about a hundred roundings.
pub(super) fn rounding_of_gradient(slopes: &[f64]) -> f64 {
    2e-14 * (1.0 + slopes.iter().map(|b| b.abs()).sum::<f64>())
}

/// A [`Gram`]'s correlations; or without an intercept, the like about zero.
pub(super) struct Standardized<'a> {
    scales: &'a Scales,
    products: Cow<'a, [f64]>,
}

impl<'a> Standardized<'a> {
    pub fn new(gram: &'a Gram) -> Self {
        let scales = &gram.scales;
        let mut products = Cow::from(gram.correlations().to_slice().expect("it is stored by rows"));
        if !scales.intercept {
            let share = |j: usize| {
                let inverse = recip_or_zero(scales.norm(j));
                (scales.spreads[j] * inverse, scales.means[j].hi * inverse)
            };
            let shares: Vec<(f64, f64)> = (0..=scales.width()).map(share).collect();
            for (row, own) in products.to_mut().chunks_mut(shares.len()).zip(&shares) {
                for (r, other) in row.iter_mut().zip(&shares) {
                    *r = *r * (own.0 * other.0) + own.1 * other.1;
                }
            }
        }
        Self { scales, products }
    }

    #[inline(always)]
    pub fn row(&self, column: usize) -> &[f64] {
        let size = self.scales.width() + 1;
        &self.products[column * size..][..size]
    }
}

impl Problem for Standardized<'_> {
    const SCREENS: bool = false;

    fn scales(&self) -> &Scales {
        self.scales
    }

    fn products(&self, columns: &[usize], among: &[usize]) -> Vec<Vec<f64>> {
        let pick = |row: &[f64]| among.iter().map(|&j| row[j]).collect();
        columns.iter().map(|&column| pick(self.row(column))).collect()
    }

    /// H is symmetric, so it reads whichever set of rows is the smaller.
    fn times(&self, columns: &[usize], values: &[f64], among: &[usize]) -> Vec<f64> {
        let mut dense = vec![0.0; self.scales.width()];
        let mut out = vec![0.0; among.len()];
        vectorized! {
            if among.len() < columns.len() {
                columns.iter().zip(values).for_each(|(&j, &value)| dense[j] = value);
                for (out, &j) in out.iter_mut().zip(among) {
                    *out = dot(self.row(j), &dense);
                }
            } else {
                for (&j, &value) in columns.iter().zip(values) {
                    subtract_multiple(&mut dense, -value, self.row(j));
                }
                out.iter_mut().zip(among).for_each(|(out, &j)| *out = dense[j]);
            }
        }
        out
    }

    fn most_factored(&self) -> usize {
        usize::MAX
    }

    fn ridge(&self, objective: &Objective, penalties: &[f64]) -> Result<Vec<Vec<f64>>> {
        super::ridge::from_products(self, objective, penalties)
    }
}
