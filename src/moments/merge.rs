//! Merging moments that differ in their shifts, scales and levels.

use super::{LevelSums, Moments, Precision};
use crate::design::{Group, Layout, Origin};
use crate::error::{Result, require};
use crate::numeric::double::Double;
use crate::numeric::simd::vectorized;
use crate::numeric::triangle;

impl Moments {
    /// Adds the moments of other rows. If the two have different levels, first bring both to the
    /// union with [`Self::with_levels`].
    pub fn merge(&mut self, other: Self) -> Result<()> {
        let (mine, theirs) = (&self.layout, &other.layout);
        require(
            mine.value_nodes == theirs.value_nodes
                && mine.groups == theirs.groups
                && mine.design.factors == theirs.design.factors
                && mine.design.effects.len() == theirs.design.effects.len()
                && self.by_level.is_some() == other.by_level.is_some()
                && self.survey.inputs.len() == other.survey.inputs.len(),
            "moments of different designs cannot merge",
        )?;
        self.add(other);
        self.by_level.iter_mut().for_each(LevelSums::compact);
        if self.precision == Precision::Fast || self.layout.design.weight.is_some() {
            self.centre();
        }
        Ok(())
    }

    pub(super) fn add(&mut self, mut other: Self) {
        self.unpin();
        other.unpin();
        if self.n() == 0 {
            std::mem::swap(self, &mut other);
        }
        if other.n() > 0 {
            // Moving heavy rows to the shift of light ones could round away all their spread.
            let is_lighter =
                self.layout.design.weight.is_some() && self.total_weight() < other.total_weight();
            let common = |value: usize| Origin {
                shift: if is_lighter { &other } else { &*self }.origins[value].shift,
                // A column of zeros has no units of its own.
                scale: match (self.is_zero(value), other.is_zero(value)) {
                    (true, false) => other.origins[value].scale,
                    (false, true) => self.origins[value].scale,
                    _ => self.origins[value].scale.min(other.origins[value].scale),
                },
            };
            let origins: Vec<Origin> = (0..self.origins.len()).map(common).collect();
            self.move_to(&origins);
            other.move_to(&origins);
            vectorized! {
                self.sums.iter_mut().zip(&other.sums).for_each(|(sum, &other)| *sum += other);
            }
            self.magnitudes
                .iter_mut()
                .zip(&other.magnitudes)
                .for_each(|(sum, other)| *sum += other);
            if other.precision == Precision::Fast {
                self.precision = Precision::Fast;
            }
        }
        if let (Some(sums), Some(other)) = (&mut self.by_level, other.by_level) {
            sums.add(other);
        }
        for (seen, other) in self.seen.iter_mut().flatten().zip(other.seen.iter().flatten()) {
            *seen |= other;
        }
        self.weights.zeros += other.weights.zeros;
        self.weights.least = self.weights.least.min(other.weights.least);
        self.weights.sum_of_logs += other.weights.sum_of_logs;
        self.survey.merge(&other.survey);
    }

    fn is_zero(&self, value: usize) -> bool {
        self.origins[value].shift == 0.0 && self.product(value, value).hi == 0.0
    }

    /// Moves each shift to the mean, so that rounding the sums to `f64` loses the least.
    pub(crate) fn centre(&mut self) {
        if self.n() > 0 {
            let mut origins = self.origins.clone();
            for (value, origin) in origins.iter_mut().enumerate().skip(1) {
                origin.shift += self.product(value, 0).hi / self.total_weight() / origin.scale;
            }
            self.move_to(&origins);
        }
    }

    /// Rewrites the sums as though they had been made about `origins`.
    pub(crate) fn move_to(&mut self, origins: &[Origin]) {
        let pairs = || self.origins.iter().zip(origins);
        let ratios: Vec<f64> = pairs().map(|(old, new)| new.scale / old.scale).collect();
        // A new value is the old one, rescaled, plus its step times the ones.
        let step =
            |(old, new): (&Origin, &Origin)| Double::sum(old.shift, -new.shift).scaled(new.scale);
        let steps: Vec<Double> = pairs().map(step).collect();
        if ratios.iter().any(|&ratio| ratio != 1.0) {
            self.rescale(&ratios);
        }
        if steps.iter().any(|step| step.hi != 0.0) {
            self.reshift(&steps);
        }
        if let Some(sums) = self.by_level.as_mut().filter(|_| self.origins != origins) {
            sums.move_by(&ratios, &steps);
        }
        self.origins.copy_from_slice(origins);
    }

