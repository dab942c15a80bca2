//! Absorbed effects: what a solution says of them, and absorbing them from rows in batches.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::columns::{Input, borrow, size};
use super::compute;
use super::effects_state::{level_sums_from, level_sums_state};
use super::errors::invalid;
use super::fit::PyFit;
use super::layout::PyLayout;
use super::moments::PyMoments;
use crate::{Absorber, Absorption, Effect, Fit, Moments, Precision, find_leverages};

/// `(node, levels, has_level, slopes)`.
impl FromPyObject<'_, '_> for Effect {
    type Error = PyErr;

    fn extract(object: Borrowed<PyAny>) -> PyResult<Self> {
        let (node, levels, has_level, slopes) = object.extract()?;
        Ok(Self { node, levels, has_level, slopes })
    }
}

type Sets<'py> = Bound<'py, PyArray1<u32>>;

/// The absorbed effects of a solution.
#[pyclass(frozen, name = "Effects", module = "linmod._core")]
pub struct PyEffects {
    solution: Py<PyFit>,
    absorption: Arc<Absorption>,
}

#[pymethods]
impl PyEffects {
    #[new]
    fn new(solution: Py<PyFit>) -> PyResult<Self> {
        let absorption = solution.get().0.moments().layout().design().absorption.clone();
        Ok(Self {
            solution,
            absorption: absorption.ok_or_else(|| invalid("no effects are absorbed"))?,
        })
    }

    #[getter]
    fn rank(&self) -> u64 {
        self.absorption.rank
    }

    #[getter]
    fn is_rank_exact(&self) -> bool {
        self.absorption.is_rank_exact
    }

    #[getter]
    fn singletons(&self) -> u64 {
        self.absorption.singletons
    }

    /// For each effect, how many levels are in a row of the fit.
    fn levels(&self) -> Vec<usize> {
        self.absorption.effects.iter().map(|effect| effect.levels_in_fit().count()).collect()
    }

    /// For each effect, which levels have an estimate.
    fn seen<'py>(&self, py: Python<'py>) -> Vec<Bound<'py, PyArray1<bool>>> {
        self.absorption.effects.iter().map(|x| PyArray1::from_slice(py, &x.is_seen)).collect()
    }

    /// For each effect that has a partner: that, and the connected set of each level of the two.
    fn overlaps<'py>(&self, py: Python<'py>) -> Vec<Option<(usize, Sets<'py>, Sets<'py>)>> {
        let sets = |sets: &[u32]| PyArray1::from_slice(py, sets);
        let overlaps = self.absorption.effects.iter().map(|effect| effect.overlap.as_ref());
        overlaps.map(|x| x.map(|x| (x.partner, sets(&x.own_sets), sets(&x.partner_sets)))).collect()
    }

    fn coefficients<'py>(&self, py: Python<'py>) -> (Vec<Bound<'py, PyArray1<f64>>>, f64) {
        let (effects, constant) = self.solution.get().0.effects();
        (effects.into_iter().map(|x| x.into_pyarray(py)).collect(), constant)
    }

    fn explained_columns(&self) -> Vec<(usize, Option<usize>)> {
        self.solution.get().0.explained_columns()
    }

    #[getter]
    fn has_leverages(&self) -> bool {
        self.absorption.variances.get().is_some()
    }

    /// The precise moments of the same fit, from the sums of its rows, as in `LevelSums.fit`.
    fn corrected(&self, sums: &PyLevelSums, again: Bound<PyAny>) -> PyResult<PyMoments> {
        let fit = sums.solve(again.py(), Some(&again), true)?;
        if let Some((own, known)) = fit.absorption().zip(self.absorption.variances.get()) {
            own.variances.get_or_init(|| known.clone());
        }
        Ok(PyMoments(fit.moments))
    }

    fn find_leverages(&self, py: Python, sums: &PyLevelSums) -> PyResult<()> {
        let moments = sums.take()?;
        compute(py, usize::MAX, || find_leverages(&self.absorption, moments))
    }
}

