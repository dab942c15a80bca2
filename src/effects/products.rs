//! Products with the reduced system, which is never formed for them.

use std::ops::Range;

use super::system::{Link, System};
use crate::error::Result;
use crate::numeric::parallel;
use crate::numeric::quad::Quad;
use crate::numeric::simd::vectorized;

/// The most coefficients, from the last, whose columns are worth working out in full.
const MOST_FOLDED: usize = 32;
/// How many of the largest effect's columns are worked on at a time.
const TILE: usize = 64;

impl System {
    /// Roughly the nanoseconds that a product with the reduced system takes.
    pub fn product_cost(&self) -> f64 {
        self.cost_of(self.open_links())
    }

    /// How many products it takes to form the reduced system. It has no more entries from `C`.
    pub fn products_of_pairs(&self) -> f64 {
        let length =
            |row| self.open_links().iter().map(|x| x.pairs.row(row).0.len()).sum::<usize>();
        (0..self.roots.inverses.len()).map(|row| length(row).pow(2)).sum::<usize>() as f64
    }

    fn cost_of(&self, links: &[Link]) -> f64 {
        let entries: usize =
            links.iter().map(|link| link.pairs.len() + 4 * link.pairs.height()).sum();
        (entries + self.upper.len() + (8 + self.folded.len()) * self.size()) as f64
    }

    /// Ranges of the largest effect's columns, each long enough to repay its own copy of the result.
    fn chunks(&self, cost: f64) -> impl ExactSizeIterator<Item = Range<usize>> + use<> {
        let height = self.roots.inverses.len();
        let share = parallel::WORK_PER_THREAD.max(32.0 * self.size() as f64) / cost;
        parallel::split(height, (height as f64 * share) as usize, 1)
    }

    /// Turns sums with the largest effect's orthogonal columns, from `first` on, into their
    /// coefficients, given the other effects'.
    #[inline(always)]
    fn solve_rows(&self, links: &[Link], coefficients: &[Quad], first: usize, sums: &mut [Quad]) {
        for link in links {
            link.pairs.subtract_products(first, &coefficients[link.span.clone()], sums);
        }
        for (sum, &inverse) in sums.iter_mut().zip(&self.roots.inverses[first..]) {
            *sum = *sum * inverse;
        }
    }

    /// `C' G⁻¹ (sums - C coefficients)`, with only these links of `C`.
    fn through_largest(
        &self,
        links: &[Link],
        coefficients: &[Quad],
        sums: Option<&[Quad]>,
    ) -> Result<Vec<Quad>> {
        let work = |(): &mut (), rows: Range<usize>| {
            let (mut out, mut tile) = (vec![Quad::ZERO; self.size()], [Quad::ZERO; TILE]);
            vectorized! {
                for first in rows.clone().step_by(TILE).filter(|_| !links.is_empty()) {
                    let tile = &mut tile[..TILE.min(rows.end - first)];
                    match sums {
                        Some(sums) => tile.copy_from_slice(&sums[first..][..tile.len()]),
                        None => tile.fill(Quad::ZERO),
                    }
                    self.solve_rows(links, coefficients, first, tile);
                    for link in links {
                        link.pairs.add_multiples(first, tile, &mut out[link.span.clone()]);
                    }
                }
            }
            Ok(out)
        };
        let cost = self.cost_of(links);
        parallel::reduce(
            self.chunks(cost),
            (cost, size_of::<Quad>() * self.size()),
            || (),
            work,
            add_to,
        )
    }

    /// Adds `K` times the coefficients.
    fn add_own(&self, coefficients: &[Quad], out: &mut [Quad]) {
        vectorized! {
            for (row, &own) in coefficients.iter().enumerate() {
                let mut sum = own * self.squares[row];
                for (column, value) in self.upper.entries(row) {
                    sum += coefficients[column] * value;
                    out[column] += own * value;
                }
                out[row] += sum;
            }
        }
    }

    /// The part of the other effects' sums that is explained by these coefficients of theirs, and
    /// by the largest effect, whose sums are given.
    pub fn explained(&self, coefficients: &[Quad], sums: &[Quad]) -> Result<Vec<Quad>> {
        let mut out = self.through_largest(&self.links, coefficients, Some(sums))?;
        self.add_own(coefficients, &mut out);
        Ok(out)
    }

    /// The reduced system times `coefficients`.
    pub fn product(&self, coefficients: &[Quad]) -> Result<Vec<Quad>> {
        let mut out = self.through_largest(self.open_links(), coefficients, None)?;
        self.add_own(coefficients, &mut out);
        let first = self.size() - self.folded.len();
        vectorized! {
            for (at, column) in (first..).zip(&self.folded) {
                out.iter_mut().zip(column).for_each(|(out, &x)| *out += coefficients[at] * x);
                out[at] += coefficients[..first].iter().zip(column).fold(Quad::ZERO, |sum, (&y, &x)| sum + y * x);
            }
        }
        Ok(out)
    }

