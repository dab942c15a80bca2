//! The fingerprint of rows that come in batches.

use pyo3::prelude::*;

use super::columns::{Input, borrow, size};
use super::compute;
use crate::fingerprint::{ColumnSums, Fingerprint};

#[pyclass(frozen, name = "Fingerprint", module = "linmod._core")]
pub struct PyFingerprint(pub Fingerprint);

#[pymethods]
impl PyFingerprint {
    /// For pickle: the sums come packed as bytes.
    #[new]
    fn new(rows: u64, sums: &[u8]) -> Self {
        let columns = sums.chunks_exact(size_of::<ColumnSums>()).map(bytemuck::pod_read_unaligned);
        Self(Fingerprint { rows, columns: columns.collect() })
    }

    fn __getnewargs__(&self) -> (u64, &[u8]) {
        (self.0.rows, bytemuck::cast_slice(&self.0.columns))
    }

    #[staticmethod]
    fn of(py: Python, inputs: Vec<Input>, rows: usize) -> PyResult<Self> {
        let columns = borrow(&inputs)?;
        compute(py, size(&columns), || Fingerprint::new(&columns, rows)).map(Self)
    }

    #[getter]
    fn rows(&self) -> u64 {
        self.0.rows
    }

    fn followed_by(&self, later: &Self) -> Self {
        let mut both = self.0.clone();
        both.append(&later.0);
        Self(both)
    }

    fn has_same_rows(&self, other: &Self) -> bool {
        self.0.has_same_rows(&other.0)
    }

    fn has_same_order(&self, other: &Self) -> bool {
        self.0.has_same_order(&other.0)
    }
}