/// Moments with their sums by level. They can be large, so they merge in place and are used up.
#[pyclass(frozen, name = "LevelSums", module = "linmod._core")]
pub struct PyLevelSums(Mutex<Option<Moments>>);

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn used_up() -> PyErr {
    invalid("these sums are used up")
}

impl PyLevelSums {
    fn take(&self) -> PyResult<Moments> {
        locked(&self.0).take().ok_or_else(used_up)
    }

    fn copy(&self) -> PyResult<Moments> {
        locked(&self.0).clone().ok_or_else(used_up)
    }
}

#[pymethods]
impl PyLevelSums {
    /// Sums some rows: as they are, or else net of the shares that `net` has taken, in its precision.
    #[new]
    #[pyo3(signature = (layout, inputs, net = None))]
    fn new(
        py: Python,
        layout: &PyLayout,
        inputs: Vec<Input>,
        net: Option<&PyMoments>,
    ) -> PyResult<Self> {
        let columns = borrow(&inputs)?;
        let mut moments = compute(py, size(&columns), || match net {
            None => Moments::new(&layout.0, &columns, Precision::Fast),
            Some(net) => Moments::new(&net.0.layout().summing_levels(), &columns, net.0.precision),
        })?;
        moments.layout = layout.0.clone();
        Ok(Self(Mutex::new(Some(moments))))
    }

    #[staticmethod]
    fn restore(layout: &PyLayout, state: &Bound<PyAny>) -> PyResult<Self> {
        let mut moments = Moments::from_state(&layout.0, super::moments::state_from_dict(state)?)?;
        moments.by_level = Some(level_sums_from(&layout.0, &state.get_item("by_level")?)?);
        Ok(Self(Mutex::new(Some(moments))))
    }

    fn state<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let mut moments = self.copy()?;
        let sums = moments.by_level.take().ok_or_else(|| invalid("no effects are absorbed"))?;
        let state = PyMoments::from(moments).state(py)?;
        state.set_item("by_level", level_sums_state(py, sums))?;
        Ok(state)
    }

    /// The moments without their sums by level, for their counts.
    fn moments(&self) -> PyResult<PyMoments> {
        let moments = locked(&self.0);
        let moments = moments.as_ref().ok_or_else(used_up)?;
        Ok(Moments::from_state(moments.layout(), moments.state())?.into())
    }

    /// These sums are used up, since a copy of them would double the memory.
    fn merged(&self, py: Python, other: &Self) -> PyResult<Self> {
        let (other, mut total) = (other.copy()?, self.take()?);
        compute(py, usize::MAX, || total.merge(other))?;
        Ok(Self(Mutex::new(Some(total))))
    }

    /// Absorbs the effects and solves. `again(net)` sums all the rows net of the shares so far,
    /// and is called while that would add digits.
    #[pyo3(signature = (again = None))]
    fn fit(&self, py: Python, again: Option<Bound<PyAny>>) -> PyResult<PyFit> {
        self.solve(py, again.as_ref(), false).map(PyFit)
    }
}

impl PyLevelSums {
    fn solve(&self, py: Python, again: Option<&Bound<PyAny>>, is_precise: bool) -> PyResult<Fit> {
        let moments = self.take()?;
        let mut absorber = compute(py, usize::MAX, || Absorber::new(moments))?;
        loop {
            let solve =
                || compute(py, usize::MAX, || Fit::from_moments(absorber.moments().clone()));
            let Some(again) = again else { return solve() };
            let fit = (!absorber.is_premature(is_precise)).then(solve).transpose()?;
            let Some(net) = absorber.next_pass(fit.as_slice())? else {
                return fit.map_or_else(solve, Ok);
            };
            let moments = again.call1((PyMoments(net),))?.cast::<Self>()?.get().take()?;
            compute(py, usize::MAX, || absorber.correct(moments))?;
        }
    }
}
