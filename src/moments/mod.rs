//! The moments: all that a fit keeps of its rows.

mod accumulator;
mod bundles;
mod by_level;
mod cells;
mod counts;
mod crossing;
mod dense;
mod merge;
mod pairs;
mod pass;
mod pin;
mod precise;
mod state;
mod weights;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use accumulator::Accumulator;
pub(crate) use by_level::{EffectSums, LevelSums};
#[cfg(feature = "python")]
pub(crate) use pairs::Pairs;
pub use state::MomentsState;
pub use weights::Weights;

use crate::design::{Layout, Origin, Survey};
use crate::error::{Error, Result};
use crate::numeric::double::Double;
use crate::numeric::real::Real;
use crate::numeric::triangle;

/// The arithmetic of a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// `f64` within blocks, and double-double between them.
    Fast,
    /// Double-double throughout, with exact shifts, products and powers.
    Precise,
}

/// The weighted cross-products of a layout's full columns. Moments of different rows add.
#[derive(Clone, Debug)]
pub struct Moments {
    pub(crate) layout: Arc<Layout>,
    pub(crate) precision: Precision,
    /// Of each value.
    pub(crate) origins: Vec<Origin>,
    /// Each value's sum of squares about the shifts that it was summed with. Errors scale with it.
    pub(crate) magnitudes: Vec<f64>,
    sums: Vec<Double>,
    /// The combination of full columns that the moments are pinned to; usually empty.
    pub(crate) pinned: Vec<f64>,
    /// For each factor, which levels are in a complete row.
    pub(crate) seen: Vec<Vec<bool>>,
    /// What absorbing the effects needs, until they are absorbed.
    pub(crate) by_level: Option<LevelSums>,
    pub(crate) weights: Weights,
    pub(crate) survey: Survey,
}

impl Moments {
    /// The layout that was summed.
    pub fn layout(&self) -> &Arc<Layout> {
        &self.layout
    }

    /// The lesser precision of the passes that went into these.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// Counts and ranges.
    pub fn survey(&self) -> &Survey {
        &self.survey
    }

    /// The number of observations: complete rows with a positive weight.
    pub fn n(&self) -> u64 {
        self.survey.complete - self.weights.zeros
    }

    /// The degrees of freedom that absorbed effects leave.
    pub(crate) fn df(&self) -> u64 {
        self.n().saturating_sub(self.layout.absorption().map_or(0, |absorption| absorption.rank))
    }

    /// The total weight.
    pub fn total_weight(&self) -> f64 {
        self.sums[0].hi
    }

    /// For each factor, which levels are in a complete row.
    pub fn levels_seen(&self) -> &[Vec<bool>] {
        &self.seen
    }

    /// Refuses moments with no weight, or with a level that is in no row.
    pub(crate) fn require_solvable(&self) -> Result<()> {
        self.require_weight()?;
        if self.has_every_level() { Ok(()) } else { Err(Error::UnusedLevels(self.seen.clone())) }
    }

    fn has_every_level(&self) -> bool {
        self.seen.iter().flatten().all(|&seen| seen)
    }

    /// The weighted mean of a response, and the root of its weighted sum of squares about it.
    pub fn mean_and_norm(&self, response: usize) -> (f64, f64) {
        let value = self.layout.first_response() + response;
        if let Some(absorption) = self.layout.absorption() {
            return (absorption.values[value].mean_in_fit, absorption.values[value].norm_in_fit);
        }
        let Origin { shift, scale } = self.origins[value];
        let mean = self.product(value, 0) * self.sums[0].recip();
        let squares = self.product(value, value) - mean * self.product(value, 0);
        (shift + mean.hi / scale, squares.hi.max(0.0).sqrt() / scale)
    }

    /// The error of a sum, relative to the norms of its two columns. It allows for runs of equal
    /// rows, whose roundings all go one way.
    pub(crate) fn error(&self) -> f64 {
        match self.precision {
            Precision::Fast => dense::FAST_ERROR,
            // Sums per cell take a rounding at every row.
            Precision::Precise if self.layout.groups.is_empty() => 16.0 * Double::ERROR,
            Precision::Precise => 128.0 * Double::ERROR,
        }
    }

