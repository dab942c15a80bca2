//! The best model of each size, by branch and bound (Hofmann, Gatu and Kontoghiorghes, 2007).
//!
//! A node is a list of terms, after some that are fixed. Its triangular root gives the residual
//! sum of squares of every leading part of the list. Its children each drop one term and fix
//! those before it, and none can fit better than the whole list does.

mod root;
mod stepwise;

use std::ops::Range;

use root::Root;
pub use stepwise::Selection;

use crate::error::{Error, Result, require};
use crate::fit::Fit;
use crate::numeric::parallel::check_interrupt;
use crate::numeric::simd::vectorized;

/// Sorting a list costs as much as all its children, so it takes this many of them to repay it.
const WORTH_SORTING: usize = 5;
/// Nodes between reports of progress.
const NODES_PER_REPORT: u64 = 4096;

#[derive(Clone, Default)]
struct Branch {
    terms: Vec<usize>,
    root: Root,
}

struct Search<'a, P> {
    /// Each term's columns in the whole model.
    spans: Vec<Range<usize>>,
    /// See [`Root::diagonal_floor`].
    floor: Vec<f64>,
    margins: &'a [Vec<usize>],
    /// For each size from one, the least unexplained share so far, and its terms.
    best: Vec<(f64, Vec<usize>)>,
    fixed: Vec<usize>,
    /// Nodes whose memory can be used again.
    spare: Vec<Branch>,
    columns: Vec<usize>,
    scratch: [Vec<f64>; 4],
    visited: u64,
    /// The share of all subsets that are settled.
    done: f64,
    progress: P,
}

/// Each term's columns, not counting the intercept.
fn spans_of(fit: &Fit) -> Vec<Range<usize>> {
    let (design, mut end) = (&fit.moments.layout.design, 0);
    let span = |term| {
        let start = end;
        end += design.term_width(term);
        start..end
    };
    fit.model().terms.iter().map(span).collect()
}

impl Fit {
    /// For each number of terms from 1 to `most`, the terms of the model with the least residual
    /// sum of squares, in ascending order.
    ///
    /// `margins[term]` lists all the earlier terms that must be in any model that has it.
    /// `progress` is told now and then what share of the models is settled, and returns whether
    /// to go on.
    pub fn best_subsets(
        &self,
        margins: &[Vec<usize>],
        most: usize,
        progress: impl FnMut(f64) -> bool,
    ) -> Result<Vec<Vec<usize>>> {
        let terms = &self.model().terms;
        let are_earlier = |(term, margins): (usize, &Vec<usize>)| margins.iter().all(|&m| m < term);
        require(
            margins.len() == terms.len() && margins.iter().enumerate().all(are_earlier),
            "each term needs a list of earlier terms as its margins",
        )?;
        let root = Root::new(self)?;
        let mut search = Search {
            spans: spans_of(self),
            floor: root.diagonal_floor(),
            scratch: Default::default(),
            margins,
            best: vec![(f64::INFINITY, Vec::new()); most.min(terms.len())],
            fixed: Vec::new(),
            spare: Vec::new(),
            columns: Vec::new(),
            visited: 0,
            done: 0.0,
            progress,
        };
        search.visit(&mut Branch { terms: (0..terms.len()).collect(), root }, 1.0)?;
        search.best.iter_mut().for_each(|(_, terms)| terms.sort_unstable());
        Ok(search.best.into_iter().map(|(_, terms)| terms).collect())
    }
}

