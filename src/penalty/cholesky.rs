//! A Cholesky factor that columns join and leave, each at a cost quadratic in its size.

use faer::{Mat, Side};

use crate::numeric::real::subtract_multiple;
use crate::numeric::simd::vectorized;
use crate::numeric::vector::{dot, rotate};

/// L, with `L L' = H`. Each column holds its entries from the diagonal down.
#[derive(Default)]
pub(super) struct Cholesky {
    columns: Vec<Vec<f64>>,
}

impl Cholesky {
    /// That of a matrix given by its lower triangle, unless it is not positive definite.
    pub fn new(matrix: &Mat<f64>) -> Option<Self> {
        let factor = matrix.llt(Side::Lower).ok()?;
        let column = |k: usize| factor.L().col(k).iter().skip(k).copied().collect();
        Some(Self { columns: (0..matrix.ncols()).map(column).collect() })
    }

    /// The least sum of squares that a column has left after the earlier ones.
    pub fn least_pivot(&self) -> f64 {
        self.columns.iter().map(|column| column[0] * column[0]).fold(f64::INFINITY, f64::min)
    }

    /// Multiplies the start of each vector by `L⁻¹`. Several share one reading of L.
    pub fn forward(&self, vectors: &mut [impl AsMut<[f64]>]) {
        vectorized! {
            for (k, column) in self.columns.iter().enumerate() {
                let inverse = column[0].recip();
                for vector in vectors.iter_mut() {
                    let (done, rest) = vector.as_mut().split_at_mut(k + 1);
                    done[k] *= inverse;
                    subtract_multiple(rest, done[k], &column[1..]);
                }
            }
        }
    }

    /// Multiplies a vector by `H⁻¹`.
    pub fn solve(&self, vector: &mut [f64]) {
        self.forward(&mut [&mut *vector]);
        vectorized! {
            for (k, column) in self.columns.iter().enumerate().rev() {
                vector[k] = (vector[k] - dot(&column[1..], &vector[k + 1..])) * column[0].recip();
            }
        }
    }

    /// Appends a row of L, which ends on the diagonal.
    pub fn push(&mut self, row: &[f64]) {
        self.columns.push(Vec::new());
        self.columns.iter_mut().zip(row).for_each(|(column, &entry)| column.push(entry));
    }

    /// Takes a row and column out of H.
    pub fn remove(&mut self, index: usize) {
        let mut gone = self.columns.remove(index);
        let (earlier, later) = self.columns.split_at_mut(index);
        for (k, column) in earlier.iter_mut().enumerate() {
            column.remove(index - k);
        }
        vectorized! {
            for (k, column) in later.iter_mut().enumerate() {
                rotate(column, &mut gone[k + 1..]);
            }
        }
    }
}
