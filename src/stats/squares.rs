//! The sums of squares of terms.

use std::ops::Range;

use faer::Mat;

use crate::design::Model;
use crate::error::{Result, require};
use crate::fit::Fit;
use crate::numeric::double::Double;
use crate::solve::{Decomposition, Relation};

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
    pub fn sequential_squares(&self) -> Result<Vec<TermSquares>> {
        self.squares_from(&self.decomposition, 0)
    }

    /// The same in one of the fit's solutions, from the `first` term on.
    fn squares_from(&self, whole: &Decomposition, first: usize) -> Result<Vec<TermSquares>> {
        let (terms, scale) = (&whole.basis.terms, self.response_scale());
        let of_term = |columns: &Range<usize>| TermSquares {
            df: whole.pivots[columns.clone()].iter().filter(|&&pivot| pivot > 0.0).count(),
            sum_sq: whole.sequential[columns.clone()].iter().sum::<f64>() / scale / scale,
        };
        let mut squares: Vec<_> = terms[first..].iter().map(of_term).collect();
        let Some(wide) = whole.last_local_term().filter(|&term| term >= first) else {
            return Ok(squares);
        };
        // That term was eliminated out of turn, so the model is solved again as far as it.
        let rss = |own: &Decomposition| Double { hi: own.rss, lo: own.rss_lo };
        let before = self.before(whole, wide)?;
        let after =
            if wide + 1 < terms.len() { rss(&self.before(whole, wide + 1)?) } else { rss(whole) };
        squares[wide - first].sum_sq = (rss(&before) - after).hi.max(0.0) / scale / scale;
        squares.splice(..wide - first, self.squares_from(&before, first)?);
        Ok(squares)
    }

    /// The solution without the terms from this one on.
    pub(super) fn before(&self, whole: &Decomposition, term: usize) -> Result<Decomposition> {
        Decomposition::of_basis(&self.moments, &Model::default(), whole.basis.before(term))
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
        let last = self.with_term_last(term, left_out)?.decomposition;
        Ok(self.squares_from(&last, last.basis.terms.len() - 1)?[0])
    }

    /// Whether any of some columns takes part in an aliasing relation.
    pub(super) fn is_entangled(&self, columns: &Range<usize>) -> bool {
        self.decomposition.relations.iter().any(|Relation { column, multiples }| {
            let first = multiples.partition_point(|&(other, _)| other < columns.start);
            columns.contains(column) || multiples.get(first).is_some_and(|x| x.0 < columns.end)
        })
    }

    /// `R`, where `R'R` is some columns' block of the inverse cross-products, in the working scale.
    /// `None` where solving the model again is needed for the digits, or is no slower.
    pub(super) fn block_root(&self, columns: &Range<usize>) -> Option<Mat<f64>> {
        let (decomposition, width) = (&self.decomposition, self.decomposition.basis.width());
        let order = decomposition.root.order();
        let shared = order.locals().len()..width;
        let place = shared.clone().find(|&place| order.column(place) == columns.start)?;
        let is_shared = place + columns.len() <= width
            && order.column(place + columns.len() - 1) == columns.end - 1;
        if !is_shared || self.is_entangled(columns) || 3 * columns.len() > shared.len() {
            return None;
        }
        let rows: Vec<_> = decomposition.user_root.rows().skip(place).map(|(_, row)| row).collect();
        let entry = |i: usize, j: usize| rows[i].get(place + j).copied().unwrap_or(0.0);
        let root = Mat::from_fn(rows.len(), columns.len(), entry).qr().thin_R().to_owned();
        // A rounded root keeps its digits, unless the block's own coefficients are collinear. A
        // condition of 1e3 costs at most six, even squared.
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
