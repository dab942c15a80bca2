//! Packed triangular matrices.

use std::sync::Arc;

use ndarray::Array2;

use super::order::Order;

/// A lower triangle in the order of elimination, packed by rows. A local row starts at its own
/// block. Its clones share the entries.
#[derive(Clone, Debug, Default)]
pub(crate) struct Triangle {
    size: usize,
    order: Order,
    entries: Arc<[f64]>,
}

impl Triangle {
    pub fn zeros(size: usize, order: &Order) -> Self {
        let entries = std::iter::repeat_n(0.0, order.packed(size)).collect();
        Self { size, order: order.clone(), entries }
    }

    #[inline(always)]
    pub fn order(&self) -> &Order {
        &self.order
    }

    /// The place at which a row starts, and its entries from there to the diagonal.
    #[inline(always)]
    pub fn row(&self, row: usize) -> (usize, &[f64]) {
        let start = self.order.start(row);
        (start, &self.entries[self.order.packed(row)..][..=row - start])
    }

    #[inline(always)]
    pub fn rows(&self) -> impl Iterator<Item = (usize, &[f64])> {
        (0..self.size).map(|row| self.row(row))
    }

    #[inline(always)]
    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut [f64]> {
        let (order, mut rest) = (&self.order, Arc::make_mut(&mut self.entries));
        (0..self.size).map_while(move |row| rest.split_off_mut(..=row - order.start(row)))
    }

    /// Some columns of the shared rows, in ascending order.
    pub fn shared_rows(
        &self,
        columns: impl ExactSizeIterator<Item = usize> + Clone,
    ) -> Array2<f64> {
        let local = self.order.locals().len();
        let mut matrix = Array2::zeros((self.size - local, columns.len()));
        for (out, (_, row)) in matrix.rows_mut().into_iter().zip(self.rows().skip(local)) {
            let entries = columns.clone().map_while(|column| row.get(column));
            out.into_iter().zip(entries).for_each(|(out, &x)| *out = x);
        }
        matrix
    }
}
