//! A model that terms leave and join one at a time, by updating one triangular root.

use std::ops::Range;

use super::root::Root;
use super::spans_of;
use crate::error::{Result, require};
use crate::fit::Fit;
use crate::numeric::parallel;
use crate::numeric::simd::vectorized;

/// Some of a fit's terms. Each keeps the coding that it has in that fit.
#[derive(Clone)]
pub struct Selection {
    /// All the terms, the chosen ones first, in the order of the root's columns.
    order: Vec<usize>,
    chosen: usize,
    widths: Vec<usize>,
    root: Root,
    intercept: bool,
}

impl Selection {
    /// Starts from some of the terms.
    pub fn new(fit: &Fit, chosen: &[usize]) -> Result<Self> {
        let widths: Vec<usize> = spans_of(fit).iter().map(Range::len).collect();
        let (order, intercept) = ((0..widths.len()).collect(), fit.model().intercept);
        let mut selection = Self { order, chosen: 0, widths, root: Root::new(fit)?, intercept };
        let terms = || 0..selection.widths.len();
        require(chosen.iter().all(|term| terms().contains(term)), "there is no such term")?;
        let (mut order, others): (Vec<_>, Vec<_>) = terms().partition(|term| chosen.contains(term));
        selection.chosen = order.len();
        order.extend(others);
        selection.rearrange(order);
        Ok(selection)
    }

    /// The model's rank and residual sum of squares.
    pub fn rank_and_rss(&self) -> (usize, f64) {
        self.with(self.chosen, &[], &mut Root::default())
    }

    /// The same if each of these terms, alone, were to leave or join.
    pub fn after_each_move(&self, terms: &[usize]) -> Result<Vec<(usize, f64)>> {
        let cost = (self.root.size as f64).powi(3) / 8.0;
        parallel::map(terms.iter(), cost, Root::default, |scratch, &term| {
            Ok(match self.place_of(term)? {
                place if place < self.chosen => {
                    self.with(place, &self.order[place + 1..self.chosen], scratch)
                }
                _ => self.with(self.chosen, &[term], scratch),
            })
        })
    }

    /// Makes a term leave, or join.
    pub fn make_move(&mut self, term: usize) -> Result<()> {
        let (place, mut order) = (self.place_of(term)?, self.order.clone());
        let is_leaving = place < self.chosen;
        order.remove(place);
        order.insert(self.chosen - usize::from(is_leaving), term);
        self.chosen = if is_leaving { self.chosen - 1 } else { self.chosen + 1 };
        self.rearrange(order);
        Ok(())
    }

    fn place_of(&self, term: usize) -> Result<usize> {
        require(term < self.order.len(), "there is no such term")?;
        Ok(self.order.iter().take_while(|&&other| other != term).count())
    }

    /// The root's columns for some terms, and then the response's.
    fn columns_of(&self, terms: &[usize]) -> Vec<usize> {
        let (mut starts, mut end) = (vec![0; self.order.len()], 0);
        for &term in &self.order {
            starts[term] = end;
            end += self.widths[term];
        }
        terms
            .iter()
            .flat_map(|&term| starts[term]..starts[term] + self.widths[term])
            .chain([end])
            .collect()
    }

    fn rearrange(&mut self, order: Vec<usize>) {
        let (columns, mut root) = (self.columns_of(&order), Root::default());
        vectorized! { root.take(&self.root, 0, &columns) }
        (self.order, self.root) = (order, root);
    }

    /// The rank and residual sum of squares of so many leading terms and some others.
    fn with(&self, leading: usize, others: &[usize], scratch: &mut Root) -> (usize, f64) {
        let first = self.order[..leading].iter().map(|&term| self.widths[term]).sum();
        let columns = self.columns_of(others);
        vectorized! { scratch.take(&self.root, first, &columns) }
        let rank =
            usize::from(self.intercept) + self.root.rank(first) + scratch.rank(columns.len() - 1);
        (rank, self.root.in_data_units(scratch.explained(columns.len() - 1)))
    }
}
