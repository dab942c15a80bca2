//! The pieces of a design, from Python's tuples.

use ndarray::Array2;
use numpy::{IntoPyArray, PyArray2};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use super::columns::{Input, borrow, outputs};
use super::compute;
use super::errors::invalid;
use crate::numeric::matrix;
use crate::{Binary, Contrast, Double, Factor, Node, Part, Unary};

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
        "tanh" => Unary::Tanh,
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

/// `(name, baseline)`.
impl FromPyObject<'_, '_> for Contrast {
    type Error = PyErr;

    fn extract(object: Borrowed<PyAny>) -> PyResult<Self> {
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

/// A contrast matrix, with a row for each level.
#[pyfunction]
pub fn contrast_matrix(
    py: Python<'_>,
    contrast: Contrast,
    levels: usize,
) -> Bound<'_, PyArray2<f64>> {
    let mut matrix = Array2::zeros((levels, levels.saturating_sub(1)));
    for (column, entries) in contrast.columns(levels).into_iter().enumerate() {
        entries.into_iter().for_each(|(level, value)| matrix[[level, column]] = value);
    }
    matrix.into_pyarray(py)
}
