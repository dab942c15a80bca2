//! A checked design, and the passes that start from it.

use std::sync::Arc;

use pyo3::prelude::*;

use super::columns::{Input, borrow, size};
use super::compute;
use super::effects_state::absorption_from;
use super::errors::interruptibly;
use super::fingerprint::PyFingerprint;
use super::fit::PyFit;
use super::many::{Summaries, Summary};
use super::moments::{PyMoments, state_from_dict};
use crate::{
    Design, Effect, Factor, Fit, Instruments, Layout, Model, Moments, Node, Precision, Stage, Term,
};

#[pyclass(frozen, name = "Layout", module = "linmod._core")]
pub struct PyLayout(pub Arc<Layout>);

pub fn precision(is_precise: bool) -> Precision {
    if is_precise { Precision::Precise } else { Precision::Fast }
}

#[pymethods]
impl PyLayout {
    #[new]
    #[pyo3(signature = (
        nodes, responses, terms = Vec::new(), *, intercept = true, factors = Vec::new(),
        offset = None, weight = None, subset = None, required = Vec::new(), effects = Vec::new(),
        instruments = None,
    ))]
    #[expect(clippy::too_many_arguments, reason = "Python passes them by name")]
    fn new(
        nodes: Vec<Node>,
        responses: Vec<usize>,
        terms: Vec<Term>,
        intercept: bool,
        factors: Vec<Factor>,
        offset: Option<usize>,
        weight: Option<usize>,
        subset: Option<usize>,
        required: Vec<usize>,
        effects: Vec<Effect>,
        instruments: Option<(usize, Vec<Term>)>,
    ) -> PyResult<Self> {
        let instruments = instruments.map(|(instrumented, terms)| Instruments {
            instrumented,
            terms,
            stage: Stage::Second,
        });
        let model = Model { intercept, terms, instruments };
        Ok(Self(Layout::new(Design {
            nodes,
            factors,
            model,
            responses,
            offset,
            weight,
            subset,
            required,
            effects,
            absorption: None,
        })?))
    }

    fn fit(&self, py: Python, inputs: Vec<Input>) -> PyResult<PyFit> {
        let columns = borrow(&inputs)?;
        compute(py, size(&columns) + self.0.sums, || Fit::new(&self.0, &columns)).map(PyFit)
    }

    /// Fits rows that Python sums: `sum(is_precise)` makes a pass, and gives this layout's moments.
    fn fit_passes(&self, py: Python, sum: Py<PyAny>) -> PyResult<PyFit> {
        let sum = |precision| {
            Python::attach(|py| {
                let moments = sum.bind(py).call1((precision == Precision::Precise,))?;
                Ok(Moments::clone(&moments.cast::<PyMoments>()?.get().0))
            })
        };
        py.detach(|| interruptibly(|| Fit::from_passes(sum))).map(PyFit)
    }

    /// A fit for each response.
    fn fit_each(&self, py: Python, inputs: Vec<Input>) -> PyResult<Summaries> {
        let columns = borrow(&inputs)?;
        let summary = |fit: &Fit| Summary::of_fit(fit, fit.coefficients().to_vec());
        let each = || Ok(Fit::each(&self.0, &columns)?.iter().map(summary).collect::<Vec<_>>());
        Summaries::new(py, &compute(py, size(&columns), each)?)
    }

    fn moments(&self, py: Python, inputs: Vec<Input>, precise: bool) -> PyResult<PyMoments> {
        let columns = borrow(&inputs)?;
        compute(py, size(&columns), || Moments::new(&self.0, &columns, precision(precise)))
            .map(PyMoments::from)
    }

    /// The same, with the fingerprint of some columns.
    fn watched_moments(
        &self,
        py: Python,
        inputs: Vec<Input>,
        precise: bool,
        watched: Vec<Input>,
    ) -> PyResult<(PyMoments, PyFingerprint)> {
        let (columns, watched) = (borrow(&inputs)?, borrow(&watched)?);
        let sum = || Moments::with_fingerprint(&self.0, &columns, precision(precise), &watched);
        let (moments, fingerprint) = compute(py, size(&columns), sum)?;
        Ok((moments.into(), PyFingerprint(fingerprint)))
    }

    /// Moments from the result of their `state`.
    fn restore(&self, state: &Bound<PyAny>) -> PyResult<PyMoments> {
        let mut layout = self.0.clone();
        if state.contains("absorption")? {
            let absorption = Some(Arc::new(absorption_from(&state.get_item("absorption")?)?));
            layout = Layout::new(Design { absorption, ..layout.design().clone() })?;
        }
        Ok(Moments::from_state(&layout, state_from_dict(state)?)?.into())
    }
}
