//! Moments, to merge, to solve and to save.

use std::sync::Arc;

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::compute;
use super::effects_state::absorption_state;
use super::errors::invalid;
use super::fit::PyFit;
use super::layout::{PyLayout, precision};
use super::results;
use crate::error::require;
use crate::{Double, Fit, InputSummary, Moments, MomentsState, Precision, Survey, Weights};

#[pyclass(frozen, name = "Moments", module = "linmod._core")]
pub struct PyMoments(pub Arc<Moments>);

impl From<Moments> for PyMoments {
    fn from(moments: Moments) -> Self {
        Self(Arc::new(moments))
    }
}

#[pymethods]
impl PyMoments {
    #[getter]
    fn n(&self) -> u64 {
        self.0.n()
    }

    #[getter]
    fn dropped(&self) -> u64 {
        self.0.survey().dropped
    }

    #[getter]
    fn complete(&self) -> u64 {
        self.0.survey().complete
    }

    #[getter]
    fn total_weight(&self) -> f64 {
        self.0.total_weight()
    }

    #[getter]
    fn is_precise(&self) -> bool {
        self.0.precision() == Precision::Precise
    }

    #[getter]
    fn levels_seen(&self) -> Vec<Vec<bool>> {
        self.0.levels_seen().to_vec()
    }

    fn cell_weights<'py>(
        &self,
        py: Python<'py>,
        factors: Vec<usize>,
    ) -> PyResult<Option<Bound<'py, PyArray1<f64>>>> {
        let is_distinct = (0..factors.len()).all(|at| !factors[..at].contains(&factors[at]));
        require(is_distinct, "a factor is repeated")?;
        Ok(self.0.cell_weights(&factors).map(|weights| weights.into_pyarray(py)))
    }

    fn inputs(&self) -> Vec<results::InputSummary> {
        let Survey { inputs, complete, .. } = self.0.survey();
        let summary = |&InputSummary { min, max, sum, missing, .. }: &InputSummary| {
            let mean = sum.hi / *complete as f64;
            let mean_lo = (sum - Double::product(mean, *complete as f64)).hi / *complete as f64;
            results::InputSummary { min, max, mean, mean_lo, missing }
        };
        inputs.iter().map(summary).collect()
    }

    /// Of the first response, less any offset.
    fn response(&self) -> PyResult<results::Spread> {
        require(!self.0.layout().design().responses.is_empty(), "there is no response")?;
        Ok(self.0.mean_and_norm(0).into())
    }

    fn merged(&self, other: &Self) -> PyResult<Self> {
        let mut sum = Moments::clone(&self.0);
        sum.merge(Moments::clone(&other.0))?;
        Ok(sum.into())
    }

    fn with_levels(&self, codes: Vec<Vec<Option<usize>>>, counts: Vec<usize>) -> PyResult<Self> {
        Ok(self.0.with_levels(&codes, &counts)?.into())
    }

    /// The same sums, under a layout that differs only in its contrasts or its order of terms.
    fn under(&self, layout: &PyLayout) -> PyResult<Self> {
        Ok(Moments::from_state(&layout.0, self.0.state())?.into())
    }

    fn solve(&self, py: Python) -> PyResult<PyFit> {
        compute(py, self.0.layout.sums, || Fit::from_moments(self.0.clone())).map(PyFit)
    }

    /// Plain lists and numbers, from which the layout restores these moments.
    pub fn state<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let MomentsState {
            precision,
            shifts,
            scales,
            magnitudes,
            sums,
            pinned,
            seen,
            weights,
            survey,
        } = self.0.state();
        let state = PyDict::new(py);
        state.set_item("precise", precision == Precision::Precise)?;
        state.set_item("complete", survey.complete)?;
        state.set_item("dropped", survey.dropped)?;
        state.set_item("weights", (weights.zeros, weights.least, weights.sum_of_logs))?;
        let input = |x: &InputSummary| (x.min, x.max, x.sum.hi, x.missing, x.rounding);
        state.set_item("inputs", survey.inputs.iter().map(input).collect::<Vec<_>>())?;
        state.set_item("seen", seen)?;
        state.set_item("shifts", shifts)?;
        state.set_item("scales", scales)?;
        state.set_item("magnitudes", magnitudes)?;
        state.set_item("sums_hi", sums.iter().map(|sum| sum.hi).collect::<Vec<_>>())?;
        state.set_item("sums_lo", sums.iter().map(|sum| sum.lo).collect::<Vec<_>>())?;
        if !pinned.is_empty() {
            state.set_item("pinned", pinned)?;
        }
        if let Some(absorption) = self.0.layout().absorption() {
            state.set_item("absorption", absorption_state(py, absorption)?)?;
        }
        Ok(state)
    }
}

pub fn state_from_dict(state: &Bound<PyAny>) -> PyResult<MomentsState> {
    let item = |key: &str| state.get_item(key);
    // JSON turns tuples into lists.
    let tuple = |list: Bound<'_, PyAny>| {
        list.cast_into::<pyo3::types::PySequence>()?.to_tuple().map(Bound::unbind)
    };
    let py = state.py();
    let input = |list: PyResult<_>| {
        let (min, max, sum, missing, rounding): (_, _, f64, _, _) = tuple(list?)?.extract(py)?;
        Ok(InputSummary { min, max, sum: sum.into(), missing, rounding })
    };
    let (hi, lo): (Vec<f64>, Vec<f64>) = (item("sums_hi")?.extract()?, item("sums_lo")?.extract()?);
    if hi.len() != lo.len() {
        return Err(invalid("the moments' two halves differ in length"));
    }
    let (zeros, least, sum_of_logs) = tuple(item("weights")?)?.extract(py)?;
    Ok(MomentsState {
        precision: precision(item("precise")?.extract()?),
        shifts: item("shifts")?.extract()?,
        scales: item("scales")?.extract()?,
        magnitudes: item("magnitudes")?.extract()?,
        sums: hi.into_iter().zip(lo).map(|(hi, lo)| Double { hi, lo }).collect(),
        pinned: if state.contains("pinned")? { item("pinned")?.extract()? } else { Vec::new() },
        seen: item("seen")?.extract()?,
        weights: Weights { zeros, least, sum_of_logs },
        survey: Survey {
            complete: item("complete")?.extract()?,
            dropped: item("dropped")?.extract()?,
            inputs: item("inputs")?.try_iter()?.map(input).collect::<PyResult<_>>()?,
            checksum: 0,
        },
    })
}
