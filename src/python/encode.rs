//! Level codes for every kind of column that can be a factor.

use std::hash::Hash;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{self, Int64Type};
use arrow_array::{
    Array, ArrayAccessor, ArrayRef, GenericStringArray, OffsetSizeTrait, StringViewArray,
};
use arrow_schema::DataType;
use numpy::{PyArray1, PyArray2, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyFloat, PyInt, PyString, PyType};

use super::arrow::ArrowColumn;
use super::columns::view;
use super::compute;
use super::errors::invalid;

type Encoded<'py> = (Bound<'py, PyArray1<i32>>, Bound<'py, PyAny>);

/// Text as a key. Short text is packed as in an Arrow view, and compares as two words.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Text<'a> {
    packed: u128,
    long: Option<&'a [u8]>,
}

const INLINE_BYTES: usize = 12;

impl Hash for Text<'_> {
    #[inline(always)]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        match self.long {
            None => state.write_u128(self.packed),
            Some(bytes) => state.write(bytes),
        }
    }
}

impl<'a> Text<'a> {
    /// The first `len` bytes of `buffer`. It is faster if the buffer goes on past them.
    #[inline(always)]
    fn new(buffer: &'a [u8], len: usize) -> Self {
        if len > INLINE_BYTES {
            return Self { packed: 0, long: Some(&buffer[..len]) };
        }
        let bytes = match buffer.first_chunk() {
            Some(bytes) => u128::from_le_bytes(*bytes) & ((1 << (8 * len)) - 1),
            None => buffer[..len].iter().rev().fold(0, |word, &byte| word << 8 | u128::from(byte)),
        };
        Self { packed: bytes << 32 | len as u128, long: None }
    }

    fn to_python<'py>(self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let packed = self.packed.to_le_bytes();
        let bytes = self.long.unwrap_or(&packed[4..][..usize::from(packed[0])]);
        String::from_utf8_lossy(bytes).into_bound_py_any(py)
    }
}

/// Codes a column, with -1 where it is missing, and returns the
/// distinct values too. `values` is an Arrow column of text, bytes, integers or decimals, or a
/// NumPy array of `int64`, of `float64`, of objects, or of fixed-width text as a matrix of bytes.
/// Decimals come back as their digits, without the scale.
///
/// Returns `None` for objects other than text, NaN and the objects in `missing`.
#[pyfunction]
#[pyo3(signature = (values, missing = Vec::new()))]
pub fn encode<'py>(
    values: &Bound<'py, PyAny>,
    missing: Vec<Bound<'py, PyAny>>,
) -> PyResult<Option<Encoded<'py>>> {
    let py = values.py();
    // A field of packed records lies at steps that no slice or view can follow.
    if values.cast::<PyUntypedArray>().is_ok_and(|array| !array.is_aligned()) {
        return encode(&values.call_method0("copy")?, missing);
    }
    Ok(Some(if let Ok(column) = values.cast::<ArrowColumn>() {
        encode_arrow(py, column.get())?
    } else if let Ok(array) = values.cast::<PyArray1<i64>>() {
        let array = view(array);
        if let Some(encoded) = by_table(py, array.as_slice().map(|ids| vec![ids]), 'q', |id| id)? {
            return Ok(Some(encoded));
        }
        let keys = |rows: Range<usize>| rows.map(move |row| Some(array[row]));
        run(py, pieces(array.len()).map(keys).collect(), |key| key.into_bound_py_any(py))?
    } else if let Ok(array) = values.cast::<PyArray1<f64>>() {
        let array = view(array);
        if let Some(encoded) =
            by_table(py, array.as_slice().map(|ids| vec![ids]), 'd', |id| id as f64)?
        {
            return Ok(Some(encoded));
        }
        // Adding zero turns -0 into 0.
        let keys = |rows: Range<usize>| {
            rows.map(move |row| (!array[row].is_nan()).then(|| (array[row] + 0.0).to_bits()))
        };
        run(py, pieces(array.len()).map(keys).collect(), |key| {
            f64::from_bits(key).into_bound_py_any(py)
        })?
    } else if let Ok(array) = values.cast::<PyArray2<u8>>() {
        let (rows, width) = view(array).dim();
        let bytes =
            view(array).to_slice().ok_or_else(|| invalid("fixed-width text must be contiguous"))?;
        let keys = |rows: Range<usize>| rows.map(move |row| Some(&bytes[row * width..][..width]));
        run(py, pieces(rows).map(keys).collect(), |key| Ok(PyBytes::new(py, key).into_any()))?
    } else {
        return encode_objects(values.cast()?, &missing);
    }))
}

