//! The normal equations of the effects, with the largest effect eliminated.
//!
//! With `G` the cross-products of the largest effect's columns, `K` those of the other effects'
//! and `C` those between, the others' coefficients solve the *reduced* system `K - C' G⁻¹ C`.

use std::cmp::Reverse;
use std::ops::Range;

use super::blocks::Blocks;
use super::overlap::overlap;
use crate::design::{Effect, Overlap};
use crate::error::Result;
use crate::moments::LevelSums;
use crate::numeric::parallel;
use crate::numeric::quad::Quad;
use crate::numeric::simd::vectorized;
use crate::numeric::sparse::{Entries, Sparse};

/// The most coefficients, from the last, whose columns are worth working out in full.
const MOST_FOLDED: usize = 32;
/// How many of the largest effect's columns are worked on at a time.
const TILE: usize = 64;

/// One of the effects that are left.
pub(super) struct Link {
    pub effect: usize,
    /// Its coefficients, among those of the reduced system.
    pub span: Range<usize>,
    /// Its part of `C`, with a row for each orthogonal column of the largest effect.
    pub pairs: Sparse,
}

pub(super) struct System {
    pub largest: usize,
    pub blocks: Blocks,
    /// From the larger effects to the smaller.
    pub links: Vec<Link>,
    /// How many of them are not folded in.
    open: usize,
    /// For the coefficients of the others, their columns of `-C' G⁻¹ C`.
    pub folded: Vec<Vec<f64>>,
    /// `K` above its diagonal.
    pub upper: Sparse,
    /// The diagonal of `K`.
    pub squares: Vec<f64>,
    /// Coefficients that can be zero, since their columns are empty or repeat a constant.
    pub is_spare: Vec<bool>,
    /// Whether the other coefficients are known to be independent.
    pub is_rank_known: bool,
}

impl System {
    /// Takes the pairs out of the sums. Also gives each effect's overlap with a larger one.
    pub fn new(effects: &[Effect], sums: &mut LevelSums) -> Result<(Self, Vec<Option<Overlap>>)> {
        let mut order: Vec<usize> = (0..effects.len()).collect();
        order.sort_by_key(|&effect| Reverse(effects[effect].size()));
        let (largest, mut spans, mut size) = (order[0], vec![0..0; effects.len()], 0);
        for &effect in &order[1..] {
            spans[effect] = size..size + effects[effect].size();
            size = spans[effect].end;
        }
        let seen: Vec<usize> = (0..effects.len())
            .map(|index| sums.effects[index].counts(index).filter(|&count| count > 0).count())
            .collect();

        let lists = sums.pairs.iter().flat_map(|pairs| &pairs.lists);
        let cost = 4.0 * lists.map(|list| list.columns.len()).sum::<usize>() as f64;
        let place = |effect: usize| order.iter().position(|&other| other == effect);
        let mut sorted = parallel::map(
            std::mem::take(&mut sums.pairs).into_iter(),
            cost,
            || (),
            |(), pairs| {
                let (mut matrix, mut pair) = (Sparse::new(pairs.shape, pairs.lists), pairs.effects);
                if place(pair[0]) > place(pair[1]) {
                    (matrix, pair) = (matrix.transposed(), [pair[1], pair[0]]);
                }
                let has_levels = pair.iter().all(|&effect| effects[effect].has_level);
                let overlap = has_levels.then(|| overlap(effects, pair, &matrix, seen[pair[1]]));
                Ok((pair, matrix, overlap))
            },
        )?;
        sorted.sort_by_key(|(pair, ..)| pair.map(place));

        let blocks = Blocks::new(&effects[largest], largest, &sums.effects[largest], sums.error());
        let (mut links, mut upper) = (Vec::new(), Entries::default());
        let mut overlaps: Vec<Option<(Overlap, usize)>> = vec![None; effects.len()];
        for ([larger, effect], mut pairs, overlap) in sorted {
            if overlap.as_ref().map(|x| x.1) > overlaps[effect].as_ref().map(|x| x.1) {
                overlaps[effect] = overlap;
            }
            if larger == largest {
                blocks.orthogonalize_rows(&mut pairs);
                links.push(Link { effect, span: spans[effect].clone(), pairs });
                continue;
            }
            for (row, at) in spans[larger].clone().enumerate() {
                for (column, value) in pairs.entries(row) {
                    upper.push(at as u32, (spans[effect].start + column) as u32, value);
                }
            }
        }
        let mut squares = Vec::with_capacity(size);
        for link in &links {
            let (own, width) = (&sums.effects[link.effect], effects[link.effect].width());
            for (coefficient, at) in link.span.clone().enumerate() {
                let position = coefficient % width;
                squares.push(own.gram(coefficient, position));
                for later in position + 1..width {
                    upper.push(
                        at as u32,
                        (at - position + later) as u32,
                        own.gram(coefficient, later),
                    );
                }
            }
        }
        let overlaps: Vec<_> =
            overlaps.into_iter().map(|x| x.map(|(overlap, _)| overlap)).collect();
        let mut system = Self {
            largest,
            blocks,
            is_rank_known: links.len() < 2
                && (links.is_empty() || effects.iter().all(Effect::is_plain)),
            open: links.len(),
            folded: Vec::new(),
            links,
            upper: Sparse::new((size, size), vec![upper]),
            is_spare: squares.iter().map(|&squares| squares < f64::MIN_POSITIVE).collect(),
            squares,
        };
        system.mark_spare(effects, sums, &overlaps);
        Ok((system, overlaps))
    }

