//! Matrices in either precision. In NumPy, a double-double is a record of `hi` and `lo`.

use ndarray::{Array2, Zip};
use numpy::{Element, IntoPyArray, PyArray1, PyArray2, PyArrayDescr, PyArrayDyn, PyArrayMethods};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use super::columns::view;
use super::compute;
use crate::error::require;
use crate::numeric::matrix;
use crate::{Double, MatrixView, Scores};

// SAFETY: `Double` is two `f64`s in C's layout, as the dtype says, and any bits are valid.
unsafe impl Element for Double {
    const IS_COPY: bool = true;

    fn get_dtype(py: Python<'_>) -> Bound<'_, PyArrayDescr> {
        static DTYPE: PyOnceLock<Py<PyArrayDescr>> = PyOnceLock::new();
        let make = || {
            let fields = vec![("hi", "f8"), ("lo", "f8")];
            let dtype = py.import("numpy")?.getattr("dtype")?.call1((fields, true))?;
            PyResult::Ok(dtype.cast_into()?.unbind())
        };
        DTYPE.get_or_try_init(py, make).expect("NumPy has records").bind(py).clone()
    }

    fn clone_ref(&self, _: Python<'_>) -> Self {
        *self
    }
}

/// A NumPy matrix of either precision.
pub enum Matrix<'py> {
    Plain(Bound<'py, PyArray2<f64>>),
    Precise(Bound<'py, PyArray2<Double>>),
}

impl<'py> FromPyObject<'_, 'py> for Matrix<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        match object.cast() {
            Ok(plain) => Ok(Self::Plain(plain.to_owned())),
            Err(_) => Ok(Self::Precise(object.cast()?.to_owned())),
        }
    }
}

impl Matrix<'_> {
    pub fn view(&self) -> MatrixView<'_> {
        match self {
            Self::Plain(matrix) => MatrixView::Plain(view(matrix)),
            Self::Precise(matrix) => MatrixView::Precise(view(matrix)),
        }
    }
}

/// Evaluates the body with `T` as the number type: `Double` if the flag is set, or that of a
/// [`Matrix`], whose name then holds its view.
macro_rules! in_precision {
    (if $is_precise:expr, $T:ident => $body:expr) => {
        if $is_precise {
            type $T = crate::Double;
            $body
        } else {
            type $T = f64;
            $body
        }
    };
    (of $matrix:ident => $body:expr) => {
        match $matrix.view() {
            crate::MatrixView::Plain($matrix) => $body,
            crate::MatrixView::Precise($matrix) => $body,
        }
    };
}
pub(super) use in_precision;

pub fn to_python<T: Element>(py: Python<'_>, matrix: Array2<T>) -> Bound<'_, PyAny> {
    matrix.into_pyarray(py).into_any()
}

type Doubles<'py> = Bound<'py, PyArrayDyn<Double>>;

fn entry_by_entry<'py>(
    [left, right]: [Doubles<'py>; 2],
    operation: impl Fn(Double, Double) -> Double,
) -> PyResult<Doubles<'py>> {
    let (a, b) = (view(&left), view(&right));
    require(a.shape() == b.shape(), "the arrays' shapes do not match")?;
    Ok(Zip::from(a).and(b).map_collect(|&a, &b| operation(a, b)).into_pyarray(left.py()))
}

#[pyfunction]
pub fn add<'py>(left: Doubles<'py>, right: Doubles<'py>) -> PyResult<Doubles<'py>> {
    entry_by_entry([left, right], |a, b| a + b)
}

#[pyfunction]
pub fn multiply<'py>(left: Doubles<'py>, right: Doubles<'py>) -> PyResult<Doubles<'py>> {
    entry_by_entry([left, right], |a, b| a * b)
}

/// The product of two matrices of one precision.
#[pyfunction]
pub fn product<'py>(left: Matrix<'py>, right: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let py = right.py();
    in_precision!(of left => {
        let right = view(right.cast()?);
        let size = left.len().saturating_mul(1 + right.len() / left.ncols().max(1) / 8);
        Ok(to_python(py, compute(py, size, || matrix::product(left, right))?))
    })
}

#[pyfunction]
pub fn sum_by<'py>(
    rows: Matrix<'py>,
    codes: Bound<'py, PyArray1<i64>>,
    count: usize,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, codes) = (codes.py(), codes.readonly());
    let codes = codes.as_slice()?;
    in_precision!(of rows => Ok(to_python(py, compute(py, rows.len(), || matrix::sum_by(rows, codes, count))?)))
}

/// The scores' products: all of them, some rows times them, or those within some blocks,
/// which come with each column's sum of squares.
#[pyfunction]
#[pyo3(signature = (scores, times, lags, *, left = None, blocks = None))]
pub fn bartlett<'py>(
    scores: (Matrix<'py>, Bound<'py, PyArray1<i64>>, Bound<'py, PyAny>, usize),
    times: Bound<'py, PyArray1<i64>>,
    lags: u32,
    left: Option<Bound<'py, PyAny>>,
    blocks: Option<Bound<'py, PyArray2<i64>>>,
) -> PyResult<Bound<'py, PyAny>> {
    let (dense, places, sparse, columns) = scores;
    let (py, places, times) = (places.py(), places.readonly(), times.readonly());
    let (places, times, lags) = (places.as_slice()?, times.as_slice()?, lags as usize);
    let blocks = blocks.as_ref().map(view);
    in_precision!(of dense => {
        let sparse = sparse.cast::<PyArray1<_>>()?.readonly();
        let scores = Scores { dense, places, sparse: sparse.as_slice()?, columns };
        let left = left.as_ref().map(|left| left.cast().map(view)).transpose()?;
        let size = dense.len() + places.len();
        if let Some(blocks) = blocks {
            let (within, squares) = compute(py, size, || scores.within(blocks, times, lags))?;
            return (to_python(py, within), squares.into_pyarray(py)).into_bound_py_any(py);
        }
        let work = || left.map_or_else(|| scores.products(times, lags), |x| scores.times(x, times, lags));
        Ok(to_python(py, compute(py, size, work)?))
    })
}

#[pyfunction]
pub fn inverse_roots<'py>(py: Python<'py>, matrices: Matrix<'py>) -> PyResult<Bound<'py, PyAny>> {
    in_precision!(of matrices => {
        Ok(to_python(py, compute(py, matrices.len(), || crate::inverse_roots(matrices))?))
    })
}

/// The changes, the inestimable directions and the least share of information.
#[pyfunction]
pub fn refits<'py>(
    py: Python<'py>,
    products: Matrix<'py>,
    instruments: usize,
    width: usize,
    tolerance: f64,
) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>, f64)> {
    in_precision!(of products => {
        let done = compute(py, products.len(), || crate::refits(products, (instruments, width), tolerance))?;
        Ok((to_python(py, done.changes), to_python(py, done.inestimable), done.least_share))
    })
}