/// One range of rows for each thread.
fn pieces(rows: usize) -> impl Iterator<Item = Range<usize>> {
    let size = rows.div_ceil(crate::threads()).max(1 << 15);
    (0..rows).step_by(size).map(move |start| start..rows.min(start + size))
}

fn run<'py, K: Copy + Eq + Hash + Send, I: ExactSizeIterator<Item = Option<K>> + Send>(
    py: Python<'py>,
    pieces: Vec<I>,
    to_python: impl Fn(K) -> PyResult<Bound<'py, PyAny>>,
) -> PyResult<Encoded<'py>> {
    let rows = pieces.iter().map(I::len).sum();
    let codes = PyArray1::zeros(py, rows, false);
    let mut writable = codes.readwrite();
    let out = writable.as_slice_mut()?;
    let keys = compute(py, rows, || crate::encode(pieces, out))?;
    drop(writable);
    let values: Vec<_> = keys.into_iter().map(to_python).collect::<PyResult<_>>()?;
    Ok((codes, values.into_bound_py_any(py)?))
}

/// The quick way, for ids that are side by side in memory and close together in value. Their
/// values come as an `array.array` of this type code, since an object for each takes long to make.
fn by_table<'py, T: crate::Id + bytemuck::Pod>(
    py: Python<'py>,
    chunks: Option<Vec<&[T]>>,
    type_code: char,
    from_whole: impl Fn(i64) -> T,
) -> PyResult<Option<Encoded<'py>>> {
    let Some(chunks) = chunks else { return Ok(None) };
    let rows = chunks.iter().map(|chunk| chunk.len()).sum();
    let codes = PyArray1::zeros(py, rows, false);
    let mut writable = codes.readwrite();
    let out = writable.as_slice_mut()?;
    let Some(keys) = compute(py, rows, || crate::encode_ids(&chunks, out))? else {
        return Ok(None);
    };
    static ARRAY: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let values: Vec<T> = keys.into_iter().map(from_whole).collect();
    let bytes = PyBytes::new(py, bytemuck::cast_slice(&values));
    Ok(Some((codes.clone(), ARRAY.import(py, "array", "array")?.call1((type_code, bytes))?)))
}

