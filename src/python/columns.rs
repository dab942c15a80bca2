//! Python's arrays as borrowed columns.

use ndarray::{ArrayView, ArrayView1, Axis, Dimension, Ix1, Ix2};
use numpy::{
    Element, PyArray, PyArray1, PyArrayDescrMethods, PyArrayMethods, PyUntypedArray,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::arrow::ArrowColumn;
use crate::error::require;
use crate::{Column, Missing, Values};

/// One input, or a matrix of them, kept alive while it is borrowed. From Python it is `None`, a
/// NumPy array, an [`ArrowColumn`], or a tuple of one of those, a mask and a recoding table.
pub struct Input<'py> {
    values: Bound<'py, PyAny>,
    mask: Option<Bound<'py, PyArray1<u8>>>,
    recoding: Option<Bound<'py, PyArray1<f64>>>,
}

impl<'py> FromPyObject<'_, 'py> for Input<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (values, mask, recoding) = match object.is_instance_of::<PyTuple>() {
            true => object.extract()?,
            false => (object.to_owned(), None, None),
        };
        Ok(Self { values, mask, recoding })
    }
}

/// A view of an array that Python may also hold. The caller must have had it aligned.
pub fn view<'a, T: Element, D: Dimension>(array: &'a Bound<PyArray<T, D>>) -> ArrayView<'a, T, D> {
    assert!(array.is_aligned(), "an array is not aligned");
    // SAFETY: it is aligned, and the reference keeps the buffer alive and in place. Another thread
    // could still write to it, as under any NumPy call; that changes numbers, and no access relies
    // on them unchecked.
    unsafe { array.as_array() }
}

/// Every input's columns, in order.
pub fn borrow<'a>(inputs: &'a [Input]) -> PyResult<Vec<Column<'a>>> {
    let mut columns = Vec::with_capacity(inputs.len() + 8);
    for input in inputs {
        let missing = input.mask.as_ref().map_or(Missing::None, |mask| Missing::Where(view(mask)));
        if let Ok(array) = input.values.cast::<PyUntypedArray>() {
            let fits = input.mask.as_ref().is_none_or(|mask| array.shape() == mask.shape());
            require(fits, "a column and its mask differ in length")?;
            push_array(array, missing, &mut columns)?;
        } else if input.values.is_none() {
            columns.push(Column::default());
        } else {
            columns.push(input.values.cast::<ArrowColumn>()?.get().column()?);
        }
        if let (Some(table), Some(column)) = (&input.recoding, columns.last_mut()) {
            let table = view(table).to_slice().ok_or_else(unsupported)?;
            *column = std::mem::take(column).recoded(table);
        }
    }
    Ok(columns)
}

/// How many values the columns hold.
pub fn size(columns: &[Column]) -> usize {
    columns.iter().map(Column::len).sum::<usize>().saturating_mul(1 + columns.len() / 16)
}

fn unsupported() -> PyErr {
    PyTypeError::new_err("expected an aligned array of native numbers with one or two dimensions")
}

fn push_array<'a>(
    array: &'a Bound<PyUntypedArray>,
    missing: Missing<'a>,
    columns: &mut Vec<Column<'a>>,
) -> PyResult<()> {
    let dtype = array.dtype();
    if !array.is_aligned() || dtype.is_native_byteorder() == Some(false) {
        return Err(unsupported());
    }
    match (dtype.kind(), dtype.itemsize()) {
        (b'f', 8) => push_typed::<f64>(array, missing, columns),
        (b'f', 4) => push_typed::<f32>(array, missing, columns),
        (b'i', 8) => push_typed::<i64>(array, missing, columns),
        (b'i', 4) => push_typed::<i32>(array, missing, columns),
        (b'i', 2) => push_typed::<i16>(array, missing, columns),
        (b'i', 1) => push_typed::<i8>(array, missing, columns),
        (b'u', 8) => push_typed::<u64>(array, missing, columns),
        (b'u', 4) => push_typed::<u32>(array, missing, columns),
        (b'u', 2) => push_typed::<u16>(array, missing, columns),
        (b'u' | b'b', 1) => push_typed::<u8>(array, missing, columns),
        _ => Err(unsupported()),
    }
}

fn push_typed<'a, T: Element + 'a>(
    array: &'a Bound<PyUntypedArray>,
    missing: Missing<'a>,
    columns: &mut Vec<Column<'a>>,
) -> PyResult<()>
where
    Values<'a>: From<ArrayView1<'a, T>>,
{
    match array.ndim() {
        // SAFETY: the caller matched `T` to the dtype, and this arm matches the dimensions.
        1 => columns
            .push(Column::new(view::<T, Ix1>(unsafe { array.cast_unchecked() }).into(), missing)),
        2 => {
            // SAFETY: as above.
            let matrix = view::<T, Ix2>(unsafe { array.cast_unchecked() });
            columns.extend(
                (0..matrix.ncols()).map(|j| Column::from(matrix.index_axis_move(Axis(1), j))),
            );
        }
        _ => return Err(unsupported()),
    }
    Ok(())
}

/// A new `count` by `rows` array, each row of which `fill` writes.
pub fn outputs<'py>(
    py: Python<'py>,
    (count, rows): (usize, usize),
    fill: impl FnOnce(Vec<&mut [f64]>) -> PyResult<()>,
) -> PyResult<Bound<'py, PyArray<f64, Ix2>>> {
    // NumPy asks for huge pages, and raises where Rust would abort if memory runs out.
    static EMPTY: pyo3::sync::PyOnceLock<Py<PyAny>> = pyo3::sync::PyOnceLock::new();
    let array: Bound<PyArray<f64, Ix2>> =
        EMPTY.import(py, "numpy", "empty")?.call1(((count, rows),))?.cast_into()?;
    // SAFETY: the array is new, so nothing else refers to it.
    let mut rest = unsafe { array.as_slice_mut() }?;
    fill(
        (0..count).map(|_| rest.split_off_mut(..rows).expect("the array has this row")).collect(),
    )?;
    Ok(array)
}
