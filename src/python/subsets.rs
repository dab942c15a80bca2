//! Searches among a model's terms.

use std::time::{Duration, Instant};

use pyo3::prelude::*;

use super::compute;
use super::fit::PyFit;
use crate::Selection;

const REPORT_INTERVAL: Duration = Duration::from_millis(100);

#[pyclass(name = "Selection", module = "linmod._core")]
pub struct PySelection(Selection);

#[pymethods]
impl PySelection {
    #[new]
    fn new(py: Python, fit: &PyFit, chosen: Vec<usize>) -> PyResult<Self> {
        compute(py, usize::MAX, || Selection::new(&fit.0, &chosen)).map(Self)
    }

    fn rank_and_rss(&self) -> (usize, f64) {
        self.0.rank_and_rss()
    }

    fn after_each_move(&self, py: Python, terms: Vec<usize>) -> PyResult<Vec<(usize, f64)>> {
        compute(py, usize::MAX, || self.0.after_each_move(&terms))
    }

    fn make_move(&mut self, py: Python, term: usize) -> PyResult<()> {
        compute(py, usize::MAX, || self.0.make_move(term))
    }
}

/// `report` is called now and then with the share of the search that is done.
#[pyfunction]
pub fn best_subsets(
    py: Python,
    fit: &PyFit,
    margins: Vec<Vec<usize>>,
    most: usize,
    report: Py<PyAny>,
) -> PyResult<Vec<Vec<usize>>> {
    let (mut last, mut raised) = (Instant::now(), None);
    let progress = |done: f64| {
        if last.elapsed() > REPORT_INTERVAL {
            // Ctrl-C may arrive while Python is running the report.
            raised = Python::attach(|py| report.call1(py, (done,)).err());
            last = Instant::now();
        }
        raised.is_none()
    };
    let best = compute(py, usize::MAX, || fit.0.best_subsets(&margins, most, progress));
    raised.map_or(best, Err)
}
