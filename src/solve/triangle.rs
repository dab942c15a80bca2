//! Packed triangular matrices.

use faer::Mat;

use crate::numeric::triangle;

/// A lower triangle, packed by rows.
#[derive(Clone, Debug, Default)]
pub(crate) struct Triangle {
    size: usize,
    entries: Vec<f64>,
}

impl Triangle {
    pub fn zeros(size: usize) -> Self {
        Self { size, entries: vec![0.0; triangle(size)] }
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
        &mut self.entries[triangle(row)..][..=row]
    }

    pub fn to_mat(&self) -> Mat<f64> {
        let entry = |i, j| if j <= i { self.entries[triangle(i) + j] } else { 0.0 };
        Mat::from_fn(self.size, self.size, entry)
    }
}
