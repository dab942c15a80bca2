//! Many fits at once, returned as a few flat arrays.

use numpy::{IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::columns::{Input, borrow, outputs, size};
use super::compute;
use super::errors::invalid;
use super::layout::PyLayout;
use crate::{Column, Error, Fit, Grouping, Statistics};

/// What the tables of many fits show of one.
pub struct Digest {
    /// The coefficients, then their standard errors. Empty if the fit failed.
    estimates: Vec<f64>,
    /// The fit statistics in their order, then the correct digits.
    statistics: [f64; 11],
    failure: Option<Error>,
    levels: Option<Vec<Vec<bool>>>,
}

impl Digest {
    pub fn new(outcome: crate::Result<Fit>, levels: Option<Vec<Vec<bool>>>) -> Self {
        let fit = match outcome {
            Ok(fit) => fit,
            Err(error) => {
                return Self {
                    estimates: Vec::new(),
                    statistics: [f64::NAN; 11],
                    failure: Some(error),
                    levels,
                };
            }
        };
        let Statistics { n, rank, df_resid, sigma, r2, adj_r2, f, loglik, ss_model, ss_resid } =
            fit.statistics();
        let (n, rank, df_resid) = (n as f64, rank as f64, df_resid as f64);
        Self {
            estimates: [fit.coefficients(), &fit.standard_errors()].concat(),
            statistics: [
                n,
                rank,
                df_resid,
                sigma,
                r2,
                adj_r2,
                f,
                loglik,
                ss_model,
                ss_resid,
                fit.digits(),
            ],
            failure: None,
            levels,
        }
    }
}

/// The fits' widths, coefficients, errors and statistics end to end; and by the index of the
/// fit, any failure and any levels that were dropped.
pub fn tabulate(py: Python<'_>, digests: Vec<Digest>) -> PyResult<Bound<'_, PyDict>> {
    let gather = |part: fn(&Digest) -> &[f64]| {
        digests.iter().flat_map(part).copied().collect::<Vec<_>>().into_pyarray(py)
    };
    let table = PyDict::new(py);
    table.set_item(
        "widths",
        PyArray1::from_iter(py, digests.iter().map(|fit| fit.estimates.len() as i64 / 2)),
    )?;
    table.set_item("coef", gather(|fit| &fit.estimates[..fit.estimates.len() / 2]))?;
    table.set_item("se", gather(|fit| &fit.estimates[fit.estimates.len() / 2..]))?;
    table.set_item("statistics", gather(|fit| &fit.statistics).reshape([digests.len(), 11])?)?;
    let (failures, levels) = (PyDict::new(py), PyDict::new(py));
    for (index, digest) in digests.into_iter().enumerate() {
        if let Some(error) = digest.failure {
            failures.set_item(index, PyErr::from(error).value(py))?;
        }
        if let Some(seen) = digest.levels {
            levels.set_item(index, seen)?;
        }
    }
    table.set_item("failures", failures)?;
    table.set_item("levels", levels)?;
    Ok(table)
}

#[pyclass(frozen, name = "Grouping", module = "linmod._core")]
pub struct PyGrouping(pub Grouping);

#[pymethods]
impl PyGrouping {
    #[new]
    fn new(codes: Bound<PyArray1<i32>>, count: usize) -> PyResult<Self> {
        // The lock stays held, so that no thread changes the codes between counting and placing.
        Ok(Self(Grouping::new(codes.readonly().as_slice()?, count)?))
    }

    #[staticmethod]
    fn whole(rows: usize) -> PyResult<Self> {
        Ok(Self(Grouping::whole(rows)?))
    }

    fn rows<'py>(&self, py: Python<'py>, group: usize) -> PyResult<Bound<'py, PyArray1<i64>>> {
        rows_of(py, &self.0, group)
    }

    /// The table of a fit for each group.
    fn fit<'py>(
        &self,
        py: Python<'py>,
        layout: &PyLayout,
        inputs: Vec<Input>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let fit = |sorted: &[Column]| self.0.fit(&layout.0, sorted, Digest::new);
        tabulate(py, with_sorted(py, &self.0, &borrow(&inputs)?, fit)?)
    }
}

pub fn rows_of<'py>(
    py: Python<'py>,
    groups: &Grouping,
    group: usize,
) -> PyResult<Bound<'py, PyArray1<i64>>> {
    let rows = groups.rows(group).ok_or_else(|| invalid("there is no such group"))?;
    Ok(PyArray1::from_iter(py, rows.into_iter().map(i64::from)))
}

/// Works on the columns in the order of their groups.
pub fn with_sorted<T: Send>(
    py: Python,
    groups: &Grouping,
    columns: &[Column],
    work: impl FnOnce(&[Column]) -> crate::Result<T> + Send,
) -> PyResult<T> {
    let (copies, mut result) = (if groups.is_sorted() { 0 } else { columns.len() }, None);
    outputs(py, (copies, groups.len()), |room| {
        // Each row has far more work than in one fit.
        result = Some(compute(py, 16 * size(columns), || work(&groups.sort(columns, room)?))?);
        Ok(())
    })?;
    Ok(result.expect("the work was done"))
}