    /// Calls `change` on each cell's small matrix, with the values of its rows and columns.
    #[inline(always)]
    fn for_each_cell(&mut self, mut change: impl FnMut(&mut [Double], &[usize], &[usize])) {
        let layout = &*self.layout;
        let all: Vec<usize> = (0..layout.values()).collect();
        for table in &layout.tables {
            let left = &layout.groups[table.left].values;
            let right = table.right.map_or(&all, |right| &layout.groups[right].values);
            if left.len() * right.len() > 1 {
                for cell in self.sums[table.sums.clone()].chunks_mut(left.len() * right.len()) {
                    change(cell, left, right);
                }
            }
        }
    }

    fn rescale(&mut self, ratios: &[f64]) {
        for (row, &ratio) in ratios.iter().enumerate() {
            self.magnitudes[row] = self.magnitudes[row] * ratio * ratio;
            for (sum, &other) in self.sums[triangle(row)..][..=row].iter_mut().zip(ratios) {
                *sum = sum.scaled(ratio).scaled(other);
            }
        }
        self.for_each_cell(|cell, left, right| {
            for (row, &a) in cell.chunks_mut(right.len()).zip(left) {
                for (sum, &b) in row.iter_mut().zip(right) {
                    *sum = sum.scaled(ratios[a]).scaled(ratios[b]);
                }
            }
        });
    }

    fn reshift(&mut self, steps: &[Double]) {
        let totals: Vec<Double> = (0..steps.len()).map(|value| self.product(value, 0)).collect();
        vectorized! {
            for (row, &step) in steps.iter().enumerate() {
                let new_total = totals[row] + step * totals[0];
                let sums = self.sums[triangle(row)..][..=row].iter_mut();
                for ((sum, &total), &other_step) in sums.zip(&totals).zip(steps) {
                    *sum += step * total + other_step * new_total;
                }
            }
            self.for_each_cell(#[inline(always)] |cell, left, right| {
                let (with_ones, rest) = cell.split_at_mut(right.len());
                for (row, &a) in rest.chunks_mut(right.len()).zip(&left[1..]) {
                    row.iter_mut().zip(&*with_ones).for_each(|(sum, &total)| *sum += steps[a] * total);
                }
                for row in cell.chunks_mut(right.len()) {
                    let total = row[0];
                    row.iter_mut().zip(right).skip(1).for_each(|(sum, &b)| *sum += steps[b] * total);
                }
            });
        }
    }

    /// The same moments under other level codes. `codes[factor][old]` is the new code, or `None`
    /// for a level that is in no row; `counts[factor]` is the new number of levels.
    pub fn with_levels(&self, codes: &[Vec<Option<usize>>], counts: &[usize]) -> Result<Self> {
        if !self.pinned.is_empty() {
            let mut unpinned = self.clone();
            unpinned.unpin();
            return unpinned.with_levels(codes, counts);
        }
        let old = &*self.layout;
        let mut design = old.design.clone();
        let factors = design.factors.len();
        require(codes.len() == factors && counts.len() == factors, "each factor needs new codes")?;
        for (((factor, codes), &count), seen) in
            design.factors.iter_mut().zip(codes).zip(counts).zip(&self.seen)
        {
            let fits =
                |(code, &seen): (&Option<usize>, &bool)| code.map_or(!seen, |code| code < count);
            let is_whole = codes.len() == seen.len() && codes.iter().zip(seen).all(fits);
            require(is_whole, "a level in use has no new code")?;
            factor.levels = count;
            factor.contrast.recode(codes);
        }
        let layout = Layout::new(design)?;
        let mut new = Self::empty(&layout, self.precision, self.survey.clone());
        (new.origins, new.magnitudes) = (self.origins.clone(), self.magnitudes.clone());
        new.weights = self.weights;
        for ((seen, codes), new_seen) in self.seen.iter().zip(codes).zip(&mut new.seen) {
            let in_use = seen.iter().zip(codes).filter_map(|(&seen, code)| code.filter(|_| seen));
            in_use.for_each(|code| new_seen[code] = true);
        }

        let dense = ..triangle(old.values());
        new.sums[dense].copy_from_slice(&self.sums[dense]);
        let moves: Vec<_> =
            old.groups.iter().map(|group| cell_moves(group, codes, counts)).collect();
        let stay = vec![Some(0)];
        for (table, new_table) in old.tables.iter().zip(&layout.tables) {
            let (left, right) =
                (&moves[table.left], table.right.map_or(&stay, |right| &moves[right]));
            let across = table.right.map_or(1, |right| layout.groups[right].cells);
            let size = table.sums.len() / (left.len() * right.len());
            let targets =
                left.iter().flat_map(|&i| right.iter().map(move |&j| Some(i? * across + j?)));
            for (cell, target) in self.sums[table.sums.clone()].chunks(size).zip(targets) {
                let Some(target) = target else { continue };
                let sums = &mut new.sums[new_table.sums.start + target * size..];
                sums.iter_mut().zip(cell).for_each(|(sum, &old)| *sum += old);
            }
        }
        Ok(new)
    }

    /// The same moments without the levels that are in no complete row. There must be a row.
    pub fn without_unused_levels(self) -> Result<Self> {
        if self.has_every_level() {
            return Ok(self);
        }
        let mut counts = vec![0; self.seen.len()];
        let renumber = |(seen, count): (&Vec<bool>, &mut usize)| {
            let next = |&seen: &bool| {
                *count += usize::from(seen);
                seen.then(|| *count - 1)
            };
            seen.iter().map(next).collect()
        };
        let codes: Vec<_> = self.seen.iter().zip(&mut counts).map(renumber).collect();
        self.with_levels(&codes, &counts)
    }
}