    /// Works out the columns of the effects with few levels, once, so that products can pass them by.
    pub fn fold(&mut self) -> Result<()> {
        let size = self.size();
        let open = self.links.partition_point(|link| size - link.span.start > MOST_FOLDED);
        let Some(first) = self.links.get(open).map(|link| link.span.start) else { return Ok(()) };
        let (count, cost) = (size - first, 2.0 * self.cost_of(&self.links));
        let work = |(): &mut (), rows| Ok(self.fold_rows(open, rows));
        let bytes = size_of::<f64>() * count * size;
        let panels = parallel::reduce(self.chunks(cost), (cost, bytes), || (), work, add_to)?;
        let column = |at: usize| {
            let panel = &panels[at / Quad::LANES * size..][..size];
            panel.iter().map(|x| x[at % Quad::LANES]).collect()
        };
        (self.folded, self.open) = ((0..count).map(column).collect(), open);
        Ok(())
    }

    /// Some rows' part of the columns of the links from `open` on, four columns at a time.
    fn fold_rows(&self, open: usize, rows: Range<usize>) -> Vec<Quad> {
        let (size, first) = (self.size(), self.links[open].span.start);
        let mut panels = vec![Quad::ZERO; (size - first).div_ceil(Quad::LANES) * size];
        // So few columns are quicker to work on with their zeros written out.
        let count = panels.len() / size;
        let (mut dense, mut tile) = (vec![[Quad::ZERO; TILE]; count], [Quad::ZERO; TILE]);
        vectorized! {
            for start in rows.clone().step_by(TILE) {
                let tile = &mut tile[..TILE.min(rows.end - start)];
                dense.as_flattened_mut().fill(Quad::ZERO);
                for link in &self.links[open..] {
                    for row in start..start + tile.len() {
                        for (at, x) in link.pairs.entries(row) {
                            let at = link.span.start - first + at;
                            dense[at / Quad::LANES][row - start][at % Quad::LANES] += x;
                        }
                    }
                }
                for (own, out) in dense.iter().zip(panels.chunks_mut(size)) {
                    for ((share, &own), inverse) in tile.iter_mut().zip(own).zip(&self.roots.inverses[start..]) {
                        *share = own * -inverse;
                    }
                    for link in &self.links[..open] {
                        link.pairs.add_multiples(start, tile, &mut out[link.span.clone()]);
                    }
                    for (other, out) in dense.iter().zip(out[first..].chunks_mut(Quad::LANES)) {
                        let mut sums = [Quad::ZERO; Quad::LANES];
                        for (&share, other) in tile.iter().zip(other) {
                            (0..Quad::LANES).for_each(|lane| sums[lane] += share * other[lane]);
                        }
                        out.iter_mut().zip(sums).for_each(|(out, sum)| *out += sum);
                    }
                }
            }
        }
        panels
    }

    /// Turns sums with the largest effect's orthogonal columns into those columns' coefficients.
    pub fn substitute(&self, coefficients: &[Quad], mut sums: &mut [Quad]) -> Result<()> {
        let cost = self.cost_of(&self.links);
        let tasks = self.chunks(cost).map(|rows| {
            (rows.start, sums.split_off_mut(..rows.len()).expect("each column has its sums"))
        });
        parallel::map(
            tasks,
            cost,
            || (),
            |(), (first, sums)| {
                vectorized! {
                    for (first, tile) in (first..).step_by(TILE).zip(sums.chunks_mut(TILE)) {
                        self.solve_rows(&self.links, coefficients, first, tile);
                    }
                }
                Ok(())
            },
        )?;
        Ok(())
    }

    /// The reduced system's diagonal, or a little more where a pair is listed twice. For the
    /// effects with few levels, `K`'s own is near enough until they are folded in.
    pub fn diagonal(&self) -> Vec<f64> {
        let (mut diagonal, first) = (self.squares.clone(), self.size() - self.folded.len());
        for link in self.links.iter().filter(|link| self.size() - link.span.start > MOST_FOLDED) {
            let diagonal = &mut diagonal[link.span.clone()];
            for (row, inverse) in self.roots.inverses.iter().enumerate() {
                link.pairs.entries(row).for_each(|(at, x)| diagonal[at] -= x * inverse * x);
            }
        }
        (first..).zip(&self.folded).for_each(|(at, column)| diagonal[at] += column[at]);
        diagonal
    }
}

#[expect(clippy::ptr_arg, reason = "it folds results of this type")]
fn add_to(total: &mut Vec<Quad>, part: Vec<Quad>) {
    vectorized! { total.iter_mut().zip(part).for_each(|(sum, x)| *sum += x) }
}
