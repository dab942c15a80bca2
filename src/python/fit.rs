//! A solved model, and its passes over rows.

use numpy::npyffi::NPY_ARRAY_WRITEABLE;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use super::columns::{Input, borrow, outputs, size, view};
use super::compute;
use super::errors::invalid;
use super::matrices;
use super::moments::PyMoments;
use super::results::{Relation, Spread, Statistics, TermSquares};
use crate::{Fit, IntervalWidth, Model, Quantity, Role, Stage, Term};

type PlainMatrix<'py> = Bound<'py, PyArray2<f64>>;
type Indices<'py> = (Bound<'py, PyArray1<i64>>, Bound<'py, PyArray2<i64>>);

#[pyclass(frozen, name = "Solution", module = "linmod._core")]
pub struct PyFit(pub Fit);

impl FromPyObject<'_, '_> for Role {
    type Error = PyErr;

    fn extract(object: Borrowed<PyAny>) -> PyResult<Self> {
        match &*object.extract::<PyBackedStr>()? {
            "fitted" => Ok(Self::Fitted),
            "observed" => Ok(Self::Observed),
            "new" => Ok(Self::New),
            _ => Err(invalid("there is no such role")),
        }
    }
}

impl FromPyObject<'_, '_> for Quantity {
    type Error = PyErr;

    fn extract(object: Borrowed<PyAny>) -> PyResult<Self> {
        Ok(match &*object.extract::<PyBackedStr>()? {
            "fitted" => Self::Fitted,
            "inestimable" => Self::Inestimable,
            "spread" => Self::Spread,
            "residual" => Self::Residual,
            "weight" => Self::Weight,
            "residual_share" => Self::ResidualShare,
            "leverage" => Self::Leverage,
            "std_resid" => Self::StandardizedResidual,
            "student_resid" => Self::StudentizedResidual,
            "cooks_d" => Self::CooksDistance,
            "dffits" => Self::Dffits,
            _ => return Err(invalid("there is no such quantity")),
        })
    }
}

fn read_only<'py>(py: Python<'py>, values: &[f64]) -> Bound<'py, PyArray1<f64>> {
    let array = PyArray1::from_slice(py, values);
    // SAFETY: the array is new, so nothing else refers to it. Proving that would double its cost.
    unsafe { (*array.as_array_ptr()).fields.flags &= !NPY_ARRAY_WRITEABLE };
    array
}

impl PyFit {
    /// The size of work on the small matrix alone.
    pub fn entries(&self) -> usize {
        self.0.coefficients().len().pow(2)
    }
}

