//! One coding of the factors for groups that each have only some of their levels, so that a
//! coefficient's name means the same in every group.

use std::sync::Arc;

use crate::design::{Column, Contrast, Factor, Layout, Node, Part, Reader, blocks, evaluate};
use crate::error::{Result, require};
use crate::fit::Fit;

/// For each factor, some of its levels in ascending order.
pub type Levels = Vec<Vec<u32>>;

/// What a group's rows lack that its coefficients rest on, the gravest last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lack {
    /// Nothing, though a level of its own may have no coefficient.
    #[default]
    Nothing,
    /// All but one level of a factor.
    SecondLevel,
    /// A level of a factor whose contrasts involve them all.
    Level,
    /// The level that a factor's others are measured from.
    Baseline,
}

/// A design whose factors may have far more levels than any one group.
#[derive(Clone, Debug)]
pub struct CommonCoding {
    template: Arc<Layout>,
    factors: Vec<Factor>,
}

impl CommonCoding {
    /// `template` lays out the design with any number of levels, and `factors` are the real ones.
    pub fn new(template: Arc<Layout>, factors: Vec<Factor>) -> Result<Self> {
        let nodes = |factors: &[Factor]| factors.iter().map(|f| f.node).collect::<Vec<_>>();
        require(nodes(&factors) == nodes(&template.design.factors), "the factors do not match")?;
        Ok(Self { template, factors })
    }

    pub(super) fn template(&self) -> &Layout {
        &self.template
    }

    /// The levels that are in a complete row.
    pub(super) fn levels_in(&self, columns: &[Column]) -> Result<Levels> {
        let mut levels = vec![Vec::new(); self.factors.len()];
        if levels.is_empty() {
            return Ok(levels);
        }
        let (layout, rows) = (&*self.template, self.template.count_rows(columns)?);
        let mut reader = Reader::new(&layout.nodes, &layout.plan, columns, rows, false);
        for block in blocks(0..rows) {
            reader.read(block, None)?;
            for (factor, levels) in self.factors.iter().zip(&mut levels) {
                let codes = reader.value(factor.node).iter().zip(reader.keep());
                for (&code, _) in codes.filter(|&(_, &keep)| keep > 0.0) {
                    if levels.len() == factor.levels {
                        break;
                    }
                    if let Err(place) = levels.binary_search(&(code as u32)) {
                        require((code as usize) < factor.levels, "a code is outside its levels")?;
                        levels.insert(place, code as u32);
                    }
                }
            }
        }
        Ok(levels)
    }

    /// For each factor, which levels some group has; or `None` if they all are, or none is.
    pub(super) fn unless_all_seen<'a>(
        &self,
        groups: impl Iterator<Item = &'a Levels>,
    ) -> Option<Vec<Vec<bool>>> {
        let mut seen: Vec<_> =
            self.factors.iter().map(|f| vec![f.keeps_levels; f.levels]).collect();
        let mut has_rows = false;
        for (factor, levels) in groups.flat_map(|levels| levels.iter().enumerate()) {
            levels.iter().for_each(|&level| seen[factor][level as usize] = true);
            has_rows |= !levels.is_empty();
        }
        (has_rows && seen.iter().flatten().any(|&seen| !seen)).then_some(seen)
    }

    /// The levels that a group is coded with: its own, and those that they are measured against.
    pub(super) fn levels_to_code(&self, present: &Levels) -> (Levels, Lack) {
        let (mut coded, mut lack) = (present.clone(), Lack::Nothing);
        for (index, (factor, levels)) in self.factors.iter().zip(&mut coded).enumerate() {
            let mut parts = self.template.design.model.terms.iter().flatten();
            let is_contrasted = parts.any(|part| *part == Part::Contrasts(index));
            if levels.len() < 2 && !factor.keeps_levels {
                lack = lack.max(Lack::SecondLevel);
            }
            match factor.contrast {
                _ if !is_contrasted || levels.len() == factor.levels => {}
                Contrast::Treatment(base) => {
                    if let Err(place) = levels.binary_search(&(base as u32)) {
                        levels.insert(place, base as u32);
                        lack = lack.max(Lack::Baseline);
                    }
                }
                _ => (*levels, lack) = ((0..factor.levels as u32).collect(), lack.max(Lack::Level)),
            }
            for level in 0..factor.levels.min(2) as u32 {
                if let (..2, Err(place)) = (levels.len(), levels.binary_search(&level)) {
                    levels.insert(place, level);
                }
            }
        }
        (coded, lack)
    }

    /// The layout with only these levels, all of which stay whether or not a row has them.
    pub(super) fn layout_with(&self, levels: &Levels) -> Result<Arc<Layout>> {
        let mut design = self.template.design.clone();
        for (index, (factor, levels)) in self.factors.iter().zip(levels).enumerate() {
            let mut own = Factor { levels: levels.len(), keeps_levels: true, ..factor.clone() };
            if levels.len() < factor.levels {
                let breaks = levels[1..].iter().copied().map(f64::from).collect();
                own.node = design.push(Node::Interval(factor.node, breaks));
                let base = if let Contrast::Treatment(base) = factor.contrast { base } else { 0 };
                own.contrast =
                    Contrast::Treatment(levels.binary_search(&(base as u32)).unwrap_or(0));
            }
            design.factors[index] = own;
        }
        Layout::new(design)
    }

    /// Sets the flag of each new row that has a level other than these.
    pub(super) fn flag_others(
        &self,
        levels: &Levels,
        new: &[Column],
        flags: &mut [f64],
    ) -> Result<()> {
        let mut codes = vec![0.0; flags.len()];
        let is_read = |factor: &Factor| self.template.plan_for_new_rows().needs(factor.node);
        let factors = self.factors.iter().zip(levels);
        for (factor, levels) in factors.filter(|(f, own)| own.len() < f.levels && is_read(f)) {
            evaluate(&self.template.design.nodes, factor.node, new, &mut codes)?;
            for (flag, &code) in flags.iter_mut().zip(&codes).filter(|(flag, _)| !flag.is_nan()) {
                *flag = if levels.binary_search(&(code as u32)).is_ok() { *flag } else { 1.0 };
            }
        }
        Ok(())
    }
}

