//! The sums of squares of terms.

use std::ops::Range;

use faer::Mat;

use crate::design::Model;
use crate::error::{Result, require};
use crate::fit::Fit;

/// What one term explains.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TermSquares {
    /// How many of its columns are not aliased.
    pub df: usize,
    /// Its sum of squares.
    pub sum_sq: f64,
}

impl Fit {
    /// What each term adds to the terms before it: the type I sums of squares.
    pub fn sequential_squares(&self) -> Vec<TermSquares> {
        let (decomposition, scale) = (&self.decomposition, self.response_scale());
        let of_term = |columns: &Range<usize>| TermSquares {
            df: decomposition.pivots[columns.clone()].iter().filter(|&&pivot| pivot > 0.0).count(),
            sum_sq: decomposition.sequential[columns.clone()].iter().sum::<f64>() / scale / scale,
        };
        decomposition.basis.terms.iter().map(of_term).collect()
    }

    /// What a term adds to all the others, but for those that are `left_out`.
    pub fn extra_squares(&self, term: usize, left_out: &[usize]) -> Result<TermSquares> {
        let decomposition = &self.decomposition;
        require(term < decomposition.basis.terms.len(), "there is no such term")?;
        let columns = &decomposition.basis.terms[term];
        if columns.len() == 1 && left_out.is_empty() && decomposition.relations.is_empty() {
            let j = columns.start;
            let unit_se = decomposition.variances[j].sqrt() * decomposition.basis.columns[j].scale;
            return Ok(TermSquares {
                df: 1,
                sum_sq: (decomposition.coefficients[j] / unit_se).powi(2),
            });
        }
        if let Some(root) = self.block_root(columns).filter(|_| left_out.is_empty()) {
            let scale = |j: usize| decomposition.basis.columns[j].scale;
            let mut effects = Mat::from_fn(columns.len(), 1, |j, _| {
                decomposition.coefficients[columns.start + j] / scale(columns.start + j)
            });
            root.transpose().solve_lower_triangular_in_place(&mut effects);
            return Ok(TermSquares { df: columns.len(), sum_sq: effects.squared_norm_l2() });
        }
        let squares = self.with_term_last(term, left_out)?.sequential_squares();
        Ok(squares[squares.len() - 1])
    }

    /// `R`, where `R'R` is some columns' block of the inverse cross-products, in the working scale.
    /// `None` where solving the model again is needed for the digits, or is no slower.
    pub(super) fn block_root(&self, columns: &Range<usize>) -> Option<Mat<f64>> {
        let (decomposition, width) = (&self.decomposition, self.decomposition.basis.width());
        if !decomposition.relations.is_empty() || 3 * columns.len() > width {
            return None;
        }
        let rows: Vec<&[f64]> = decomposition.user_root.rows().skip(columns.start).collect();
        let entry = |i: usize, j: usize| rows[i].get(columns.start + j).copied().unwrap_or(0.0);
        let root = Mat::from_fn(rows.len(), columns.len(), entry).qr().thin_R().to_owned();
        // A rounded root keeps its digits, unless the block's own coefficients are collinear.
        let condition = || {
            let mut inverse = Mat::from_fn(root.nrows(), root.ncols(), |i, j| {
                if i == j { root.col(j).norm_l2() } else { 0.0 }
            });
            root.transpose().solve_lower_triangular_in_place(&mut inverse);
            inverse.norm_l2()
        };
        (!decomposition.is_double || condition() < 1e3).then_some(root)
    }

    pub(super) fn with_term_last(&self, term: usize, left_out: &[usize]) -> Result<Fit> {
        let Model { intercept, terms, .. } = self.model();
        let others = (0..terms.len()).filter(|index| *index != term && !left_out.contains(index));
        let terms = others.chain([term]).map(|index| terms[index].clone()).collect();
        self.submodel(Model::new(*intercept, terms))
    }
}