impl<P: FnMut(f64) -> bool> Search<'_, P> {
    /// `share` is the node's share of all subsets.
    fn visit(&mut self, node: &mut Branch, share: f64) -> Result<()> {
        self.visited += 1 + (node.root.size * node.root.size / 256) as u64;
        if self.visited >= NODES_PER_REPORT {
            self.visited = 0;
            check_interrupt()?;
            if !(self.progress)(self.done) {
                return Err(Error::Interrupted);
            }
        }
        self.record(node);
        let mut child = self.spare.pop().unwrap_or_default();
        let mut open = self.longest_open_size(node);
        if open >= WORTH_SORTING {
            self.sort(node, &mut child)?;
            self.record(node);
            open = self.longest_open_size(node);
        }
        let (fixed, done) = (self.fixed.len(), self.done);
        // Children that drop a late term are small and good, so they tighten the bounds soonest.
        for place in (0..open).rev() {
            let own_share = share * 0.5f64.powi(place as i32 + 1);
            self.done = done + own_share;
            self.drop_term(node, place, &mut child);
            self.fixed.extend(&node.terms[..place]);
            self.visit(&mut child, own_share)?;
            self.fixed.truncate(fixed);
        }
        self.spare.push(child);
        Ok(())
    }

    /// The most terms, short of all, with which some part of the list might yet be the best.
    ///
    /// Since H exceeds the diagonal D, dropping columns costs at least `Σ D b²`, and columns
    /// alone explain at most `Σ (x'y)² / D`.
    fn longest_open_size(&mut self, node: &Branch) -> usize {
        let (best, count) = (&self.best[self.fixed.len()..], node.terms.len());
        let with_all = node.root.explained(node.root.size - 1);
        let sizes = &best[..best.len().min(count.saturating_sub(1))];
        let open = sizes.iter().rposition(|(least, _)| with_all < *least).map_or(0, |at| at + 1);
        if open == 0 || self.floor[0] == 0.0 {
            return open;
        }
        let [slopes, products, losses, gains] = &mut self.scratch;
        vectorized! { node.root.slopes_and_products(slopes, products) }
        losses.clear();
        gains.clear();
        let mut columns = slopes.iter().zip(&*products);
        for &term in &node.terms {
            let own = self.floor[self.spans[term].clone()].iter().zip(&mut columns);
            let (loss, gain) = own
                .fold((0.0, 0.0), |(loss, gain), (d, (b, c))| (loss + d * b * b, gain + c * c / d));
            losses.push(loss);
            gains.push(gain);
        }
        for shares in [&mut *losses, &mut *gains] {
            shares.sort_unstable_by_key(|share| std::cmp::Reverse(share.to_bits()));
        }
        let with_none: f64 = (0..node.root.size).map(|column| node.root.explained(column)).sum();
        let is_open = |size: &usize| {
            let after_losses = with_all + losses[*size..].iter().sum::<f64>();
            // The subtraction can cancel, so it is eased by more than its rounding.
            after_losses.max(with_none * (1.0 - 1e-12) - gains[..*size].iter().sum::<f64>())
                < best[size - 1].0
        };
        (1..=open).rev().find(is_open).unwrap_or(0)
    }

    /// Notes each leading part of the list that is the best of its size so far.
    fn record(&mut self, node: &Branch) {
        let mut end = node.root.size - 1;
        let mut unexplained = node.root.explained(end);
        for (place, &term) in node.terms.iter().enumerate().rev() {
            if let Some((least, terms)) = self.best.get_mut(self.fixed.len() + place)
                && unexplained < *least
            {
                (*least, *terms) = (unexplained, [&self.fixed, &node.terms[..=place]].concat());
            }
            let start = end - self.spans[term].len();
            unexplained += (start..end).map(|column| node.root.explained(column)).sum::<f64>();
            end = start;
        }
    }

    /// Makes the child that lacks the term at a place, and those that need it.
    fn drop_term(&mut self, node: &Branch, place: usize, child: &mut Branch) {
        let first: usize = node.terms[..place].iter().map(|&term| self.spans[term].len()).sum();
        let (gone, mut start) = (node.terms[place], first);
        self.columns.clear();
        child.terms.clear();
        for &term in &node.terms[place..] {
            if term != gone && !self.margins[term].contains(&gone) {
                child.terms.push(term);
                self.columns.extend(start..start + self.spans[term].len());
            }
            start += self.spans[term].len();
        }
        self.columns.push(start);
        vectorized! { child.root.take(&node.root, first, &self.columns) }
    }

    /// Puts first the terms whose loss would cost most, since the large subtrees then lack those
    /// and are soon cut off. A margin costs at least what the terms that need it do.
    fn sort(&mut self, node: &mut Branch, scratch: &mut Branch) -> Result<()> {
        let (mut order, mut start) = (Vec::with_capacity(node.terms.len()), 0);
        for (place, &term) in node.terms.iter().enumerate() {
            if node.root.size > 100 {
                check_interrupt()?;
            }
            self.drop_term(node, place, scratch);
            let mut cost = scratch.root.explained(scratch.root.size - 1);
            for (other, other_cost, _) in &order {
                if self.margins[term].contains(other) {
                    cost = cost.min(*other_cost); // which rounding could otherwise undo
                }
            }
            order.push((term, cost, start..start + self.spans[term].len()));
            start += self.spans[term].len();
        }
        order.sort_by(|a, b| b.1.total_cmp(&a.1));
        self.columns.clear();
        self.columns
            .extend(order.iter().flat_map(|(_, _, columns)| columns.clone()).chain([start]));
        vectorized! { scratch.root.take(&node.root, 0, &self.columns) }
        std::mem::swap(&mut node.root, &mut scratch.root);
        node.terms = order.into_iter().map(|(term, ..)| term).collect();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use ndarray::s;

    use crate::gram::tests::chain;
    use crate::{Model, ols};

    #[test]
    fn it_agrees_with_trying_every_subset() {
        let mut data = chain(40, 11);
        let sum = &data.column(8) + &data.column(9);
        data.column_mut(2).assign(&sum);
        let fit = ols(data.slice(s![.., ..10]), data.column(10)).unwrap();
        let rss = |chosen: &[usize]| {
            let terms = chosen.iter().map(|&term| fit.model().terms[term].clone()).collect();
            fit.submodel(Model::new(true, terms)).unwrap().statistics().ss_resid
        };
        let mut margins = vec![Vec::new(); 10];
        margins[9] = vec![0, 3];
        let mut least = [f64::INFINITY; 10];
        for bits in (1..1024usize).filter(|bits| bits >> 9 == 0 || bits & 9 == 9) {
            let chosen: Vec<usize> = (0..10).filter(|term| bits >> term & 1 == 1).collect();
            least[chosen.len() - 1] = least[chosen.len() - 1].min(rss(&chosen));
        }
        let best = fit.best_subsets(&margins, 10, |_| true).unwrap();
        for (chosen, least) in best.iter().zip(least) {
            assert!((rss(chosen) / least - 1.0).abs() < 1e-12);
        }
    }
}