impl Fit {
    /// The coefficients that an empty level or cell has given another meaning. Without the
    /// baseline, say, the last level is aliased and the others are measured from it instead.
    pub(super) fn displaced_coefficients(&self, lack: Lack) -> Vec<usize> {
        let (moments, columns) = (&*self.moments, &self.decomposition.basis.columns);
        let has_empty_cell = || {
            moments.layout.groups.iter().filter(|group| group.factors.len() > 1).any(|group| {
                let cells = (group.first_column..).step_by(group.values.len()).take(group.cells);
                cells.into_iter().any(|cell| moments.squares(cell) == 0.0)
            })
        };
        if self.relations().is_empty() || (lack == Lack::Nothing && !has_empty_cell()) {
            return Vec::new();
        }
        // Such a relation joins columns that code the same numeric value in different ways.
        let is_of_codings = |relation: &&crate::Relation| {
            let mut others = relation.multiples.iter();
            others.any(|&(other, _)| columns[other].value == columns[relation.column].value)
        };
        let relations = self.relations().iter().filter(is_of_codings);
        relations.flat_map(|relation| relation.multiples.iter().map(|&(other, _)| other)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::design::{Design, Model};

    fn coding(contrast: Contrast, part: Part) -> CommonCoding {
        let factor = Factor { node: 0, levels: 5, contrast, keeps_levels: false };
        let model = Model::new(true, vec![vec![part]]);
        let design = Design { factors: vec![factor.clone()], model, ..Design::plain(1, true) };
        CommonCoding::new(Layout::new(design).unwrap(), vec![factor]).unwrap()
    }

    #[test]
    fn a_group_is_coded_with_the_levels_that_its_own_are_measured_against() {
        let treated = coding(Contrast::Treatment(2), Part::Contrasts(0));
        assert_eq!(treated.levels_to_code(&vec![vec![2, 4]]), (vec![vec![2, 4]], Lack::Nothing));
        assert_eq!(
            treated.levels_to_code(&vec![vec![1, 4]]),
            (vec![vec![1, 2, 4]], Lack::Baseline)
        );
        assert_eq!(treated.levels_to_code(&vec![vec![2]]), (vec![vec![0, 2]], Lack::SecondLevel));
        let summed = coding(Contrast::Sum, Part::Contrasts(0));
        assert_eq!(summed.levels_to_code(&vec![vec![0, 1]]), (vec![(0..5).collect()], Lack::Level));
        let full = coding(Contrast::Sum, Part::Indicators(0));
        assert_eq!(full.levels_to_code(&vec![vec![3, 4]]), (vec![vec![3, 4]], Lack::Nothing));
    }
}