    /// Marks slopes that their level cannot tell apart, and the heaviest level of each connected set.
    fn mark_spare(&mut self, effects: &[Effect], sums: &LevelSums, overlaps: &[Option<Overlap>]) {
        for &Link { effect: index, ref span, .. } in &self.links {
            let (effect, is_spare) = (&effects[index], &mut self.is_spare[span.clone()]);
            if effect.width() > 1 {
                let blocks = Blocks::new(effect, index, &sums.effects[index], sums.error());
                is_spare
                    .iter_mut()
                    .zip(blocks.inverses)
                    .for_each(|(x, inverse)| *x = inverse == 0.0);
            }
            let Some(overlap) = &overlaps[index] else { continue };
            let mut heaviest = vec![(0.0, 0); overlap.own_sets.len().max(1)];
            for level in 0..effect.levels {
                let weight = self.squares[span.start + level * effect.width()];
                let best =
                    &mut heaviest[overlap.own_sets.get(level).map_or(0, |&set| set as usize)];
                if weight > best.0 {
                    *best = (weight, level);
                }
            }
            for &(_, level) in heaviest.iter().filter(|(weight, _)| *weight > 0.0) {
                is_spare[level * effect.width()] = true;
            }
        }
    }

    /// How many coefficients the reduced system has.
    pub fn size(&self) -> usize {
        self.squares.len()
    }

    /// The links that are not folded in.
    pub fn open_links(&self) -> &[Link] {
        &self.links[..self.open]
    }

    /// Roughly the nanoseconds that a product with the reduced system takes.
    pub fn product_cost(&self) -> f64 {
        self.cost_of(self.open_links())
    }

    fn cost_of(&self, links: &[Link]) -> f64 {
        let entries: usize =
            links.iter().map(|link| link.pairs.len() + 4 * link.pairs.height()).sum();
        (entries + self.upper.len() + (8 + self.folded.len()) * self.size()) as f64
    }

    /// Ranges of the largest effect's columns, each long enough to repay its own copy of the result.
    fn chunks(&self, cost: f64) -> impl ExactSizeIterator<Item = Range<usize>> + use<> {
        let height = self.blocks.inverses.len();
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
        for (sum, &inverse) in sums.iter_mut().zip(&self.blocks.inverses[first..]) {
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
        let add = |total: &mut Vec<Quad>, part: Vec<Quad>| {
            vectorized! { total.iter_mut().zip(part).for_each(|(sum, x)| *sum += x) }
        };
        let cost = self.cost_of(links);
        parallel::reduce(
            self.chunks(cost),
            (cost, size_of::<Quad>() * self.size()),
            || (),
            work,
            add,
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
        let first = self.links.get(open).map_or(size, |link| link.span.start);
        for start in (first + self.folded.len()..size).step_by(Quad::LANES) {
            let unit = |at| Quad::from_fn(|lane| f64::from(at == start + lane));
            let columns =
                self.through_largest(&self.links, &(0..size).map(unit).collect::<Vec<_>>(), None)?;
            let lanes = 0..Quad::LANES.min(size - start);
            self.folded.extend(lanes.map(|lane| columns.iter().map(|x| x[lane]).collect()));
        }
        self.open = open;
        Ok(())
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
            for (row, inverse) in self.blocks.inverses.iter().enumerate() {
                link.pairs.entries(row).for_each(|(at, x)| diagonal[at] -= x * inverse * x);
            }
        }
        (first..).zip(&self.folded).for_each(|(at, column)| diagonal[at] += column[at]);
        diagonal
    }
}
