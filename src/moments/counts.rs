//! How the rows' weight is spread over the levels of factors.

use super::Moments;
use crate::design::Group;

impl Moments {
    /// The weight in each combination of some factors' levels, the first varying fastest. `None`
    /// unless one term, or two together, cross them all.
    pub fn cell_weights(&self, factors: &[usize]) -> Option<Vec<f64>> {
        let layout = &*self.layout;
        let levels = |&factor: &usize| layout.design.factors[factor].levels;
        let covers = |left: &Group, right: &Group| {
            factors.iter().all(|f| left.factors.contains(f) || right.factors.contains(f))
        };
        let groups = &layout.groups;
        let mut pairs =
            groups.iter().flat_map(|left| groups.iter().map(move |right| (left, right)));
        let (left, right) = match groups.iter().find(|group| covers(group, group)) {
            Some(group) => (group, group),
            None => pairs.find(|(left, right)| covers(left, right))?,
        };
        let level_in = |group: &Group, cell: usize, factor: usize| {
            let place = group.factors.iter().position(|&own| own == factor)?;
            let stride: usize = group.factors[..place].iter().map(levels).product();
            Some(cell / stride % levels(&factor))
        };
        let mut weights = vec![0.0; factors.iter().map(levels).product()];
        let mut add = |cell: usize, other: usize, weight: f64| {
            let index = factors.iter().rev().fold(0, |index, factor| {
                let level = level_in(left, cell, *factor).or(level_in(right, other, *factor));
                index * levels(factor) + level.expect("the groups cover the factors")
            });
            weights[index] += weight;
        };
        for cell in 0..left.cells {
            let column = left.first_column + cell * left.values.len();
            if left == right {
                add(cell, cell, self.squares(column));
                continue;
            }
            self.visit_row(column, |other, sum| {
                let (offset, width) = (other.wrapping_sub(right.first_column), right.values.len());
                if offset < right.cells * width && offset % width == 0 {
                    add(cell, offset / width, sum.hi);
                }
            });
        }
        Some(weights)
    }
}
