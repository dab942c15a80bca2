//! The normal equations of the effects, with the largest effect eliminated.
//!
//! With `G` the cross-products of the largest effect's columns, `K` those of the other effects'
//! and `C` those between, the others' coefficients solve the *reduced* system `K - C' G⁻¹ C`.

use std::cmp::Reverse;
use std::ops::Range;

use super::level_roots::LevelRoots;
use super::overlap::overlap;
use crate::design::{Effect, Overlap};
use crate::error::Result;
use crate::moments::LevelSums;
use crate::numeric::parallel;
use crate::numeric::sparse::{Sparse, Triplets};

/// One of the effects that are left.
pub(super) struct Link {
    pub effect: usize,
    /// Its coefficients, among those of the reduced system.
    pub span: Range<usize>,
    /// Its part of `C`, with a row for each orthogonal column of the largest effect.
    pub pairs: Sparse,
}

pub(super) struct System {
    /// The effect that is eliminated, and its levels' own cross-products.
    pub largest: usize,
    pub roots: LevelRoots,
    /// From the larger effects to the smaller.
    pub links: Vec<Link>,
    /// How many of them are not *folded*. An effect with few levels is: its columns of the reduced
    /// system are worked out once, and kept.
    pub open: usize,
    /// For the coefficients of the folded effects, their columns of `-C' G⁻¹ C`.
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

        let roots =
            LevelRoots::new(&effects[largest], largest, &sums.effects[largest], sums.error());
        let (mut links, mut upper) = (Vec::new(), Triplets::default());
        let mut overlaps: Vec<Option<(Overlap, usize)>> = vec![None; effects.len()];
        for ([larger, effect], mut pairs, overlap) in sorted {
            if overlap.as_ref().map(|x| x.1) > overlaps[effect].as_ref().map(|x| x.1) {
                overlaps[effect] = overlap;
            }
            if larger == largest {
                roots.orthogonalize_rows(&mut pairs);
                links.push(Link { effect, span: spans[effect].clone(), pairs });
                continue;
            }
            for (row, at) in spans[larger].clone().enumerate() {
                for (column, value) in pairs.entries(row) {
                    upper.extend([(at as u32, (spans[effect].start + column) as u32, value)]);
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
                    let column = (at - position + later) as u32;
                    upper.extend([(at as u32, column, own.gram(coefficient, later))]);
                }
            }
        }
        let overlaps: Vec<_> =
            overlaps.into_iter().map(|x| x.map(|(overlap, _)| overlap)).collect();
        let mut system = Self {
            largest,
            roots,
            is_rank_known: links.len() < 2
                && (links.is_empty() || effects.iter().all(Effect::is_plain)),
            open: links.len(),
            folded: Vec::new(),
            links,
            upper: Sparse::new((size, size), vec![upper.into()]),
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
                let roots = LevelRoots::new(effect, index, &sums.effects[index], sums.error());
                is_spare
                    .iter_mut()
                    .zip(roots.inverses)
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

    /// Whether each level of the largest effect could be meeting each other level just once.
    pub fn may_be_balanced(&self) -> bool {
        self.links.iter().all(|link| link.pairs.len() == link.pairs.height() * link.span.len())
    }

    /// The links that are not folded in.
    pub fn open_links(&self) -> &[Link] {
        &self.links[..self.open]
    }
}
