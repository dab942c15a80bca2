//! Checks that a design agrees with itself, before anything indexes by what it says.

use super::layout::factors_of;
use super::{Design, MAX_COEFFICIENTS, Model, Node, Part};
use crate::error::{Error, Result, require};

/// Checks that every node reads only earlier ones.
pub(super) fn validate_nodes(nodes: &[Node]) -> Result<()> {
    for (index, node) in nodes.iter().enumerate() {
        require(!matches!(node, Node::Net(_)), "only a layout can take out effects")?;
        require(node.operands().iter().all(|&x| x < index), "a node reads a later node")?;
        if let Node::Piecewise(_, width, table) = node {
            let is_whole = *width >= 2 && !table.is_empty() && table.len() % width == 0;
            require(is_whole, "a piecewise polynomial's table is not whole")?;
        }
    }
    Ok(())
}

pub(super) fn validate(design: &Design) -> Result<()> {
    validate_nodes(&design.nodes)?;
    let roles = [design.offset, design.weight, design.subset].into_iter().flatten();
    let mut named = roles.chain(design.responses.iter().chain(&design.required).copied());
    require(named.all(|node| node < design.nodes.len()), "the design names a node that it lacks")?;
    for factor in &design.factors {
        require(factor.node < design.nodes.len(), "a factor names a node that the design lacks")?;
        require(factor.contrast.suits(factor.levels), "a factor lacks a level of its contrast")?;
    }
    design.check_model(&design.model)
}

impl Design {
    /// Checks that a model's variables exist, and that it is not too wide.
    pub(crate) fn check_model(&self, model: &Model) -> Result<()> {
        let mut coefficients = usize::from(model.intercept);
        if let Some(instruments) = &model.instruments {
            let is_whole = (1..=model.terms.len()).contains(&instruments.instrumented);
            require(is_whole, "the instruments need terms to stand in for")?;
        }
        for term in model.terms.iter().chain(model.excluded()) {
            let exists = |part: &Part| match part {
                Part::Numeric(nodes) => !nodes.is_empty() && nodes.end <= self.nodes.len(),
                _ => part.factor() < Some(self.factors.len()),
            };
            require(!term.is_empty() && term.iter().all(exists), "a term has an unknown variable")?;
            require(factors_of(term).is_sorted_by(|a, b| a < b), "a term repeats a factor")?;
            // A one-level factor has no contrasts, but its term's products are still laid out.
            let widths = term.iter().map(|part| self.width_of(part).max(1));
            coefficients = coefficients.saturating_add(widths.fold(1, usize::saturating_mul));
        }
        if coefficients > MAX_COEFFICIENTS {
            return Err(Error::TooLarge { what: "coefficients", limit: MAX_COEFFICIENTS });
        }
        Ok(())
    }
}
