//! Columns of polars, pyarrow and pandas, borrowed through the Arrow C stream.

use std::fmt::{Display, Write};

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{Array, ArrayRef, make_array, types};
use arrow_schema::DataType;
use ndarray::aview1;
use numpy::PyArray2;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::columns::outputs;
use super::errors::invalid;
use crate::{Bits, Column, Missing, Values};

/// A column of numbers, decimals, booleans, text or bytes, which keeps its buffers alive.
#[pyclass(frozen, module = "linmod._core")]
pub struct ArrowColumn {
    pub data_type: DataType,
    pub chunks: Vec<ArrayRef>,
}

#[pymethods]
impl ArrowColumn {
    #[new]
    fn new(source: &Bound<PyAny>) -> PyResult<Self> {
        let unreadable = || invalid("a column's Arrow stream could not be read");
        let capsule = source.call_method0(intern!(source.py(), "__arrow_c_stream__"))?;
        let pointer = capsule.cast::<PyCapsule>()?.pointer_checked(Some(c"arrow_array_stream"))?;
        // SAFETY: a capsule of this name holds a stream, which its consumer may move out.
        let mut stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.as_ptr().cast()) };
        let mut schema = FFI_ArrowSchema::empty();
        let callbacks = stream.release().and(stream.get_schema()).zip(stream.get_next());
        let (get_schema, get_next) = callbacks.ok_or_else(unreadable)?;
        // SAFETY: the stream has not been released, and the schema is there to be written.
        if unsafe { get_schema(&raw mut stream, &raw mut schema) } != 0 {
            return Err(unreadable());
        }
        let data_type = DataType::try_from(&schema).map_err(|_| unreadable())?;
        let mut chunks = Vec::new();
        loop {
            let mut array = FFI_ArrowArray::empty();
            // SAFETY: likewise.
            if unsafe { get_next(&raw mut stream, &raw mut array) } != 0 {
                return Err(unreadable());
            }
            if array.is_released() {
                return Ok(Self { data_type, chunks });
            }
            if !array.is_empty() {
                // SAFETY: the producer vouches that the array has the type of its own schema.
                let data = unsafe { from_ffi_and_data_type(array, data_type.clone()) };
                chunks.push(make_array(data.map_err(|_| unreadable())?));
            }
        }
    }

    #[getter]
    fn holds_integers(&self) -> bool {
        self.data_type.is_integer()
    }

    /// A column of decimals as one row of the nearest floats, with NaN where it is missing.
    fn rounded_decimals<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        outputs(py, (1, self.__len__()), |mut rows| {
            let mut rest = rows.remove(0);
            self.chunks.iter().try_for_each(|chunk| {
                let out = rest.split_off_mut(..chunk.len()).expect("the chunks fill the row");
                py.detach(|| round_decimals(chunk, out))
            })
        })
    }

    fn __len__(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.len()).sum()
    }
}

impl ArrowColumn {
    pub fn column(&self) -> PyResult<Column<'_>> {
        let mut column = Column::default();
        for chunk in &self.chunks {
            let nulls = chunk.nulls().filter(|nulls| nulls.null_count() > 0);
            let missing = nulls.map_or(Missing::None, |nulls| {
                Missing::Unless(Bits {
                    bytes: nulls.validity(),
                    offset: nulls.offset(),
                    len: nulls.len(),
                })
            });
            column.push(values(chunk)?, missing);
        }
        Ok(column)
    }
}

fn values(chunk: &ArrayRef) -> PyResult<Values<'_>> {
    macro_rules! numbers {
        ($type:ident) => {
            aview1(chunk.as_primitive::<types::$type>().values()).into()
        };
    }
    Ok(match chunk.data_type() {
        DataType::Float64 => numbers!(Float64Type),
        DataType::Float32 => numbers!(Float32Type),
        DataType::Int64 => numbers!(Int64Type),
        DataType::Int32 => numbers!(Int32Type),
        DataType::Int16 => numbers!(Int16Type),
        DataType::Int8 => numbers!(Int8Type),
        DataType::UInt64 => numbers!(UInt64Type),
        DataType::UInt32 => numbers!(UInt32Type),
        DataType::UInt16 => numbers!(UInt16Type),
        DataType::UInt8 => numbers!(UInt8Type),
        DataType::Boolean => {
            let bits = chunk.as_boolean().values();
            Values::Bits(Bits { bytes: bits.values(), offset: bits.offset(), len: bits.len() })
        }
        _ => return Err(invalid("an Arrow column does not hold numbers")),
    })
}

fn round_decimals(chunk: &ArrayRef, out: &mut [f64]) -> PyResult<()> {
    macro_rules! round {
        ($type:ident, $scale:expr, $small:expr) => {{
            let mut text = String::new();
            for (out, digits) in out.iter_mut().zip(chunk.as_primitive::<types::$type>()) {
                *out = digits.map_or(f64::NAN, |x| nearest(x, $small(x), $scale, &mut text));
            }
        }};
    }
    match *chunk.data_type() {
        DataType::Decimal32(_, scale) => round!(Decimal32Type, scale, |x| Some(i128::from(x))),
        DataType::Decimal64(_, scale) => round!(Decimal64Type, scale, |x| Some(i128::from(x))),
        DataType::Decimal128(_, scale) => round!(Decimal128Type, scale, Some),
        DataType::Decimal256(_, scale) => round!(Decimal256Type, scale, Wide::to_i128),
        _ => return Err(invalid("an Arrow column does not hold decimals")),
    }
    Ok(())
}

type Wide = <types::Decimal256Type as types::ArrowPrimitiveType>::Native;

/// `digits / 10^scale`, correctly rounded; Arrow's own cast rounds twice.
/// `small` is `digits`, if that fits, and `text` is scratch.
fn nearest(digits: impl Display, small: Option<i128>, scale: i8, text: &mut String) -> f64 {
    if let Some(value) = small.and_then(|digits| from_exact_operands(digits, scale)) {
        return value;
    }
    text.clear();
    write!(text, "{digits}e{}", -i32::from(scale)).expect("a string takes any text");
    text.parse().expect("an integer with an exponent is a number")
}

/// A division of two exact operands rounds only once.
#[inline(always)]
fn from_exact_operands(digits: i128, scale: i8) -> Option<f64> {
    const POWERS_OF_TEN: [f64; 23] = {
        let (mut powers, mut at) = ([1.0; 23], 1);
        while at < powers.len() {
            powers[at] = 10.0 * powers[at - 1];
            at += 1;
        }
        powers
    };
    let (digits, power) = (i64::try_from(digits).ok()?, POWERS_OF_TEN.get(scale as usize)?);
    let significant = digits.unsigned_abs().checked_shr(digits.trailing_zeros()).unwrap_or(0);
    (significant < 1 << f64::MANTISSA_DIGITS).then(|| digits as f64 / power)
}