    /// The cross-product of two values.
    #[inline(always)]
    pub(crate) fn product(&self, a: usize, b: usize) -> Double {
        self.sums[triangle(a.max(b)) + a.min(b)]
    }

    pub(crate) fn product_mut(&mut self, a: usize, b: usize) -> &mut Double {
        &mut self.sums[triangle(a.max(b)) + a.min(b)]
    }

    /// The group, cell and position among the group's values of a full column past the values.
    #[inline(always)]
    fn locate(&self, column: usize) -> (usize, usize, usize) {
        let groups = &self.layout.groups;
        let index = groups.partition_point(|group| group.first_column <= column) - 1;
        let (offset, count) = (column - groups[index].first_column, groups[index].values.len());
        (index, offset / count, offset % count)
    }

    /// The full column that is one in the rows of another, and zero elsewhere.
    pub(crate) fn indicator_of(&self, column: usize) -> usize {
        if column < self.layout.values() { 0 } else { column - self.locate(column).2 }
    }

    /// The cross-products of a group's full column with every value.
    #[inline(always)]
    fn with_values(&self, group: usize, column: usize) -> &[Double] {
        let (layout, values) = (&self.layout, self.layout.values());
        let offset = column - layout.groups[group].first_column;
        &self.sums[layout.tables[group].sums.start + offset * values..][..values]
    }

    /// A full column's sum of squares.
    #[inline(always)]
    pub(crate) fn squares(&self, column: usize) -> f64 {
        if column < self.layout.values() {
            return self.product(column, column).hi;
        }
        let (group, _, position) = self.locate(column);
        self.with_values(group, column)[self.layout.groups[group].values[position]].hi
    }

    /// Visits a full column's cross-products with the others, less some that must be zero.
    #[inline(always)]
    pub(crate) fn visit_row(&self, column: usize, visit: impl FnMut(usize, Double)) {
        self.visit_row_for(column, 0..self.layout.design.responses.len(), visit);
    }

    /// The same, where only these responses are needed.
    #[inline(always)]
    pub(crate) fn visit_row_for(
        &self,
        column: usize,
        responses: Range<usize>,
        mut visit: impl FnMut(usize, Double),
    ) {
        let layout = &*self.layout;
        if column < layout.values() {
            for value in 0..layout.values() {
                visit(value, self.product(column, value));
            }
            for (index, group) in layout.groups.iter().enumerate() {
                for other in
                    group.first_column..group.first_column + group.cells * group.values.len()
                {
                    visit(other, self.with_values(index, other)[column]);
                }
            }
            return;
        }
        let (index, cell, position) = self.locate(column);
        let (own, with_values) = (&layout.groups[index], self.with_values(index, column));
        let first = layout.first_response();
        for (value, &sum) in with_values[..first].iter().enumerate() {
            visit(value, sum);
        }
        for (value, &sum) in
            (first + responses.start..).zip(&with_values[first..][responses.clone()])
        {
            visit(value, sum);
        }
        for (offset, &value) in own.values.iter().enumerate() {
            visit(column - position + offset, with_values[value]);
        }
        for (other_index, other) in layout.groups.iter().enumerate().filter(|&(i, _)| i != index) {
            let (mine, theirs) = (own.values.len(), other.values.len());
            let table = layout.table_of(index.min(other_index), index.max(other_index));
            let (start, per_cell, per_value) = if index < other_index {
                ((cell * other.cells * mine + position) * theirs, mine * theirs, 1)
            } else {
                (cell * mine * theirs + position, own.cells * mine * theirs, mine)
            };
            let sums = &self.sums[table.sums.clone()];
            for other_cell in 0..other.cells {
                for offset in 0..theirs {
                    let sum = sums[start + other_cell * per_cell + offset * per_value];
                    visit(other.first_column + other_cell * theirs + offset, sum);
                }
            }
        }
    }
}
