//! Least squares that reads its rows once.
//!
//! One blocked pass over borrowed columns reduces the rows to [`Moments`], the small matrix of
//! their cross-products. Coefficients, sums of squares and variance inflation follow from those
//! alone. The pass runs in `f64`, and again in double-double if fewer than ten digits would be
//! right. Results have the same bits for any number of threads.
//!
//! ```
//! use ndarray::array;
//!
//! let x = array![[1.0, 2.0], [2.0, 1.0], [3.0, 4.0], [4.0, 3.0], [5.0, 7.0], [6.0, 5.0]];
//! let y = x.column(0).mapv(|x| 1.0 + 2.0 * x) + array![0.1, -0.1, -0.1, 0.1, 0.0, 0.0];
//!
//! let fit = linmod::ols(x.view(), y.view())?;
//! assert!((fit.coefficients()[1] - 2.0).abs() < 0.1);
//! assert!(fit.statistics().r2 > 0.99 && fit.digits() >= 10.0);
//! println!("{:?} {:?}", fit.sequential_squares()?, fit.vif()?);
//! # Ok::<(), linmod::Error>(())
//! ```
//!
//! For factors, transforms and weights, describe a [`Design`], check it with [`Layout::new`] and
//! give its [`Column`]s to [`Fit::new`].

#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

mod design;
mod effects;
mod error;
mod fingerprint;
mod fit;
mod gram;
mod groups;
mod moments;
mod numeric;
mod penalty;
#[cfg(feature = "python")]
mod python;
mod rolling;
mod rows;
mod solve;
mod stats;
mod subsets;
#[cfg(test)]
mod testing;
mod validation;

pub use design::{
    AbsorbedEffect, Absorption, Binary, Bits, CodedColumn, Column, Contrast, Design, Effect,
    Factor, Id, InputSummary, Instruments, Layout, MAX_COEFFICIENTS, Missing, Model, Node, Overlap,
    Part, Stage, Survey, Term, Total, Unabsorbed, Unary, Values, encode, encode_ids, evaluate,
    may_repeat, totals,
};
pub use effects::{Absorber, MAX_INVERTED, find_leverages};
pub use error::{Error, Result};
pub use fingerprint::{ColumnSums, Fingerprint};
pub use fit::{Fit, ols};
pub use gram::Gram;
pub use groups::{
    CommonCoding, GroupedRows, Grouping, Lack, Levels, Member, RobustErrors, Sandwich,
};
pub use moments::{Moments, MomentsState, Precision, Weights};
pub use numeric::double::Double;
pub use numeric::matrix::MatrixView;
pub use numeric::parallel::{set_interrupt_check, set_threads, threads};
pub use numeric::real::Real;
pub use numeric::simd::simd_level;
pub use penalty::{Matrix, Path, Shrinkage};
pub use rolling::{HalfLife, MAX_ROLLING_COEFFICIENTS, Measure, Rolling, Span, Window};
pub use rows::{ClusterSums, Clusters, IntervalWidth, Quantity, Role, ScoreSquares};
pub use solve::{
    Arrangement, Columns, PROMISED_DIGITS, Refits, Relation, Rows, combination_errors,
    decorrelation, folded_product, inverse_roots, refits, semidefinite_root, turn,
    without_negatives,
};
pub use stats::{Scores, Statistics, TermSquares};
pub use subsets::Selection;
pub use validation::{FoldError, deal_folds};

#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct Manual;
