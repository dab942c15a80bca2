//! Results of several figures, each under its name.

use pyo3::prelude::*;

/// Defines a read-only Python class with these fields.
macro_rules! record {
    ($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* $(,)? }) => {
        $(#[$doc])*
        #[pyclass(frozen, get_all, module = "linmod._core")]
        pub struct $name { $(pub $field: $type),* }
    };
    // The same, made from the crate's struct of that name.
    ($(#[$doc:meta])* crate::$name:ident { $($field:ident: $type:ty),* $(,)? }) => {
        record!($(#[$doc])* $name { $($field: $type),* });
        impl From<crate::$name> for $name {
            fn from(crate::$name { $($field),* }: crate::$name) -> Self {
                Self { $($field),* }
            }
        }
    };
}

record!(
    /// How well a model fits.
    crate::Statistics {
        n: u64,
        rank: usize,
        df_resid: u64,
        sigma: f64,
        r2: f64,
        adj_r2: f64,
        f: f64,
        loglik: f64,
        ss_model: f64,
        ss_resid: f64,
    }
);

record!(
    /// What one term explains.
    crate::TermSquares { df: usize, sum_sq: f64 }
);

record!(
    /// An aliased column, as multiples of earlier ones.
    crate::Relation { column: usize, multiples: Vec<(usize, f64)> }
);

record!(
    /// One input over the complete rows, and how many dropped rows lack it.
    InputSummary { min: f64, max: f64, mean: f64, mean_lo: f64, missing: u64 }
);

record!(
    /// A weighted mean, and the root of the weighted sum of squares about it.
    Spread { mean: f64, norm: f64 }
);

impl From<(f64, f64)> for Spread {
    fn from((mean, norm): (f64, f64)) -> Self {
        Self { mean, norm }
    }
}
