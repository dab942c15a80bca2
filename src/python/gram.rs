//! Centred cross-products, and the penalised fits that follow from them.

use numpy::{IntoPyArray, PyArray1, PyArray2, ToPyArray};
use pyo3::prelude::*;

use super::columns::{Input, borrow, size, view};
use super::compute;
use super::moments::PyMoments;
use super::penalty::PyPath;
use crate::{Gram, Shrinkage};

#[pyclass(frozen, name = "Gram", module = "linmod._core")]
pub struct PyGram(pub Gram);

fn borrow_all<'a>(grams: &'a [Bound<PyGram>]) -> Vec<&'a Gram> {
    grams.iter().map(|gram| &gram.get().0).collect()
}

fn entries(grams: &[&Gram]) -> usize {
    grams.iter().map(|gram| gram.correlations().len()).sum()
}

#[pymethods]
impl PyGram {
    #[new]
    fn new(
        intercept: bool,
        total_weight: f64,
        means: Vec<f64>,
        standard_deviations: Vec<f64>,
        correlations: Bound<PyArray2<f64>>,
    ) -> PyResult<Self> {
        let matrix = view(&correlations);
        Ok(Self(Gram::from_parts(intercept, total_weight, &means, &standard_deviations, matrix)?))
    }

    /// One for each set of moments, of its design's own model.
    #[staticmethod]
    fn of_each(py: Python, moments: Vec<Bound<PyMoments>>) -> PyResult<Vec<Self>> {
        let moments: Vec<_> = moments.iter().map(|own| &*own.get().0).collect();
        let entries: usize = moments.iter().map(|own| own.layout.columns.pow(2)).sum();
        compute(py, entries, || {
            let convert = |(): &mut (), own| Gram::new(own).map(Self);
            crate::numeric::parallel::map(
                moments.into_iter(),
                10.0 * entries as f64,
                || (),
                convert,
            )
        })
    }

    #[staticmethod]
    fn merged(py: Python, parts: Vec<Bound<Self>>) -> PyResult<Self> {
        let parts = borrow_all(&parts);
        compute(py, entries(&parts), || Gram::merged(&parts)).map(Self)
    }

    #[staticmethod]
    fn cross_validate(
        py: Python,
        folds: Vec<Bound<Self>>,
        shrinkage: Shrinkage,
        penalties: Vec<f64>,
    ) -> PyResult<Vec<Vec<f64>>> {
        let folds = borrow_all(&folds);
        let work = entries(&folds) * penalties.len();
        compute(py, work, || Gram::cross_validate(&folds, shrinkage, &penalties))
    }

    #[getter]
    fn intercept(&self) -> bool {
        self.0.intercept()
    }

    #[getter]
    fn total_weight(&self) -> f64 {
        self.0.total_weight()
    }

    fn means<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.0.means().into_pyarray(py)
    }

    fn standard_deviations<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.0.standard_deviations().to_pyarray(py)
    }

    fn correlations<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray2<f64>> {
        self.0.correlations().to_pyarray(py)
    }

    fn largest_penalty(&self, standardize: bool) -> f64 {
        self.0.largest_penalty(standardize)
    }

    fn path(&self, py: Python, shrinkage: Shrinkage, penalties: Vec<f64>) -> PyResult<PyPath> {
        let work = entries(&[&self.0]) * penalties.len();
        Ok(PyPath::new(py, compute(py, work, || self.0.path(shrinkage, &penalties))?))
    }

    fn validate(
        &self,
        py: Python,
        test: &Self,
        shrinkage: Shrinkage,
        penalties: Vec<f64>,
    ) -> PyResult<Vec<f64>> {
        let work = entries(&[&self.0]) * penalties.len();
        compute(py, work, || self.0.validate(&test.0, shrinkage, &penalties))
    }

    fn ridge_left_out(
        &self,
        py: Python,
        inputs: Vec<Input>,
        weights: Option<Input>,
        standardize: bool,
        penalties: Vec<f64>,
    ) -> PyResult<Vec<f64>> {
        let (columns, weights) = (borrow(&inputs)?, borrow(weights.as_slice())?);
        compute(py, size(&columns), || {
            self.0.ridge_left_out(&columns, weights.first(), standardize, &penalties)
        })
    }
}
