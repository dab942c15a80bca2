//! Which nodes a pass evaluates, and which of them decide whether a row is complete.

use std::sync::Arc;

use super::validate::validate_nodes;
use super::{Absorption, Column, Design, Effect, Layout, Node, Part, Term};
use crate::error::{Result, require};

/// A variable whose absence drops a row.
#[derive(Clone, Debug)]
pub(super) struct Variable {
    pub node: usize,
    /// For a computed variable, the input nodes whose absence explains its own.
    pub sources: Vec<usize>,
}

/// Which nodes a pass evaluates, and which decide whether a row is complete.
#[derive(Clone, Debug, Default)]
pub(crate) struct Plan {
    pub(super) needed: Vec<bool>,
    /// The column and the node of each input that is needed.
    pub(super) inputs: Vec<(usize, usize)>,
    /// Inputs first, then computed variables.
    pub(super) variables: Vec<Variable>,
    pub(super) first_computed: usize,
    pub(super) subset: Option<usize>,
    pub(super) absorbing: Option<Absorbing>,
}

/// How a reader takes the effects' share from the values.
#[derive(Clone, Debug)]
pub(super) struct Absorbing {
    pub effects: Vec<Effect>,
    pub absorption: Arc<Absorption>,
    /// The node of each value but the ones, as far as they are needed.
    pub net_nodes: Vec<usize>,
    pub drops_singletons: bool,
    pub weight: Option<usize>,
}

impl Plan {
    /// For the rows of a fit.
    pub fn for_fitting(layout: &Layout) -> Self {
        let design = &layout.design;
        let others = design.responses.iter().chain(&design.required).copied().chain(design.weight);
        Self::new(
            &layout.nodes,
            others.chain(predictors(layout)).chain(nodes_in(design, design.model.excluded())),
            &layout.value_nodes,
            design.subset,
        )
        .absorbing(layout, &layout.value_nodes, true)
    }

    /// For new rows, which have no response, weight or subset.
    pub fn for_predicting(layout: &Layout) -> Self {
        let products = &layout.value_nodes[..layout.predictor_values];
        Self::new(&layout.nodes, predictors(layout), products, None)
            .absorbing(layout, products, false)
    }

    /// For evaluating some nodes on columns of so many rows. No row is dropped.
    pub(super) fn for_nodes(
        nodes: &[Node],
        wanted: &[usize],
        columns: &[Column],
        rows: usize,
    ) -> Result<Self> {
        validate_nodes(nodes)?;
        require(wanted.iter().all(|&node| node < nodes.len()), "there is no such node")?;
        let plan = Self::new(nodes, std::iter::empty(), wanted, None);
        let fits = plan.count_rows(nodes, columns)? == rows || plan.inputs.is_empty();
        require(fits, "the columns have another length")?;
        Ok(plan)
    }

    fn absorbing(self, layout: &Layout, net_nodes: &[usize], is_fitting: bool) -> Self {
        let absorbing = layout.design.absorption.clone().map(|absorption| Absorbing {
            effects: layout.design.effects.clone(),
            net_nodes: net_nodes.to_vec(),
            drops_singletons: is_fitting && absorption.singletons > 0,
            weight: layout.design.weight,
            absorption,
        });
        Self { absorbing, ..self }
    }

    fn new(
        nodes: &[Node],
        checked: impl Iterator<Item = usize>,
        computed: &[usize],
        subset: Option<usize>,
    ) -> Self {
        let mut needed = vec![false; nodes.len()];
        let mut variables = Vec::with_capacity(nodes.len());
        for node in checked {
            if !std::mem::replace(&mut needed[node], true) {
                variables.push(Variable { node, sources: sources(nodes, node) });
            }
        }
        computed.iter().chain(&subset).for_each(|&node| needed[node] = true);
        for node in (0..nodes.len()).rev() {
            if needed[node] {
                nodes[node].operands().iter().for_each(|&operand| needed[operand] = true);
            }
        }
        let mut inputs = Vec::with_capacity(nodes.len());
        inputs.extend(input_nodes(nodes).enumerate().filter(|&(_, node)| needed[node]));
        let is_input = |variable: &Variable| matches!(nodes[variable.node], Node::Input);
        variables.sort_by_key(|variable| !is_input(variable));
        let first_computed = variables.partition_point(is_input);
        Self { needed, inputs, variables, first_computed, subset, absorbing: None }
    }

    /// How many nodes the pass evaluates.
    pub(super) fn steps(&self) -> usize {
        self.needed.iter().filter(|&&needed| needed).count()
    }

    /// Whether the pass evaluates a node.
    pub fn needs(&self, node: usize) -> bool {
        self.needed[node]
    }

    /// The number of rows, given that the needed columns agree on it.
    pub fn count_rows(&self, nodes: &[Node], columns: &[Column]) -> Result<usize> {
        require(input_nodes(nodes).count() == columns.len(), "each input needs one column")?;
        let mut lengths = self.inputs.iter().map(|&(input, _)| columns[input].len());
        let rows = lengths.next().or(columns.iter().map(Column::len).max()).unwrap_or(0);
        require(lengths.all(|length| length == rows), "the columns differ in length")?;
        Ok(rows)
    }
}

fn predictors(layout: &Layout) -> impl Iterator<Item = usize> {
    let design = &layout.design;
    nodes_in(design, &design.model.terms)
        .chain(design.offset)
        .chain(design.effects.iter().flat_map(Effect::nodes))
}

fn nodes_in(design: &Design, terms: &[Term]) -> impl Iterator<Item = usize> {
    let nodes_of = |part: &Part| match *part {
        Part::Numeric(ref nodes) => nodes.clone(),
        Part::Contrasts(factor) | Part::Indicators(factor) => {
            design.factors[factor].node..design.factors[factor].node + 1
        }
    };
    terms.iter().flatten().flat_map(nodes_of)
}

pub(super) fn input_nodes(nodes: &[Node]) -> impl Iterator<Item = usize> {
    (0..nodes.len()).filter(|&node| matches!(nodes[node], Node::Input))
}

/// The inputs that a node is computed from.
fn sources(nodes: &[Node], node: usize) -> Vec<usize> {
    let mut pending = nodes[node].operands().to_vec();
    let mut seen = foldhash::HashSet::default();
    while let Some(next) = pending.pop() {
        if seen.insert(next) {
            pending.extend(nodes[next].operands());
        }
    }
    seen.into_iter().filter(|&node| matches!(nodes[node], Node::Input)).collect()
}
