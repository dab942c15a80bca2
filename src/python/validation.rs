//! Folds and cross-validation.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::columns::{Input, borrow, size};
use super::compute;
use super::fit::PyFit;
use super::layout::{PyLayout, precision};
use super::moments::PyMoments;
use crate::{Fit, FoldError, Moments};

/// The fold of each of so many rows, from position `first` on.
#[pyfunction]
pub fn deal_folds(
    py: Python<'_>,
    first: u64,
    rows: usize,
    count: usize,
    seed: u64,
) -> PyResult<Bound<'_, PyArray1<i32>>> {
    let mut codes = vec![0; rows];
    compute(py, rows, || crate::deal_folds(first, count, seed, &mut codes))?;
    Ok(codes.into_pyarray(py))
}

#[pyfunction]
pub fn fold_moments(
    layout: &PyLayout,
    inputs: Vec<Input>,
    codes: PyReadonlyArray1<i32>,
    count: usize,
    precise: bool,
) -> PyResult<Vec<PyMoments>> {
    let (columns, folds) = (borrow(&inputs)?, (codes.as_slice()?, count));
    let moments = compute(codes.py(), size(&columns), || {
        Moments::of_folds(&layout.0, &columns, folds, precision(precise))
    })?;
    Ok(moments.into_iter().map(PyMoments::from).collect())
}

/// For each fold: its root mean squared error under least squares, how many levels it alone
/// has, and whether the promised digits are there.
#[pyfunction]
pub fn cross_validate(
    py: Python,
    folds: Vec<Bound<PyMoments>>,
) -> PyResult<Vec<(f64, usize, bool)>> {
    let folds: Vec<&Moments> = folds.iter().map(|fold| &*fold.get().0).collect();
    let work = folds.iter().map(|fold| fold.layout.columns.pow(2)).sum();
    let errors = compute(py, work, || Fit::cross_validate(&folds))?.into_iter();
    Ok(errors
        .map(|FoldError { rmse, unseen_levels, is_accurate }| (rmse, unseen_levels, is_accurate))
        .collect())
}

#[pyfunction]
pub fn errors_of_lone_rows<'py>(
    py: Python<'py>,
    fit: &PyFit,
    inputs: Vec<Input>,
    rows: Vec<usize>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let columns = borrow(&inputs)?;
    Ok(compute(py, rows.len() * 100, || fit.0.errors_of_lone_rows(&columns, &rows))?
        .into_pyarray(py))
}
