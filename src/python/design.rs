//! The pieces of a design, from Python's tuples.

use ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyList;

use super::columns::{Input, borrow, outputs};
use super::compute;
use super::errors::invalid;
use crate::error::require;
use crate::numeric::matrix;
use crate::{Binary, Contrast, Double, Factor, Node, Part, Total, Unary};

/// `(name, operands, numbers)`, or `None` for an input.
impl FromPyObject<'_, '_> for Node {
    type Error = PyErr;

    fn extract(object: Borrowed<PyAny>) -> PyResult<Self> {
        if object.is_none() {
            return Ok(Self::Input);
        }
        let (name, operands, numbers): (PyBackedStr, Vec<usize>, Vec<f64>) = object.extract()?;
        Ok(match (&*name, &operands[..], &numbers[..]) {
            ("constant", [], &[value]) => Self::Constant(value),
            ("interval", &[x], _) => Self::Interval(x, numbers),
            ("piecewise", &[x, piece], [width, table @ ..]) => {
                Self::Piecewise([x, piece], *width as usize, table.to_vec())
            }
            ("ifelse", &[test, yes, no], []) => Self::IfElse([test, yes, no]),
            (name, &[x], []) => Self::Unary(unary(name)?, x),
            (name, &[a, b], []) => Self::Binary(binary(name)?, [a, b]),
            _ => return Err(invalid("a node has the wrong operands")),
        })
    }
}

fn unary(name: &str) -> PyResult<Unary> {
    Ok(match name {
        "log" => Unary::Log,
        "log2" => Unary::Log2,
        "log10" => Unary::Log10,
        "log1p" => Unary::Log1p,
        "exp" => Unary::Exp,
        "expm1" => Unary::Expm1,
        "sqrt" => Unary::Sqrt,
        "abs" => Unary::Abs,
        "sin" => Unary::Sin,
        "cos" => Unary::Cos,
        "tan" => Unary::Tan,
        "asin" => Unary::Asin,
        "acos" => Unary::Acos,
        "atan" => Unary::Atan,
        "sinh" => Unary::Sinh,
        "cosh" => Unary::Cosh,
        "tanh" => Unary::Tanh,
        "asinh" => Unary::Asinh,
        "acosh" => Unary::Acosh,
        "atanh" => Unary::Atanh,
        "floor" => Unary::Floor,
        "ceiling" => Unary::Ceiling,
        "round" => Unary::Round,
        "sign" => Unary::Sign,
        "!" => Unary::Not,
        "is.na" => Unary::IsMissing,
        _ => return Err(invalid("a node has an unknown function")),
    })
}

fn binary(name: &str) -> PyResult<Binary> {
    Ok(match name {
        "+" => Binary::Add,
        "-" => Binary::Subtract,
        "*" => Binary::Multiply,
        "/" => Binary::Divide,
        "^" => Binary::Power,
        "%%" => Binary::Modulo,
        "pmin" => Binary::Min,
        "pmax" => Binary::Max,
        "<" => Binary::Less,
        "<=" => Binary::LessOrEqual,
        "==" => Binary::Equal,
        "&" => Binary::And,
        "|" => Binary::Or,
        _ => return Err(invalid("a node has an unknown operator")),
    })
}

/// `(name, baseline)`, or a list of columns as `(level, value)` pairs.
impl FromPyObject<'_, '_> for Contrast {
    type Error = PyErr;

    fn extract(object: Borrowed<PyAny>) -> PyResult<Self> {
        if object.is_instance_of::<PyList>() {
            return Ok(Self::Given(object.extract()?));
        }
        let (name, base): (PyBackedStr, usize) = object.extract()?;
        Ok(match &*name {
            "treatment" => Self::Treatment(base),
            "sum" => Self::Sum,
            "helmert" => Self::Helmert,
            "poly" => Self::Polynomial,
            _ => return Err(invalid("there is no such contrast")),
        })
    }
}

/// `(node, levels, contrast, keeps_levels)`.
impl FromPyObject<'_, '_> for Factor {
    type Error = PyErr;

    fn extract(object: Borrowed<PyAny>) -> PyResult<Self> {
        let (node, levels, contrast, keeps_levels) = object.extract()?;
        Ok(Self { node, levels, contrast, keeps_levels })
    }
}

/// `("numeric", first node, count)`, or `(coding, factor, 0)`.
impl FromPyObject<'_, '_> for Part {
    type Error = PyErr;

    fn extract(object: Borrowed<PyAny>) -> PyResult<Self> {
        let (kind, index, count): (PyBackedStr, usize, usize) = object.extract()?;
        Ok(match &*kind {
            "numeric" => Self::Numeric(index..index.saturating_add(count)),
            "contrasts" => Self::Contrasts(index),
            "indicators" => Self::Indicators(index),
            _ => return Err(invalid("there is no such coding")),
        })
    }
}

/// A node's value in each row, as an array of one row.
#[pyfunction]
#[pyo3(signature = (nodes, node, inputs, rows, precise = false))]
pub fn evaluate<'py>(
    py: Python<'py>,
    nodes: Vec<Node>,
    node: usize,
    inputs: Vec<Input<'py>>,
    rows: usize,
    precise: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let columns = borrow(&inputs)?;
    if precise {
        let mut out = matrix::zeros::<Double>(1, rows)?;
        compute(py, rows, || crate::evaluate(&nodes, node, &columns, matrix::entries(&mut out)))?;
        return Ok(out.into_pyarray(py).into_any());
    }
    let fill = |mut out: Vec<&mut [f64]>| {
        compute(py, rows, || crate::evaluate(&nodes, node, &columns, out[0]))
    };
    Ok(outputs(py, (1, rows), fill)?.into_any())
}

/// The sums of `(node, cell, cells)`, one after another.
#[pyfunction]
pub fn totals<'py>(
    py: Python<'py>,
    nodes: Vec<Node>,
    wanted: Vec<(usize, usize, usize)>,
    inputs: Vec<Input<'py>>,
    rows: usize,
    precise: bool,
) -> PyResult<Bound<'py, PyArray1<Double>>> {
    let columns = borrow(&inputs)?;
    let wanted: Vec<_> =
        wanted.into_iter().map(|(node, cell, cells)| Total { node, cell, cells }).collect();
    let sum = || crate::totals(&nodes, &wanted, &columns, rows, precise);
    Ok(compute(py, rows.saturating_mul(wanted.len()), sum)?.into_pyarray(py))
}

/// A contrast matrix, with a row for each level.
#[pyfunction]
pub fn contrast_matrix(
    py: Python<'_>,
    contrast: Contrast,
    levels: usize,
) -> PyResult<Bound<'_, PyArray2<f64>>> {
    require(contrast.suits(levels), "a contrast names a level that its factor lacks")?;
    let mut matrix = Array2::zeros((levels, contrast.width(levels)));
    for (column, entries) in contrast.columns(levels).into_iter().enumerate() {
        entries.into_iter().for_each(|(level, value)| matrix[[level, column]] = value);
    }
    Ok(matrix.into_pyarray(py))
}
