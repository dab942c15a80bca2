//! Borrowed columns and terms, expanded into blocks of rows.

mod abreast;
mod ahead;
mod block;
mod column;
mod contrast;
mod effects;
mod encode;
mod evaluate;
mod hosts;
mod layout;
mod net;
mod node;
mod plan;
mod reader;
mod repeats;
mod survey;
mod totals;
mod validate;
mod values;

pub(crate) use ahead::{Ahead, Parts};
pub(crate) use block::{Block, Origin, SPARE_COLUMNS};
pub use column::Column;
pub use contrast::{CodedColumn, Contrast};
pub use effects::{AbsorbedEffect, Absorption, Effect, Overlap, Unabsorbed};
pub(crate) use effects::{Panels, RowVariances, as_code, fetch_scattered};
pub use encode::{Id, encode, encode_ids};
pub use evaluate::evaluate;
pub use layout::Layout;
pub(crate) use layout::{Group, MAX_SUMS};
pub use node::{Binary, Node, Unary};
pub(crate) use plan::Plan;
pub(crate) use reader::{BLOCK_ROWS, Reader, Shortcut, ZEROS, blocks};
pub use repeats::may_repeat;
pub use survey::{InputSummary, Survey};
pub use totals::{Total, totals};
pub use values::{Bits, Missing, Values};

use crate::error::{Error, Result};

/// The most coefficients that a model may have.
pub const MAX_COEFFICIENTS: usize = 10_000;

/// A categorical variable, whose node gives level codes from zero.
#[derive(Clone, Debug, PartialEq)]
pub struct Factor {
    /// The node that gives the codes.
    pub node: usize,
    /// How many levels there are.
    pub levels: usize,
    /// Its coding, in terms that do not need every level.
    pub contrast: Contrast,
    /// Whether a level stays in the model although no row has it, as `TRUE` and `FALSE` do in R.
    pub keeps_levels: bool,
}

/// One variable of a term.
#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    /// Consecutive nodes, one per column: several for a spline or a polynomial.
    Numeric(std::ops::Range<usize>),
    /// A factor, coded by its contrast.
    Contrasts(usize),
    /// A factor, with an indicator for every level.
    Indicators(usize),
}

impl Part {
    pub(crate) fn factor(&self) -> Option<usize> {
        match *self {
            Self::Numeric(_) => None,
            Self::Contrasts(factor) | Self::Indicators(factor) => Some(factor),
        }
    }
}

/// The product of some variables. In its columns, the first variable varies fastest.
pub type Term = Vec<Part>;

/// The right-hand side of a model.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Model {
    /// Whether a column of ones comes first.
    pub intercept: bool,
    /// The terms, in the order that decides sequential sums of squares and aliasing.
    pub terms: Vec<Term>,
    /// For two-stage least squares.
    pub instruments: Option<Instruments>,
}

impl Model {
    /// A model for least squares.
    pub fn new(intercept: bool, terms: Vec<Term>) -> Self {
        Self { intercept, terms, instruments: None }
    }

    /// The excluded instruments, if there are any.
    pub(crate) fn excluded(&self) -> &[Term] {
        self.instruments.as_ref().map_or(&[], |instruments| &instruments.terms)
    }
}

/// What stands in for some of a model's terms. The others are their own instruments.
#[derive(Clone, Debug, PartialEq)]
pub struct Instruments {
    /// How many terms are instrumented. They come last.
    pub instrumented: usize,
    /// The instruments that are not among the model's terms.
    pub terms: Vec<Term>,
    /// Which regression to solve.
    pub stage: Stage,
}

/// The regressions of a model with instruments. All but the first are for its tests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// The model itself.
    Second,
    /// The model's column at this index, on the exogenous columns and then the instruments.
    First(usize),
    /// The response, on the model's columns and then the first stages' fitted values.
    Control,
    /// The model's residuals, on the combinations of instruments that it leaves unused. Its own
    /// residuals stay the model's, as a score test needs, so combinations of it are zero.
    Surplus,
}

/// What to compute from the columns, and what to fit. It holds no rows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Design {
    /// The arithmetic, in order of evaluation.
    pub nodes: Vec<Node>,
    /// The categorical variables.
    pub factors: Vec<Factor>,
    /// The intercept and the terms.
    pub model: Model,
    /// The nodes to explain. Several responses share the predictors and the rows.
    pub responses: Vec<usize>,
    /// A node with a coefficient fixed at one.
    pub offset: Option<usize>,
    /// A node of inverse variances.
    pub weight: Option<usize>,
    /// A node that is 1 in the rows to use.
    pub subset: Option<usize>,
    /// Other nodes that a row must have, such as its cluster. It is dropped where one is NaN.
    pub required: Vec<usize>,
    /// Effects to absorb. They stand in for the intercept.
    pub effects: Vec<Effect>,
    /// Their share of each value, once it is known. Rows are then read net of it.
    pub absorption: Option<std::sync::Arc<Absorption>>,
}

impl Design {
    /// A plain regression on `predictors` input columns, with the response in the column after.
    pub fn plain(predictors: usize, intercept: bool) -> Self {
        let terms = (0..predictors).map(|node| vec![Part::Numeric(node..node + 1)]).collect();
        Self {
            nodes: vec![Node::Input; predictors + 1],
            model: Model::new(intercept, terms),
            responses: vec![predictors],
            ..Self::default()
        }
    }

    /// Appends a node and returns its index.
    pub fn push(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// The same design, weighted by one more input column.
    pub fn weighted(mut self) -> Self {
        self.weight = Some(self.push(Node::Input));
        self
    }

    /// How many columns one variable of a term has.
    pub(crate) fn width_of(&self, part: &Part) -> usize {
        match *part {
            Part::Numeric(ref nodes) => nodes.len(),
            Part::Contrasts(f) => self.factors[f].contrast.width(self.factors[f].levels),
            Part::Indicators(factor) => self.factors[factor].levels,
        }
    }

    /// The columns that a variable of a term gives its factor's levels; none if it is numeric.
    pub(crate) fn coding_of(&self, part: &Part) -> Result<Vec<CodedColumn>> {
        let Some(factor) = part.factor() else { return Ok(Vec::new()) };
        let Factor { levels, ref contrast, .. } = self.factors[factor];
        match part {
            _ if levels < 2 => Err(Error::OneLevel { factor }),
            Part::Contrasts(_) => Ok(contrast.columns(levels)),
            _ => Ok((0..levels).map(|level| vec![(level, 1.0)]).collect()),
        }
    }

    /// How many columns a term has.
    pub fn term_width(&self, term: &Term) -> usize {
        term.iter().fold(1, |width, part| width.saturating_mul(self.width_of(part)))
    }
}
