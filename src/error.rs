//! Everything that can go wrong, in one place.

use std::fmt;

/// Why a fit or a pass over the rows failed. Nodes, rows and factors count from zero.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Error {
    /// The design contradicts itself or does not match its columns.
    Invalid(&'static str),
    /// A variable is infinite, or NaN although its inputs are present.
    NotFinite { node: usize, row: usize, value: f64 },
    /// A weight is below zero.
    NegativeWeight { row: usize, value: f64 },
    /// The weights, or products of the variables, are near the ends of the range of `f64`.
    Overflow,
    /// No complete row has a positive weight.
    NoRows,
    /// Each row is alone in a level of an effect, or becomes so as others go.
    OnlySingletons,
    /// A factor needs contrasts but has fewer than two levels.
    OneLevel { factor: usize },
    /// Some levels are in no complete row. For each factor, which levels are in one.
    UnusedLevels(Vec<Vec<bool>>),
    /// The instruments do not move each instrumented column apart from the others. Columns and
    /// instruments that repeat others are not counted.
    Unidentified { columns: usize, instruments: usize },
    /// The model is past a stated limit.
    TooLarge { what: &'static str, limit: usize },
    /// The columns no longer hold the values that were fitted.
    DataChanged,
    /// A result needs more digits than the fit has. [`Fit::refined`](crate::Fit::refined) gives them.
    NeedsPrecision,
    /// The pass needs the effects' part of the leverages. See [`find_leverages`](crate::find_leverages).
    NeedsLeverages,
    /// The check given to [`set_interrupt_check`](crate::set_interrupt_check) asked to stop.
    Interrupted,
}

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// The same error, with any row that it names counted in another way.
    pub(crate) fn with_row(mut self, renumber: impl FnOnce(usize) -> usize) -> Self {
        if let Self::NotFinite { row, .. } | Self::NegativeWeight { row, .. } = &mut self {
            *row = renumber(*row);
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(why) => write!(f, "{why}"),
            Self::NotFinite { node, row, value } => {
                write!(f, "variable {node} is {value} at row {row}")
            }
            Self::NegativeWeight { row, value } => {
                write!(f, "the weight at row {row} is {value}, but weights cannot be negative")
            }
            Self::Overflow => {
                write!(
                    f,
                    "the weights, or products of the variables, are too extreme to sum; rescale them"
                )
            }
            Self::NoRows => write!(f, "no complete row has a positive weight"),
            Self::OnlySingletons => write!(
                f,
                "the effects fit every row exactly, as each is alone in a level; absorb coarser ones"
            ),
            Self::OneLevel { factor } => write!(f, "factor {factor} has only one level"),
            Self::UnusedLevels(_) => write!(f, "a factor has a level that is in no complete row"),
            Self::Unidentified { columns, instruments } if instruments < columns => write!(
                f,
                "each instrumented column needs an instrument of its own, but there are {columns} \
                 of the one and {instruments} of the other, leaving out any that repeat other terms"
            ),
            Self::Unidentified { .. } => write!(
                f,
                "beyond the other terms, the instruments cannot tell the instrumented columns apart; \
                 each needs an instrument of its own that is related to it"
            ),
            Self::TooLarge { what, limit } => {
                write!(f, "the model needs over {} {what}", with_commas(*limit))
            }
            Self::DataChanged => {
                write!(f, "the data were changed in place after the fit; fit again, or fit a copy")
            }
            Self::NeedsLeverages => write!(f, "this needs the leverages of the absorbed effects"),
            Self::NeedsPrecision => write!(f, "an extreme row needs the precise pass"),
            Self::Interrupted => write!(f, "interrupted"),
        }
    }
}

fn with_commas(number: usize) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", with_commas(thousands), number % 1000),
    }
}

impl std::error::Error for Error {}

/// `Ok` if the condition holds, and [`Error::Invalid`] otherwise.
pub(crate) fn require(condition: bool, why: &'static str) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::Invalid(why)) }
}
