//! What changes in a layout, and in reading its rows, when effects are absorbed.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Absorption, Binary, CodedColumn, Design, Effect, Layout, Node, Part, Term};
use crate::error::{Error, Result, require};
use crate::numeric::quad::Quad;

/// The most sums by level: 4 GB of them.
const MAX_LEVEL_SUMS: usize = 500_000_000;

impl Layout {
    /// Gives each column of a factor's coding its own node. Net of the effects a dummy is no
    /// longer sparse, so it is summed as any number is.
    pub(super) fn code_factors(&mut self, design: &Design) -> Result<()> {
        for part in design.model.terms.iter().chain(design.model.excluded()).flatten() {
            let Some(index) = part.factor().filter(|_| self.coded(part).is_none()) else {
                continue;
            };
            let (factor, columns) = (&design.factors[index], design.coding_of(part)?);
            let constants = self.nodes.len();
            let first_level =
                |column: &CodedColumn| column.first().map_or(0.0, |entry| entry.0 as f64);
            self.nodes.extend(columns.iter().map(first_level).map(Node::Constant));
            let first = self.nodes.len();
            for (constant, column) in (constants..).zip(columns) {
                self.nodes.push(if let [(_, 1.0)] = column[..] {
                    Node::Binary(Binary::Equal, [factor.node, constant])
                } else {
                    let mut table = vec![0.0; 2 * factor.levels];
                    column.into_iter().for_each(|(level, x)| table[2 * level + 1] = x);
                    Node::Piecewise([factor.node; 2], 2, table)
                });
            }
            self.coded_parts.push((part.clone(), first..self.nodes.len()));
        }
        self.value_of_node.resize(self.nodes.len(), 0);
        Ok(())
    }

    fn coded(&self, part: &Part) -> Option<Part> {
        let found = self.coded_parts.iter().find(|(coded, _)| coded == part);
        found.map(|(_, nodes)| Part::Numeric(nodes.clone()))
    }

    /// A term with its factors as numbers, if they have been coded so.
    pub(super) fn as_summed<'t>(&self, term: &'t Term) -> Cow<'t, Term> {
        match self.coded_parts.is_empty() {
            true => Cow::Borrowed(term),
            false => Cow::Owned(term.iter().map(|x| self.coded(x).unwrap_or(x.clone())).collect()),
        }
    }

    /// Checks the effects. If their shares are known, the values become the net ones.
    pub(super) fn take_effects(&mut self) -> Result<()> {
        let (design, values) = (&self.design, self.values());
        let Design { effects, absorption, .. } = design;
        let mut nodes = effects.iter().flat_map(Effect::nodes);
        require(
            nodes.all(|node| node < design.nodes.len()),
            "an effect names a node that the design lacks",
        )?;
        require(effects.iter().all(|effect| effect.size() > 0), "an effect has no coefficients")?;
        let has_constant = effects.iter().any(|effect| effect.has_level);
        require(
            has_constant && !design.model.intercept,
            "the effects must stand in for the intercept",
        )?;
        let sums = |effect: &Effect| {
            effect
                .size()
                .saturating_mul((values + effect.slopes.len()).next_multiple_of(Quad::LANES))
        };
        if effects.iter().map(sums).fold(0, usize::saturating_add) > MAX_LEVEL_SUMS {
            return Err(Error::TooLarge {
                what: "sums for the levels of its effects",
                limit: MAX_LEVEL_SUMS,
            });
        }
        let Some(absorption) = absorption else {
            self.sums_levels = true;
            return Ok(());
        };
        require(absorption.suits(effects, values), "the shares are not those of this design")?;
        for node in &mut self.value_nodes {
            self.nodes.push(Node::Net(*node));
            *node = self.nodes.len() - 1;
        }
        Ok(())
    }

    /// The same layout, for a pass that also sums its net values by level.
    pub fn summing_levels(&self) -> Arc<Self> {
        Arc::new(Self { sums_levels: true, ..self.clone() })
    }

    /// The shares that reading takes from the values, if it takes any.
    pub(crate) fn absorption(&self) -> Option<&Absorption> {
        self.design.absorption.as_deref()
    }

    /// The node of a value as the formula gives it, before any share is taken.
    pub(crate) fn gross_node(&self, value: usize) -> usize {
        let node = self.value_nodes[value - 1];
        if let Node::Net(gross) = self.nodes[node] { gross } else { node }
    }
}
