//! A solution's whitened coordinates, and its scores summed over rows.

use numpy::{Element, IntoPyArray, PyArray1, PyArray2, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use super::columns::{Input, borrow, outputs, size, view};
use super::compute;
use super::errors::invalid;
use super::fit::PyFit;
use super::matrices::{Matrix, in_precision, to_python};
use crate::{ClusterSums, Clusters, Columns, Double, Role, Rows};

type Array<'py> = Bound<'py, PyAny>;

impl FromPyObject<'_, '_> for Columns {
    type Error = PyErr;

    fn extract(object: Borrowed<PyAny>) -> PyResult<Self> {
        match &*object.extract::<PyBackedStr>()? {
            "scored" => Ok(Self::Scored),
            "regressors" => Ok(Self::Regressors),
            "instruments" => Ok(Self::Instruments),
            _ => Err(invalid("there are no such columns")),
        }
    }
}

/// All the rows, or those of the folded matrix.
#[pyfunction]
#[pyo3(signature = (solution, columns, precise, *, folded = false))]
pub fn whitening<'py>(
    py: Python<'py>,
    solution: &PyFit,
    columns: Columns,
    precise: bool,
    folded: bool,
) -> PyResult<Array<'py>> {
    in_precision!(if precise, T => {
        let rows: Rows<T> = if folded { Rows::Folded } else { Rows::All };
        Ok(to_python(py, compute(py, solution.entries(), || solution.0.whitening(columns, rows))?))
    })
}

#[pyfunction]
pub fn folded_inverse_root<'py>(
    py: Python<'py>,
    solution: &PyFit,
    precise: bool,
) -> PyResult<Array<'py>> {
    in_precision!(if precise, T => {
        let work = || solution.0.inverse_root_rows::<T>(Rows::Folded);
        Ok(to_python(py, compute(py, solution.entries(), work)?))
    })
}

/// Combinations of the full columns, with a row for each and a column for each input row.
#[pyfunction]
pub fn projected<'py>(
    py: Python<'py>,
    solution: &PyFit,
    inputs: Vec<Input>,
    role: Role,
    onto: Matrix,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (fit, columns) = (&solution.0, borrow(&inputs)?);
    in_precision!(of onto => outputs(py, (onto.nrows(), fit.count_rows(&columns, role)?), |outputs| {
        compute(py, size(&columns), || fit.projected_rows(&columns, role, onto, outputs))
    }))
}

/// The values `L b`, in double-double, and the columns `K L'`.
#[pyfunction]
pub fn combinations<'py>(
    solution: &PyFit,
    rows: Bound<'py, PyArray2<Double>>,
    precise: bool,
) -> PyResult<(Bound<'py, PyArray1<Double>>, Array<'py>)> {
    let (py, rows) = (rows.py(), view(&rows));
    in_precision!(if precise, T => {
        let (values, whitened) = compute(py, solution.entries() + rows.len(), || solution.0.combinations::<T>(rows))?;
        Ok((values.into_pyarray(py), to_python(py, whitened)))
    })
}

/// The matrix, or some rows times it; and the rows of leverage one.
#[pyfunction]
pub fn score_squares<'py>(
    solution: Bound<'py, PyFit>,
    inputs: Vec<Input>,
    role: Role,
    power: i32,
    left_out: Option<numpy::PyReadonlyArray1<bool>>,
    precise: bool,
    left: Option<Bound<PyArray2<Double>>>,
) -> PyResult<(Array<'py>, Vec<usize>)> {
    let left_out = left_out.as_ref().map(|marks| marks.as_slice()).transpose()?;
    let (py, fit, columns) = (solution.py(), &solution.get().0, borrow(&inputs)?);
    if let Some(left) = left.as_ref().map(view) {
        let work = || fit.times_score_squares(left, &columns, role, power, left_out);
        let sums = compute(py, size(&columns), work)?;
        return Ok((to_python(py, sums.matrix), sums.undefined_rows));
    }
    in_precision!(if precise, T => {
        let sums = compute(py, size(&columns), || fit.score_squares::<T>(&columns, role, power, left_out))?;
        Ok((to_python(py, sums.matrix), sums.undefined_rows))
    })
}

/// The dense columns, the places and values of the sparse entries, and which clusters are in use.
type Sums<'py> = (Array<'py>, Bound<'py, PyArray1<i64>>, Array<'py>, Bound<'py, PyArray1<bool>>);

fn sums_to_python<T: Element>(py: Python<'_>, sums: ClusterSums<T>) -> Sums<'_> {
    let (places, sparse): (Vec<_>, Vec<_>) = sums.sparse.into_iter().unzip();
    let sparse = sparse.into_pyarray(py).into_any();
    (to_python(py, sums.dense), places.into_pyarray(py), sparse, sums.is_used.into_pyarray(py))
}

#[pyfunction]
pub fn cluster_scores<'py>(
    solution: &PyFit,
    inputs: Vec<Input>,
    role: Role,
    codes: Bound<'py, PyArray1<i32>>,
    count: usize,
    precise: bool,
    combinations: Vec<Bound<PyArray1<Double>>>,
) -> PyResult<Sums<'py>> {
    let (py, columns, codes) = (codes.py(), borrow(&inputs)?, codes.readonly());
    let (fit, clusters) = (&solution.0, Clusters { codes: codes.as_slice()?, count });
    let combinations: Vec<_> = combinations.iter().map(|x| view(x).to_vec()).collect();
    in_precision!(if precise, T => {
        let work = || fit.cluster_scores::<T>(&columns, role, clusters, &combinations);
        Ok(sums_to_python(py, compute(py, size(&columns), work)?))
    })
}

#[pyfunction]
pub fn cluster_products<'py>(
    solution: &PyFit,
    inputs: Vec<Input>,
    role: Role,
    codes: Bound<'py, PyArray1<i32>>,
    count: usize,
    onto: Matrix,
) -> PyResult<Sums<'py>> {
    let (py, columns, codes) = (codes.py(), borrow(&inputs)?, codes.readonly());
    let (fit, clusters) = (&solution.0, Clusters { codes: codes.as_slice()?, count });
    in_precision!(of onto => {
        let work = || fit.cluster_products(&columns, role, clusters, onto);
        Ok(sums_to_python(py, compute(py, size(&columns), work)?))
    })
}

#[pyfunction]
pub fn may_repeat<'py>(
    py: Python<'py>,
    codes: Vec<numpy::PyReadonlyArray1<i32>>,
) -> PyResult<Bound<'py, PyArray1<bool>>> {
    let codes: Vec<_> = codes.iter().map(|codes| codes.as_slice()).collect::<Result<_, _>>()?;
    Ok(compute(py, codes.iter().map(|codes| codes.len()).sum(), || crate::may_repeat(&codes))?
        .into_pyarray(py))
}