#[pymethods]
impl PyFit {
    fn coefficients<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        read_only(py, self.0.coefficients())
    }

    fn standard_errors<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        read_only(py, &self.0.standard_errors())
    }

    fn statistics(&self) -> Statistics {
        self.0.statistics().into()
    }

    #[getter]
    fn digits(&self) -> f64 {
        self.0.digits()
    }

    #[getter]
    fn is_accurate(&self) -> bool {
        self.0.is_accurate()
    }

    /// Whether there is nothing to warn of: no aliasing, perfect fit, lost digits or lost rows.
    #[getter]
    fn is_ordinary(&self) -> bool {
        self.0.relations().is_empty()
            && self.0.moments().survey().dropped == 0
            && self.0.sigma() > 0.0
            && self.0.digits() >= crate::PROMISED_DIGITS
    }

    #[getter]
    fn is_precise(&self) -> bool {
        self.0.is_precise()
    }

    #[getter]
    fn is_ill_conditioned(&self) -> bool {
        self.0.is_ill_conditioned()
    }

    #[getter]
    fn residual_error(&self) -> f64 {
        self.0.residual_error()
    }

    #[getter]
    fn whitening_error(&self) -> f64 {
        self.0.whitening_error()
    }

    /// How many full columns the layout has.
    #[getter]
    fn full_columns(&self) -> usize {
        self.0.moments.layout.columns
    }

    fn precise_moments(&self, py: Python, inputs: Vec<Input>, role: Role) -> PyResult<PyMoments> {
        let columns = borrow(&inputs)?;
        Ok(PyMoments(compute(py, size(&columns), || self.0.precise_moments(&columns, role))?))
    }

    fn refined(&self, py: Python, moments: &PyMoments) -> PyResult<Self> {
        compute(py, self.entries(), || self.0.refined(moments.0.clone())).map(Self)
    }

    #[getter]
    fn moments(&self) -> PyMoments {
        PyMoments(self.0.moments().clone())
    }

    fn relations(&self) -> Vec<Relation> {
        self.0.relations().iter().cloned().map(Relation::from).collect()
    }

    fn inverse_root<'py>(&self, py: Python<'py>) -> PlainMatrix<'py> {
        self.0.inverse_root().into_pyarray(py)
    }

    /// The shared and the local indices of the whitened columns, and of the full columns.
    fn arrangements<'py>(&self, py: Python<'py>) -> [Indices<'py>; 2] {
        self.0.arrangements().map(|own| {
            let shared = own.shared.into_iter().map(|at| at as i64);
            (PyArray1::from_iter(py, shared), own.local.into_pyarray(py))
        })
    }

    #[getter]
    fn has_blocks(&self) -> bool {
        self.0.blocks().count > 0
    }

    fn in_order(&self, py: Python) -> PyResult<Self> {
        compute(py, self.entries(), || Ok(Self(self.0.in_order()?.into_owned())))
    }

    #[pyo3(signature = (submodel, whitened = None))]
    fn beyond<'py>(
        &self,
        py: Python<'py>,
        submodel: &Self,
        whitened: Option<Bound<PyArray1<f64>>>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let whitened = whitened.map(|whitened| view(&whitened).to_vec());
        let work = || self.0.beyond(&submodel.0, whitened.as_deref());
        Ok(compute(py, self.entries(), work)?.into_pyarray(py))
    }

    fn column_spreads(&self) -> Vec<Spread> {
        self.0.column_spreads().into_iter().map(Spread::from).collect()
    }

    fn submodel(&self, py: Python, intercept: bool, terms: Vec<Term>) -> PyResult<Self> {
        compute(py, self.entries(), || self.0.submodel(Model::new(intercept, terms))).map(Self)
    }

    /// Another regression of a model with instruments. Only a first stage has a `column`.
    fn stage(&self, py: Python, name: &str, column: usize) -> PyResult<Self> {
        let stage = match name {
            "first" => Stage::First(column),
            "control" => Stage::Control,
            "surplus" => Stage::Surplus,
            _ => return Err(invalid("there is no such stage")),
        };
        compute(py, self.entries(), || self.0.stage(stage)).map(Self)
    }

    /// The arguments of `stage` that gave this solution, if that did.
    #[getter]
    fn staged(&self) -> Option<(&'static str, usize)> {
        match self.0.model().instruments.as_ref()?.stage {
            Stage::First(column) => Some(("first", column)),
            Stage::Control => Some(("control", 0)),
            Stage::Surplus => Some(("surplus", 0)),
            _ => None,
        }
    }

    fn sequential_squares(&self, py: Python) -> PyResult<Vec<TermSquares>> {
        let squares = compute(py, self.entries(), || self.0.sequential_squares())?;
        Ok(squares.into_iter().map(TermSquares::from).collect())
    }

    fn extra_squares(
        &self,
        py: Python,
        term: usize,
        left_out: Vec<usize>,
    ) -> PyResult<TermSquares> {
        compute(py, self.entries(), || self.0.extra_squares(term, &left_out)).map(TermSquares::from)
    }

    fn vif(&self, py: Python) -> PyResult<Vec<f64>> {
        compute(py, self.entries(), || self.0.vif())
    }

    /// An array with a row for each wanted quantity.
    fn per_row<'py>(
        &self,
        py: Python<'py>,
        inputs: Vec<Input>,
        role: Role,
        wanted: Vec<Quantity>,
    ) -> PyResult<PlainMatrix<'py>> {
        let columns = borrow(&inputs)?;
        outputs(py, (wanted.len(), self.0.count_rows(&columns, role)?), |outputs| {
            compute(py, size(&columns), || self.0.per_row(&columns, role, &wanted, outputs))
        })
    }

    /// The predictions, errors and limits as four rows, and the rows that are extrapolated.
    fn intervals<'py>(
        &self,
        inputs: Vec<Input>,
        role: Role,
        multiplier: f64,
        noise: Bound<'py, PyArray1<f64>>,
        meat_root: Option<matrices::Matrix>,
    ) -> PyResult<(PlainMatrix<'py>, Bound<'py, PyArray1<usize>>)> {
        let (py, columns, mut outside) = (noise.py(), borrow(&inputs)?, Vec::new());
        let noise =
            view(&noise).to_slice().ok_or_else(|| invalid("the noise must be contiguous"))?;
        let width = IntervalWidth {
            multiplier,
            noise,
            meat_root: meat_root.as_ref().map(matrices::Matrix::view),
        };
        let results = outputs(py, (4, self.0.count_rows(&columns, role)?), |outputs| {
            outside =
                compute(py, size(&columns), || self.0.intervals(&columns, role, width, outputs))?;
            Ok(())
        })?;
        Ok((results, outside.into_pyarray(py)))
    }

    /// The transpose of the whitened rows.
    #[pyo3(signature = (inputs, role, onto = None))]
    fn whitened<'py>(
        &self,
        py: Python<'py>,
        inputs: Vec<Input>,
        role: Role,
        onto: Option<matrices::Matrix>,
    ) -> PyResult<PlainMatrix<'py>> {
        let (columns, onto) = (borrow(&inputs)?, onto.as_ref().map(matrices::Matrix::view));
        let count = onto.map_or(self.0.coefficients().len(), crate::MatrixView::rows);
        outputs(py, (count, self.0.count_rows(&columns, role)?), |outputs| {
            compute(py, size(&columns), || self.0.whitened_rows(&columns, role, onto, outputs))
        })
    }

    /// The transpose of the model matrix.
    fn model_matrix<'py>(
        &self,
        py: Python<'py>,
        inputs: Vec<Input>,
        role: Role,
    ) -> PyResult<PlainMatrix<'py>> {
        let columns = borrow(&inputs)?;
        outputs(py, (self.0.coefficients().len(), self.0.count_rows(&columns, role)?), |outputs| {
            compute(py, size(&columns), || self.0.model_matrix(&columns, role, outputs))
        })
    }
}
