//! Packed triangular matrices.

use std::sync::Arc;

use faer::Mat;

use crate::numeric::triangle;

/// A lower triangle, packed by rows. Its clones share the entries.
#[derive(Clone, Debug, Default)]
pub(crate) struct Triangle {
    size: usize,
    entries: Arc<[f64]>,
}

impl Triangle {
    pub fn zeros(size: usize) -> Self {
        Self { size, entries: std::iter::repeat_n(0.0, triangle(size)).collect() }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    #[inline(always)]
    pub fn rows(&self) -> impl Iterator<Item = &[f64]> {
        (0..self.size).map(|row| &self.entries[triangle(row)..][..=row])
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [f64] {
        &mut Arc::make_mut(&mut self.entries)[triangle(row)..][..=row]
    }

    pub fn to_mat(&self) -> Mat<f64> {
        let entry = |i, j| if j <= i { self.entries[triangle(i) + j] } else { 0.0 };
        Mat::from_fn(self.size, self.size, entry)
    }
}
