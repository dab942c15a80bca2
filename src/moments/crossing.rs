//! The weight in each pair of two bundles' cells.
//!
//! These sums must be nearly exact, or a column that other indicators explain would seem to have
//! something left. Compensating each addition is slow. So a weight is cut into two parts, each on a
//! grid coarse enough that some thousands of them add with no rounding at all.

use super::bundles::Bundle;
use crate::design::{Block, Layout};
use crate::numeric::double::Double;
use crate::numeric::power_of_two_below;
use crate::numeric::simd::vectorized;

/// Rows whose parts add exactly. That many are held, so that a table is filled while in the cache.
const HELD: usize = 1 << 13;
/// The least weight that its two parts hold exactly, over the greatest.
const RANGE: f64 = 1.0 / (1u64 << 27) as f64;
/// A power of two, and at least the cells of any two bundles' table.
const MOST_CELLS: usize = 1 << 10;

/// The tables of some pairs of bundles.
pub(super) struct Crossings {
    tables: Vec<([usize; 2], Vec<Double>)>,
    /// The rows that are held: their weights, and their cells in each bundle.
    weights: Vec<Double>,
    cells: Vec<Vec<u16>>,
}

impl Crossings {
    pub fn new(bundles: &[Bundle], pairs: impl Iterator<Item = [usize; 2]>) -> Self {
        let table =
            |[a, b]: [usize; 2]| ([a, b], vec![Double::ZERO; bundles[a].cells * bundles[b].cells]);
        let tables: Vec<_> = pairs.map(table).collect();
        assert!(tables.iter().all(|(_, totals)| totals.len() <= MOST_CELLS));
        let cells = vec![Vec::new(); if tables.is_empty() { 0 } else { bundles.len() }];
        Self { tables, weights: Vec::new(), cells }
    }

    pub fn add(&mut self, bundles: &[Bundle], block: &Block) {
        if self.tables.is_empty() {
            return;
        }
        if self.weights.len() + block.padded > HELD {
            self.settle(bundles);
        }
        vectorized! {
            let exactly = |row: usize| block.entry::<Double>(0, row) * block.entry(0, row);
            match block.is_precise() {
                true => self.weights.extend((0..block.padded).map(exactly)),
                false => self.weights.extend(block.hi(0).iter().map(|root| Double::from(root * root))),
            }
            for (cells, bundle) in self.cells.iter_mut().zip(bundles).filter(|(_, own)| own.is_small) {
                cells.extend(bundle.codes(block).iter().map(|&cell| cell as u16));
            }
        }
    }

    /// Adds the rows that are held to the tables.
    fn settle(&mut self, bundles: &[Bundle]) {
        // The bounds keep both grids clear of underflow and overflow.
        let greatest = self.weights.iter().fold(1e-250, |most, weight| weight.hi.max(most));
        let greatest = 2.0 * power_of_two_below(greatest.min(1e250));
        // Adding this rounds a weight to the coarser grid.
        let (rounder, mut others) = (greatest * 0.75 * HELD as f64, Vec::new());
        let cut = |(row, &Double { hi, lo }): (usize, &Double)| {
            if lo == 0.0 && (hi == 0.0 || (greatest * RANGE..=greatest).contains(&hi)) {
                let coarse = (hi + rounder) - rounder;
                return [coarse, hi - coarse];
            }
            others.push(row);
            [0.0; 2]
        };
        let parts: Vec<[f64; 2]> = self.weights.iter().enumerate().map(cut).collect();
        let (mut sums, mut places) = ([[0.0; 2]; MOST_CELLS], vec![0; parts.len()]);
        vectorized! {
            for ([left, right], totals) in &mut self.tables {
                let (across, cells) = (bundles[*right].cells as u16, self.cells[*left].iter().zip(&self.cells[*right]));
                places.iter_mut().zip(cells).for_each(|(place, (i, j))| *place = i * across + j);
                for (&place, &[coarse, fine]) in places.iter().zip(&parts) {
                    let sums = &mut sums[usize::from(place) % MOST_CELLS];
                    *sums = [sums[0] + coarse, sums[1] + fine];
                }
                for (total, sums) in totals.iter_mut().zip(&mut sums) {
                    let [coarse, fine] = std::mem::take(sums);
                    *total += Double::sum(coarse, fine);
                }
                others.iter().for_each(|&row| totals[usize::from(places[row])] += self.weights[row]);
            }
        }
        self.weights.clear();
        self.cells.iter_mut().for_each(Vec::clear);
    }

    /// Adds the margins to the tables of the bundles' groups, and starts again.
    pub fn flush(&mut self, layout: &Layout, bundles: &[Bundle], sums: &mut [Double]) {
        if !self.weights.is_empty() {
            self.settle(bundles);
        }
        for ([left, right], totals) in &mut self.tables {
            bundles[*left].add_across(layout, &bundles[*right], totals, sums);
            totals.fill(Double::ZERO);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::design::{Contrast, Design, Factor, Layout, Node, Part};
    use crate::testing::{borrowed, whole_numbers};
    use crate::{Moments, Precision};

    #[test]
    fn bundled_factors_have_the_exact_weight_in_each_pair_of_levels() {
        let (rows, levels) = (20_000, [2, 5, 40, 3, 7, 4]);
        let mut design = Design::plain(0, true).weighted();
        for (index, levels) in levels.into_iter().enumerate() {
            let (node, contrast) = (design.push(Node::Input), Contrast::Treatment(0));
            design.factors.push(Factor { node, levels, contrast, keeps_levels: false });
            design.model.terms.push(vec![Part::Contrasts(index)]);
        }
        let codes = [0, 1, 2, 3, 4, 5].map(|at| -> Vec<f64> {
            whole_numbers(rows, at as u64).iter().map(|x| x.rem_euclid(levels[at] as f64)).collect()
        });
        // One level's weights are far too small for the grids. All have exact roots and sums.
        let root = |(x, &code): (f64, &f64)| x * if code == 0.0 { 2f64.powi(-60) } else { 1.0 };
        let weights: Vec<f64> = whole_numbers(rows, 9)
            .into_iter()
            .zip(&codes[0])
            .map(|row| root(row).powi(2))
            .collect();
        let columns: Vec<&[f64]> =
            [&weights, &weights].into_iter().chain(&codes).map(Vec::as_slice).collect();
        let layout = Layout::new(design).unwrap();
        for precision in [Precision::Fast, Precision::Precise] {
            let moments = Moments::new(&layout, &borrowed(&columns), precision).unwrap();
            for other in 1..levels.len() {
                let mut expected = vec![0.0; 2 * levels[other]];
                for row in 0..rows {
                    expected[(codes[0][row] + 2.0 * codes[other][row]) as usize] += weights[row];
                }
                assert_eq!(moments.cell_weights(&[0, other]).unwrap(), expected);
            }
        }
    }
}
