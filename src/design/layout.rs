//! Which sums a design needs, and where each is kept.
//!
//! The *values* are a column of ones, every product of numeric variables that a term uses, and
//! the responses. A *group* is a set of factors that a term crosses; its *cells* are the
//! combinations of their levels. A *full column* is a value, or a value within one cell. Every
//! column of every coding is a combination of full columns, so their cross-products serve all.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::validate::validate;
use super::{Binary, Column, Design, Node, Part, Plan, Term};
use crate::error::{Error, Result, require};
use crate::numeric::triangle;

/// The most sums that the moments may hold: 4 GB of them.
pub(crate) const MAX_SUMS: usize = 250_000_000;

/// A set of factors that some term crosses.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Group {
    /// In ascending order. In a cell's index, the first varies fastest.
    pub factors: Vec<usize>,
    pub cells: usize,
    /// The values that its terms multiply, starting with the ones.
    pub values: Vec<usize>,
    /// The index of its first full column. They run by cell, then by value.
    pub first_column: usize,
}

/// The cross-products of one group's full columns with the values, or with a later group's.
/// They are stored by left cell, right cell, left value and right value.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Table {
    pub left: usize,
    pub right: Option<usize>,
    pub sums: Range<usize>,
}

/// A checked design, with the plan of its moments.
#[derive(Clone, Debug)]
pub struct Layout {
    pub(crate) design: Design,
    /// The design's nodes, then its products and its responses less the offset.
    pub(crate) nodes: Vec<Node>,
    /// The node behind each value but the first.
    pub(crate) value_nodes: Vec<usize>,
    /// How many of those a prediction needs. The instruments' and the responses' come after.
    pub(super) predictor_values: usize,
    pub(crate) groups: Vec<Group>,
    /// The group that serves each set of factors that a term crosses.
    pub(super) group_of_factors: HashMap<Vec<usize>, usize>,
    /// Each group with the values, in order, then each pair of groups.
    pub(crate) tables: Vec<Table>,
    /// How many full columns there are.
    pub(crate) columns: usize,
    /// How many sums there are: the values' lower triangle, then the tables.
    pub(crate) sums: usize,
    /// What reading the fitted rows evaluates and checks.
    pub(crate) plan: Plan,
    pub(super) plan_for_new_rows: OnceLock<Plan>,
    /// For each node, its index among the values, or zero.
    pub(crate) value_of_node: Vec<usize>,
    pub(super) products: HashMap<[usize; 2], usize>,
    /// With absorbed effects, the nodes of each coding of a factor.
    pub(super) coded_parts: Vec<(Part, Range<usize>)>,
    /// Whether a pass also sums the values by the effects' levels.
    pub(crate) sums_levels: bool,
}

impl Layout {
    /// Checks the design and its size, before anything large is allocated.
    pub fn new(design: Design) -> Result<Arc<Self>> {
        Self::with_groups(design, Self::leave_to_hosts)
    }

    /// `choose` may leave out some of the terms' groups.
    pub(super) fn with_groups(design: Design, choose: fn(&mut Self)) -> Result<Arc<Self>> {
        validate(&design)?;
        let mut layout = Self {
            nodes: design.nodes.clone(),
            value_nodes: Vec::with_capacity(design.nodes.len()),
            predictor_values: 0,
            groups: Vec::new(),
            group_of_factors: HashMap::default(),
            tables: Vec::new(),
            columns: 0,
            sums: 0,
            plan: Plan::default(),
            plan_for_new_rows: OnceLock::new(),
            value_of_node: vec![0; design.nodes.len()],
            products: HashMap::default(),
            coded_parts: Vec::new(),
            sums_levels: false,
            design: Design::default(),
        };
        if !design.effects.is_empty() {
            layout.code_factors(&design)?;
        }
        for term in &design.model.terms {
            layout.add_term(&design, &layout.as_summed(term));
        }
        layout.predictor_values = layout.value_nodes.len();
        for term in design.model.excluded() {
            layout.add_term(&design, &layout.as_summed(term));
        }
        for &response in &design.responses {
            let less_offset = design.offset.map(|offset| {
                layout.nodes.push(Node::Binary(Binary::Subtract, [response, offset]));
                layout.nodes.len() - 1
            });
            let node = less_offset.unwrap_or(response);
            layout.value_nodes.push(node);
            if let Some(value @ 0) = layout.value_of_node.get_mut(node) {
                *value = layout.value_nodes.len();
            }
        }
        layout.design = design;
        if !layout.design.effects.is_empty() || layout.absorption().is_some() {
            layout.take_effects()?;
        }
        choose(&mut layout);
        layout.place_tables()?;
        layout.plan = Plan::for_fitting(&layout);
        Ok(Arc::new(layout))
    }

    /// The design that this lays out.
    pub fn design(&self) -> &Design {
        &self.design
    }

    /// How many values there are, the ones included.
    pub(crate) fn values(&self) -> usize {
        1 + self.value_nodes.len()
    }

    /// The index among the values of the first response.
    pub(crate) fn first_response(&self) -> usize {
        self.values() - self.design.responses.len()
    }

    pub(crate) fn plan_for_new_rows(&self) -> &Plan {
        self.plan_for_new_rows.get_or_init(|| Plan::for_predicting(self))
    }