/// Where each of a group's cells goes.
fn cell_moves(group: &Group, codes: &[Vec<Option<usize>>], counts: &[usize]) -> Vec<Option<usize>> {
    let new_cell = |mut cell: usize| {
        let (mut new, mut step) = (0, 1);
        for &factor in &group.factors {
            new += step * codes[factor][cell % codes[factor].len()]?;
            cell /= codes[factor].len();
            step *= counts[factor];
        }
        Some(new)
    };
    (0..group.cells).map(new_cell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::design::{Contrast, Design, Factor, Node, Part};
    use crate::testing::{borrowed, moments_of, whole_numbers};

    /// The sums about zero, which for small whole numbers are exact.
    fn raw(mut moments: Moments) -> Vec<f64> {
        moments.move_to(&vec![Origin::PLAIN; moments.origins.len()]);
        moments.sums.iter().map(|sum| sum.hi.round()).collect()
    }

    #[test]
    fn batches_with_different_shifts_merge_to_the_exact_sums() {
        let (mut x, y) = (whole_numbers(900, 1), whole_numbers(900, 2));
        x[300..].iter_mut().for_each(|x| *x += 1e5);
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let ones = &[1.0; 900];
        let exact = [900.0, dot(&x, ones), dot(&x, &x), dot(&y, ones), dot(&y, &x), dot(&y, &y)];
        for second in [Precision::Fast, Precision::Precise] {
            let mut merged =
                Moments::clone(&moments_of(&[&x[..300], &y[..300]], Precision::Precise));
            merged.merge(Moments::clone(&moments_of(&[&x[300..], &y[300..]], second))).unwrap();
            assert_eq!((merged.n(), merged.precision), (900, second));
            assert_eq!(raw(merged), exact);
        }
    }

    #[test]
    fn batches_with_different_levels_merge_once_recoded() {
        let sum = |levels: usize, codes: &[f64], y: &[f64]| {
            let mut design = Design::plain(0, true);
            let (node, contrast) = (design.push(Node::Input), Contrast::Treatment(0));
            design.factors.push(Factor { node, levels, contrast, keeps_levels: false });
            design.model.terms.push(vec![Part::Contrasts(0)]);
            Moments::new(&Layout::new(design).unwrap(), &borrowed(&[y, codes]), Precision::Precise)
                .unwrap()
        };
        let (first, second) =
            (sum(2, &[0.0, 1.0], &[1.0, 2.0]), sum(2, &[0.0, 1.0], &[40.0, 80.0]));
        let mut merged = first.with_levels(&[vec![Some(0), Some(1)]], &[3]).unwrap();
        assert!(merged.merge(second.clone()).is_err());
        merged.merge(second.with_levels(&[vec![Some(2), Some(0)]], &[3]).unwrap()).unwrap();
        // The values' triangle, then each level's count and total.
        assert_eq!(raw(merged), [4.0, 123.0, 8005.0, 2.0, 81.0, 1.0, 2.0, 1.0, 40.0]);
    }
}