fn encode_arrow<'py>(py: Python<'py>, column: &ArrowColumn) -> PyResult<Encoded<'py>> {
    let ids = column.chunks.iter().map(|chunk| {
        let ids = chunk.as_primitive_opt::<Int64Type>().filter(|ids| ids.null_count() == 0);
        ids.map(|ids| &ids.values()[..])
    });
    if let Some(encoded) = by_table(py, ids.collect(), 'q', |id| id)? {
        return Ok(encoded);
    }
    macro_rules! keyed {
        ($cast:expr, $key:expr, $to_python:expr) => {{
            let of_chunk = |chunk| {
                let (array, nulls) = ($cast(chunk), Array::nulls(chunk));
                let key = move |row| {
                    nulls.is_none_or(|nulls| nulls.is_valid(row)).then(|| $key(array, row))
                };
                pieces(Array::len(chunk)).map(move |rows| rows.map(key))
            };
            run(py, column.chunks.iter().flat_map(of_chunk).collect(), $to_python)
        }};
    }
    let text = |key: Text| key.to_python(py);
    let bytes = |key| Ok(PyBytes::new(py, key).into_any());
    macro_rules! integers {
        ($type:ident) => {
            integers!($type, |key| key.into_bound_py_any(py))
        };
        ($type:ident, $to_python:expr) => {
            keyed!(ArrayRef::as_primitive::<types::$type>, value, $to_python)
        };
    }
    match column.data_type {
        DataType::Utf8View => keyed!(ArrayRef::as_string_view, viewed_text, text),
        DataType::Utf8 => keyed!(ArrayRef::as_string::<i32>, offset_text, text),
        DataType::LargeUtf8 => keyed!(ArrayRef::as_string::<i64>, offset_text, text),
        DataType::BinaryView => keyed!(ArrayRef::as_binary_view, value, bytes),
        DataType::Binary => keyed!(ArrayRef::as_binary::<i32>, value, bytes),
        DataType::LargeBinary => keyed!(ArrayRef::as_binary::<i64>, value, bytes),
        DataType::FixedSizeBinary(_) => keyed!(ArrayRef::as_fixed_size_binary, value, bytes),
        DataType::Int8 => integers!(Int8Type),
        DataType::Int16 => integers!(Int16Type),
        DataType::Int32 => integers!(Int32Type),
        DataType::Int64 => integers!(Int64Type),
        DataType::UInt8 => integers!(UInt8Type),
        DataType::UInt16 => integers!(UInt16Type),
        DataType::UInt32 => integers!(UInt32Type),
        DataType::UInt64 => integers!(UInt64Type),
        DataType::Decimal32(..) => integers!(Decimal32Type),
        DataType::Decimal64(..) => integers!(Decimal64Type),
        DataType::Decimal128(..) => integers!(Decimal128Type),
        DataType::Decimal256(..) => {
            integers!(Decimal256Type, |key| py.get_type::<PyInt>().call1((key.to_string(),)))
        }
        _ => Err(invalid("an Arrow column does not hold text, bytes, integers or decimals")),
    }
}

#[inline(always)]
fn value<A: ArrayAccessor>(array: A, row: usize) -> A::Item {
    array.value(row)
}

#[inline(always)]
fn viewed_text(array: &StringViewArray, row: usize) -> Text<'_> {
    let packed = array.views()[row];
    match packed as u32 as usize {
        ..=INLINE_BYTES => Text { packed, long: None },
        _ => Text { packed: 0, long: Some(array.value(row).as_bytes()) },
    }
}

#[inline(always)]
fn offset_text<O: OffsetSizeTrait>(array: &GenericStringArray<O>, row: usize) -> Text<'_> {
    let (start, end) =
        (array.value_offsets()[row].as_usize(), array.value_offsets()[row + 1].as_usize());
    Text::new(&array.value_data()[start..], end - start)
}

/// Python's objects need the interpreter's lock, so this runs on one thread.
fn encode_objects<'py>(
    array: &Bound<'py, PyArray1<Py<PyAny>>>,
    missing: &[Bound<'py, PyAny>],
) -> PyResult<Option<Encoded<'py>>> {
    /// Readers reuse one object for equal text, so most rows are settled by their address.
    const RECENT: usize = 1 << 12;
    let (py, objects) = (array.py(), view(array));
    let mut recent = vec![(std::ptr::null_mut(), 0); RECENT.min(objects.len().next_power_of_two())];
    let (mut known, mut levels) = (foldhash::HashMap::<&str, i32>::default(), Vec::new());
    let mut codes = Vec::with_capacity(objects.len());
    for object in objects {
        let slot = crate::numeric::scramble(object.as_ptr() as u64) as usize & (recent.len() - 1);
        if recent[slot].0 != object.as_ptr() {
            let object = object.bind(py);
            let code = if let Some(text) =
                object.cast::<PyString>().ok().and_then(|text| text.to_str().ok())
            {
                *known.entry(text).or_insert_with(|| {
                    levels.push(PyString::new(py, text).into_any());
                    levels.len() as i32 - 1
                })
            } else if object.cast::<PyFloat>().is_ok_and(|x| x.value().is_nan())
                || missing.iter().any(|x| x.is(object))
            {
                -1
            } else {
                return Ok(None);
            };
            recent[slot] = (object.as_ptr(), code);
        }
        codes.push(recent[slot].1);
    }
    Ok(Some((PyArray1::from_vec(py, codes), levels.into_bound_py_any(py)?)))
}
