//! What is worked out from a sandwich's meat and its noise.

use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;

use super::columns::view;
use super::compute;
use super::matrices::{Matrix, in_precision, to_python};
use crate::{Arrangement, Double};

impl FromPyObject<'_, '_> for Arrangement {
    type Error = PyErr;

    fn extract(object: Borrowed<PyAny>) -> PyResult<Self> {
        let (shared, local): (Bound<PyArray1<i64>>, Bound<PyArray2<i64>>) = object.extract()?;
        let shared = view(&shared).iter().map(|&at| at as usize).collect();
        Ok(Self { shared, local: view(&local).to_owned() })
    }
}

/// The errors, and the roots of their noise.
#[pyfunction]
pub fn combination_errors<'py>(
    columns: Matrix<'py>,
    images: Matrix<'py>,
    noise: Bound<'py, PyArray1<f64>>,
    at: Option<Arrangement>,
) -> PyResult<[Bound<'py, PyArray1<f64>>; 2]> {
    let (py, noise, columns) = (noise.py(), view(&noise).to_vec(), columns.view());
    in_precision!(of images => {
        let work = || crate::combination_errors(columns.convert().view(), images.view(), &noise, at.as_ref());
        Ok(compute(py, images.len(), work)?.map(|each| each.into_pyarray(py)))
    })
}

#[pyfunction]
pub fn folded_product<'py>(
    py: Python<'py>,
    meat: Matrix<'py>,
    columns: Matrix<'py>,
    at: Arrangement,
) -> PyResult<Bound<'py, PyAny>> {
    let columns = columns.view();
    in_precision!(of meat => {
        let work = || crate::folded_product(meat.view(), columns.convert().view(), &at);
        Ok(to_python(py, compute(py, meat.len(), work)?))
    })
}

#[pyfunction]
pub fn decorrelation(
    covariance: Bound<'_, PyArray2<f64>>,
) -> PyResult<Option<(Bound<'_, PyAny>, f64)>> {
    let (py, covariance) = (covariance.py(), view(&covariance));
    let found = compute(py, covariance.len(), || crate::decorrelation(covariance))?;
    Ok(found.map(|(inverse, trace)| (to_python(py, inverse), trace)))
}

/// The turn, and its transpose's inverse.
#[pyfunction]
pub fn turn<'py>(
    meat: Bound<'py, PyArray2<Double>>,
    noise: Bound<'py, PyArray1<f64>>,
) -> PyResult<[Bound<'py, PyAny>; 2]> {
    let (py, meat, noise) = (meat.py(), view(&meat), view(&noise).to_vec());
    Ok(compute(py, meat.len(), || crate::turn(meat, &noise))?.map(|matrix| to_python(py, matrix)))
}

/// The meat and its noise.
#[pyfunction]
pub fn without_negatives<'py>(
    meat: Matrix<'py>,
    noise: Bound<'py, PyArray1<f64>>,
    root: Bound<'py, PyArray2<Double>>,
    guess: Bound<'py, PyArray2<f64>>,
) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyArray1<f64>>)> {
    let (py, noise, root, guess) = (noise.py(), view(&noise), view(&root), view(&guess));
    in_precision!(of meat => {
        let work = || crate::without_negatives(meat, noise, root, guess);
        let (meat, noise) = compute(py, 16 * meat.len(), work)?;
        Ok((to_python(py, meat), noise.into_pyarray(py)))
    })
}

/// The root, and in how many directions it is zero.
#[pyfunction]
pub fn semidefinite_root<'py>(
    matrix: Matrix<'py>,
    noise: Bound<'py, PyArray1<f64>>,
    shift: f64,
    at: Option<Arrangement>,
) -> PyResult<(Bound<'py, PyAny>, usize)> {
    let (py, noise) = (noise.py(), view(&noise).to_vec());
    in_precision!(of matrix => {
        let work = || crate::semidefinite_root(matrix, &noise, shift, at.as_ref());
        let (root, nullity) = compute(py, matrix.len(), work)?;
        Ok((to_python(py, root), nullity))
    })
}
