//! The crate's errors as Python's, and Ctrl-C as the crate's.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;

use crate::Error;

pyo3::import_exception!(linmod.errors, ChangedDataError);
pyo3::import_exception!(linmod.errors, CoreError);
pyo3::import_exception!(linmod.errors, NeedsLeveragesError);
pyo3::import_exception!(linmod.errors, NeedsPrecisionError);
pyo3::import_exception!(linmod.errors, NegativeWeightError);
pyo3::import_exception!(linmod.errors, NoRowsError);
pyo3::import_exception!(linmod.errors, NotFiniteError);
pyo3::import_exception!(linmod.errors, OneLevelError);
pyo3::import_exception!(linmod.errors, TooLargeError);
pyo3::import_exception!(linmod.errors, UnusedLevelsError);

/// How often long work takes the interpreter's lock to look for signals.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

thread_local! {
    /// Set only on a thread that Python called.
    static LAST_POLL: Cell<Option<Instant>> = const { Cell::new(None) };
    static RAISED_BY_SIGNAL: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

pub fn interruptibly<T>(work: impl FnOnce() -> T) -> T {
    // The work may call back into Python, which may start work of its own.
    let outer = LAST_POLL.replace(Some(Instant::now()));
    let result = work();
    LAST_POLL.set(outer);
    result
}

pub fn is_interrupted() -> bool {
    if LAST_POLL.get().is_none_or(|last| last.elapsed() < POLL_INTERVAL) {
        return false;
    }
    let raised = Python::attach(|py| py.check_signals()).err();
    LAST_POLL.set(Some(Instant::now()));
    let is_raised = raised.is_some();
    RAISED_BY_SIGNAL.set(raised);
    is_raised
}

impl From<Error> for PyErr {
    /// Python knows the names behind the indices, so it gets the details to word the message.
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error {
            Error::Interrupted => {
                RAISED_BY_SIGNAL.take().unwrap_or_else(|| PyKeyboardInterrupt::new_err(()))
            }
            Error::NotFinite { node, row, value } => {
                NotFiniteError::new_err((message, node, row, value))
            }
            Error::NegativeWeight { row, value } => {
                NegativeWeightError::new_err((message, row, value))
            }
            Error::OneLevel { factor } => OneLevelError::new_err((message, factor)),
            Error::UnusedLevels(seen) => UnusedLevelsError::new_err((message, seen)),
            Error::NeedsLeverages => NeedsLeveragesError::new_err(message),
            Error::NeedsPrecision => NeedsPrecisionError::new_err(message),
            Error::NoRows => NoRowsError::new_err(message),
            Error::TooLarge { .. } => TooLargeError::new_err(message),
            Error::DataChanged => ChangedDataError::new_err(()),
            Error::Invalid(_)
            | Error::OnlySingletons
            | Error::Overflow
            | Error::Unidentified { .. } => CoreError::new_err(message),
        }
    }
}

/// The error for an argument that the Python package should never have passed.
pub fn invalid(why: &'static str) -> PyErr {
    Error::Invalid(why).into()
}
