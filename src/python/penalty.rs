//! Penalised fits from wide rows, their paths, and predictions from any coefficients.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, ToPyArray};
use pyo3::prelude::*;

use super::columns::{Input, borrow, outputs, size};
use super::compute;
use super::errors::invalid;
use super::gram::PyGram;
use super::layout::PyLayout;
use crate::{Matrix, Path, Role, Shrinkage};

/// Work on rows always lets other threads run.
const LONG: usize = usize::MAX;

/// `(l1_ratio, standardize)`.
impl FromPyObject<'_, '_> for Shrinkage {
    type Error = PyErr;

    fn extract(object: Borrowed<PyAny>) -> PyResult<Self> {
        let (l1_ratio, standardize) = object.extract()?;
        Ok(Self { l1_ratio, standardize })
    }
}

#[pyclass(frozen, get_all, name = "Path", module = "linmod._core")]
pub struct PyPath {
    columns: Py<PyArray1<isize>>,
    slopes: Py<PyArray2<f64>>,
    intercepts: Py<PyArray1<f64>>,
    mse: Py<PyArray1<f64>>,
}

impl PyPath {
    pub fn new(py: Python, Path { columns, slopes, intercepts, mse }: Path) -> Self {
        Self {
            columns: PyArray1::from_iter(py, columns.iter().map(|&j| j as isize)).unbind(),
            slopes: slopes.into_pyarray(py).unbind(),
            intercepts: intercepts.into_pyarray(py).unbind(),
            mse: mse.into_pyarray(py).unbind(),
        }
    }
}

#[pyclass(frozen, name = "Matrix", module = "linmod._core")]
pub struct PyMatrix(Matrix);

type Compressed<'py> =
    (PyReadonlyArray1<'py, usize>, PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, f64>);

#[pymethods]
impl PyMatrix {
    #[staticmethod]
    fn dense(
        py: Python,
        inputs: Vec<Input>,
        weights: Option<Input>,
        intercept: bool,
    ) -> PyResult<Self> {
        let (columns, weights) = (borrow(&inputs)?, borrow(weights.as_slice())?);
        compute(py, LONG, || Matrix::dense(&columns, weights.first(), intercept)).map(Self)
    }

    #[staticmethod]
    fn sparse(
        py: Python,
        x: Compressed,
        y: Input,
        weights: Option<Input>,
        intercept: bool,
    ) -> PyResult<Self> {
        let (y, weights) = (borrow(std::slice::from_ref(&y))?, borrow(weights.as_slice())?);
        let y = y.first().ok_or_else(|| invalid("there is no response"))?;
        let x = (x.0.as_slice()?, x.1.as_slice()?, x.2.as_slice()?);
        compute(py, LONG, || Matrix::sparse(x, y, weights.first(), intercept)).map(Self)
    }

    #[staticmethod]
    fn of_design(py: Python, layout: &PyLayout, inputs: Vec<Input>) -> PyResult<Self> {
        let columns = borrow(&inputs)?;
        compute(py, LONG, || Matrix::of_design(&layout.0, &columns)).map(Self)
    }

    fn weights<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.0.weights().to_pyarray(py)
    }

    fn means<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        Ok(self.0.means_and_standard_deviations()?.0.into_pyarray(py))
    }

    fn standard_deviations<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        Ok(self.0.means_and_standard_deviations()?.1.into_pyarray(py))
    }

    fn grams(&self, codes: PyReadonlyArray1<i32>, asked: Vec<i32>) -> PyResult<Vec<PyGram>> {
        let folds = codes.as_slice()?;
        let grams = compute(codes.py(), LONG, || self.0.grams(folds, &asked))?;
        Ok(grams.into_iter().map(PyGram).collect())
    }

    fn largest_penalty(&self, standardize: bool) -> PyResult<f64> {
        Ok(self.0.largest_penalty(standardize)?)
    }

    fn path(&self, py: Python, shrinkage: Shrinkage, penalties: Vec<f64>) -> PyResult<PyPath> {
        Ok(PyPath::new(py, compute(py, LONG, || self.0.path(shrinkage, &penalties))?))
    }

    fn cross_validate(
        &self,
        codes: PyReadonlyArray1<i32>,
        asked: Vec<i32>,
        shrinkage: Shrinkage,
        penalties: Vec<f64>,
    ) -> PyResult<Vec<Vec<f64>>> {
        let folds = (codes.as_slice()?, &asked[..]);
        compute(codes.py(), LONG, || self.0.cross_validate(folds, shrinkage, &penalties))
    }
}

/// The model's value in each row, as an array of one row.
#[pyfunction]
pub fn predict<'py>(
    layout: &PyLayout,
    coefficients: PyReadonlyArray1<'py, f64>,
    inputs: Vec<Input>,
    role: Role,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (py, layout, columns) = (coefficients.py(), &layout.0, borrow(&inputs)?);
    let (coefficients, rows) =
        (coefficients.as_slice()?, layout.plan_for(role).count_rows(&layout.nodes, &columns)?);
    outputs(py, (1, rows), |mut outputs| {
        compute(py, size(&columns), || layout.predict(coefficients, role, &columns, outputs[0]))
    })
}
