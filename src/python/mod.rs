//! The extension module `linmod._core`: the only code that knows Python.

#[cfg(target_os = "linux")]
mod allocator;
mod arrow;
mod columns;
mod design;
mod effects;
mod effects_state;
mod encode;
mod errors;
mod fingerprint;
mod fit;
mod gram;
mod layout;
mod many;
mod matrices;
mod meat;
mod moments;
mod penalty;
mod results;
mod rolling;
mod scores;
mod subsets;
mod validation;

use pyo3::prelude::*;

#[pymodule(name = "_core")]
mod core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::arrow::ArrowColumn;
    #[pymodule_export]
    use super::design::{contrast_matrix, evaluate, totals};
    #[pymodule_export]
    use super::effects::{PyEffects, PyLevelSums};
    #[pymodule_export]
    use super::encode::encode;
    #[pymodule_export]
    use super::fingerprint::PyFingerprint;
    #[pymodule_export]
    use super::fit::PyFit;
    #[pymodule_export]
    use super::gram::PyGram;
    #[pymodule_export]
    use super::layout::PyLayout;
    #[pymodule_export]
    use super::many::{PyCommonCoding, PyGrouping, Summaries};
    #[pymodule_export]
    use super::matrices::{add, bartlett, inverse_roots, multiply, product, refits, sum_by};
    #[pymodule_export]
    use super::meat::{
        combination_errors, decorrelation, folded_product, semidefinite_root, turn,
        without_negatives,
    };
    #[pymodule_export]
    use super::moments::PyMoments;
    #[pymodule_export]
    use super::penalty::{PyMatrix, PyPath, predict};
    #[pymodule_export]
    use super::results::{InputSummary, Relation, Spread, Statistics, TermSquares};
    #[pymodule_export]
    use super::rolling::PyRolling;
    #[pymodule_export]
    use super::scores::{
        cluster_products, cluster_scores, combinations, folded_inverse_root, may_repeat, projected,
        score_squares, whitening,
    };
    #[pymodule_export]
    use super::subsets::{PySelection, best_subsets};
    #[pymodule_export]
    use super::validation::{cross_validate, deal_folds, errors_of_lone_rows, fold_moments};

    #[pymodule_export]
    const MAX_COEFFICIENTS: usize = crate::MAX_COEFFICIENTS;
    #[pymodule_export]
    const MAX_INVERTED: usize = crate::MAX_INVERTED;
    #[pymodule_export]
    const PROMISED_DIGITS: f64 = crate::PROMISED_DIGITS;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn set_threads(count: usize) {
        crate::set_threads(count);
    }

    #[pyfunction]
    fn threads() -> usize {
        crate::threads()
    }

    #[pyfunction]
    fn simd_level() -> &'static str {
        crate::simd_level()
    }

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        crate::set_interrupt_check(super::errors::is_interrupted);
        // Nothing imports every name, and the stub would have to list each one twice.
        module.delattr("__all__")
    }
}

/// Below this many values, work ends sooner than the interpreter's lock could change hands.
const BRIEF: usize = 20_000;

/// Runs work on about `values` numbers, letting other Python threads run unless it is brief.
fn compute<T: Send>(
    py: Python,
    values: usize,
    work: impl FnOnce() -> crate::Result<T> + Send,
) -> PyResult<T> {
    Ok(if values < BRIEF { work() } else { py.detach(|| errors::interruptibly(work)) }?)
}