    /// The number of rows in columns that must match the design's inputs.
    pub(crate) fn count_rows(&self, columns: &[Column]) -> Result<usize> {
        self.plan.count_rows(&self.nodes, columns)
    }

    /// The node of each input column.
    pub(crate) fn input_nodes(&self) -> impl Iterator<Item = usize> {
        super::plan::input_nodes(&self.nodes)
    }

    /// Roughly how many nanoseconds a row takes on the fast pass.
    pub(crate) fn row_cost(&self) -> f64 {
        let products = (self.values() * self.first_response()) as f64;
        // Pairs of small groups are summed several at a time.
        let small =
            self.groups.iter().filter(|group| group.cells * group.values.len() <= 5).count();
        let small = triangle(small) - small;
        let by_level = (self.design.effects.len() * (4 + self.values())) as f64 / 4.0;
        0.3 * self.nodes.len() as f64
            + by_level
            + products / 100.0
            + 2.0 * (self.tables.len() - small) as f64
            + 0.15 * small as f64
            + 0.1
    }

    fn add_term(&mut self, design: &Design, term: &Term) {
        let factors = factors_of(term);
        let group = (!factors.is_empty()).then(|| {
            *self.group_of_factors.entry(factors.clone()).or_insert_with(|| {
                let levels = factors.iter().map(|&factor| design.factors[factor].levels);
                let cells = levels.fold(1, usize::saturating_mul);
                self.groups.push(Group { factors, cells, values: vec![0], first_column: 0 });
                self.groups.len() - 1
            })
        });
        for product in 0..numeric_parts(term).map(|nodes| nodes.len()).product() {
            let Some(node) = product_nodes(term, product).reduce(|a, b| self.multiply(a, b)) else {
                continue;
            };
            if self.value_of_node[node] == 0 {
                self.value_nodes.push(node);
                self.value_of_node[node] = self.value_nodes.len();
            }
            let value = self.value_of_node[node];
            if let Some(group) = group.filter(|&g| !self.groups[g].values.contains(&value)) {
                self.groups[group].values.push(value);
            }
        }
    }

    fn multiply(&mut self, a: usize, b: usize) -> usize {
        *self.products.entry([a, b]).or_insert_with(|| {
            self.nodes.push(Node::Binary(Binary::Multiply, [a, b]));
            self.value_of_node.push(0);
            self.nodes.len() - 1
        })
    }

    fn place_tables(&mut self) -> Result<()> {
        let too_large = Error::TooLarge { what: "sums of products", limit: MAX_SUMS };
        let width = |group: &Group| group.cells.saturating_mul(group.values.len());
        let values = self.values();
        (self.columns, self.sums) = (values, triangle(values));
        if self.sums > MAX_SUMS {
            return Err(too_large);
        }
        for group in &mut self.groups {
            group.first_column = self.columns;
            self.columns = self.columns.saturating_add(width(group));
        }
        let count = self.groups.len();
        let pairs =
            (0..count).flat_map(|left| (left + 1..count).map(move |right| (left, Some(right))));
        for (left, right) in (0..count).map(|left| (left, None)).chain(pairs) {
            let across = right.map_or(values, |right| width(&self.groups[right]));
            let start = self.sums;
            self.sums = start.saturating_add(width(&self.groups[left]).saturating_mul(across));
            if self.sums > MAX_SUMS {
                return Err(too_large);
            }
            self.tables.push(Table { left, right, sums: start..self.sums });
        }
        Ok(())
    }

    /// The table of two groups, `left < right`.
    pub(crate) fn table_of(&self, left: usize, right: usize) -> &Table {
        let count = self.groups.len();
        &self.tables[count + left * count - triangle(left) + right - left - 1]
    }

    /// The group that has a term's cells, if it has factors.
    pub(crate) fn group_of(&self, term: &Term) -> Result<Option<usize>> {
        let factors = factors_of(&self.as_summed(term));
        let group = self.group_of_factors.get(&factors).copied();
        require(group.is_some() || factors.is_empty(), NOT_IN_DESIGN)?;
        Ok(group)
    }

    /// The value that is a term's `product`-th product of numeric columns.
    pub(crate) fn value_of(&self, term: &Term, product: usize) -> Result<usize> {
        let term = self.as_summed(term);
        let mut nodes = product_nodes(&term, product);
        let Some(first) = nodes.next() else { return Ok(0) };
        nodes
            .try_fold(first, |a, b| self.products.get(&[a, b]).copied())
            .and_then(|node| self.value_of_node.get(node).copied())
            .filter(|value| (1..self.first_response()).contains(value))
            .ok_or(Error::Invalid(NOT_IN_DESIGN))
    }
}

const NOT_IN_DESIGN: &str = "a term is not among those that the moments were made for";

pub(super) fn factors_of(term: &Term) -> Vec<usize> {
    let mut factors: Vec<usize> = term.iter().filter_map(Part::factor).collect();
    factors.sort_unstable();
    factors
}

fn numeric_parts(term: &Term) -> impl Iterator<Item = &Range<usize>> {
    term.iter().filter_map(|part| if let Part::Numeric(nodes) = part { Some(nodes) } else { None })
}

/// One node from each numeric variable of a term, the first varying fastest with `product`.
fn product_nodes(term: &Term, mut product: usize) -> impl Iterator<Item = usize> {
    numeric_parts(term).map(move |nodes| {
        let node = nodes.start + product % nodes.len();
        product /= nodes.len();
        node
    })
}
