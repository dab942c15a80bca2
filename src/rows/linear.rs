//! Linear functions of a block's rows, at a cost that ignores the number of levels.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use ndarray::ArrayView2;

use crate::design::{Block, Layout};
use crate::fit::Fit;
use crate::numeric::double::Double;
use crate::numeric::simd::{Buffer, Pack, kernel, vectorized, vectors, vectors_mut};

/// One combination of the full columns.
pub(super) struct Combination(pub Vec<Double>);

impl Combination {
    pub fn new(fit: &Fit, multipliers: &[Double], scale: f64) -> Self {
        let mut full = fit.solution.basis.expand(multipliers, fit.moments.layout.columns);
        full.iter_mut().for_each(|x| *x = x.scaled(scale));
        Self(full)
    }

    /// The residuals, in the user's units.
    pub fn residual(fit: &Fit) -> Self {
        Self::new(fit, &fit.solution.residual, 1.0 / fit.response_scale())
    }

    /// The fitted values less the offset, in the user's units.
    pub fn fitted(fit: &Fit) -> Self {
        let (basis, scale) = (&fit.solution.basis, fit.response_scale());
        let mut fitted = Self::new(fit, &fit.solution.residual[..basis.width()], -1.0 / scale);
        let response = &basis.columns[basis.width()];
        if response.anchor.is_some() {
            fitted.0[0] += (response.lift / scale).into();
        }
        fitted
    }

    /// Writes its value for each row of the block, padding included. On a precise block the
    /// sum is in double-double, since large parts may cancel.
    pub fn apply(&self, layout: &Layout, block: &Block, out: &mut [f64], out_lo: &mut [f64]) {
        let (out, out_lo) = (&mut out[..block.padded], &mut out_lo[..block.padded]);
        add_values(&self.0[..layout.values()], block, out, out_lo);
        vectorized! {
            for (index, group) in layout.groups.iter().enumerate() {
                for (position, &value) in group.values.iter().enumerate() {
                    let table = &self.0[group.first_column + position..];
                    let multipliers = block.cells(index).iter().map(|&cell| table[cell as usize * group.values.len()]);
                    let rows = out.iter_mut().zip(block.hi(value)).zip(multipliers);
                    if !block.is_precise() {
                        rows.for_each(|((out, x), multiplier)| *out += multiplier.hi * x);
                        continue;
                    }
                    for (((out, &hi), multiplier), (out_lo, &lo)) in rows.zip(out_lo.iter_mut().zip(block.lo(value))) {
                        let sum = Double { hi: *out, lo: *out_lo } + multiplier * Double { hi, lo };
                        (*out, *out_lo) = (sum.hi, sum.lo);
                    }
                }
            }
        }
    }
}

kernel! {
    fn add_values<'a>(
        simd: S,
        multipliers: &'a [Double],
        block: &'a Block,
        out: &'a mut [f64],
        out_lo: &'a mut [f64],
    ) {
        out.fill(0.0);
        out_lo.fill(0.0);
        // The ones come last, since they carry the mean.
        for (value, x) in multipliers.iter().enumerate().rev().filter(|(_, x)| x.hi != 0.0) {
            let multiplier = Double { hi: Pack::splat(simd, x.hi), lo: Pack::splat(simd, x.lo) };
            let rows = vectors_mut::<S>(out).iter_mut().zip(vectors::<S>(block.hi(value)));
            if !block.is_precise() {
                for (out, &hi) in rows {
                    *out = multiplier.hi.mul_add(Pack(simd, hi), Pack(simd, *out)).1;
                }
                continue;
            }
            let errors = vectors_mut::<S>(out_lo).iter_mut().zip(vectors::<S>(block.lo(value)));
            for ((out, &hi), (out_lo, &lo)) in rows.zip(errors) {
                let pair = |hi, lo| Double::<Pack<S>> { hi: Pack(simd, hi), lo: Pack(simd, lo) };
                let sum = pair(*out, *out_lo) + multiplier * pair(hi, lo);
                (*out, *out_lo) = (sum.hi.1, sum.lo.1);
            }
        }
    }
}

/// Several combinations of the full columns: a row-major matrix with a row for each.
pub(super) struct Projection {
    matrix: Vec<f64>,
    pub width: usize,
}

impl Projection {
    /// From a matrix with a row for each working column.
    fn new(fit: &Fit, working: MatRef<f64>) -> Self {
        let width = working.ncols();
        let mut matrix = vec![0.0; fit.moments.layout.columns * width];
        for (column, row) in working.row_iter().enumerate() {
            for &(at, x) in fit.solution.basis.entries(column) {
                let entries = matrix[at * width..][..width].iter_mut();
                entries.zip(row.iter()).for_each(|(entry, y)| *entry += x.hi * y);
            }
        }
        Self { matrix, width }
    }

    /// Onto the model's orthonormal columns, or onto the rows of `mix` as combinations of those.
    pub fn whitening(fit: &Fit, mix: Option<ArrayView2<f64>>) -> Self {
        let root = fit.solution.root.to_mat();
        let Some(mix) = mix else { return Self::new(fit, root.transpose()) };
        let mix = faer::Mat::from_fn(mix.nrows(), mix.ncols(), |i, j| mix[[i, j]]);
        Self::new(fit, (mix * root).transpose())
    }

    /// Onto the user's own columns.
    pub fn model_matrix(fit: &Fit) -> Self {
        let basis = &fit.solution.basis;
        let mut working = faer::Mat::zeros(basis.width(), basis.width());
        for (index, column) in basis.columns[..basis.width()].iter().enumerate() {
            working[(index, index)] = 1.0 / column.scale;
            if let Some(anchor) = column.anchor {
                working[(anchor, index)] = column.lift / column.scale;
            }
        }
        Self::new(fit, working.as_ref())
    }

    pub fn matrix(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(
            &self.matrix,
            self.matrix.len() / self.width.max(1),
            self.width,
        )
    }

    /// Roughly the nanoseconds that it takes a row.
    pub fn row_cost(&self, layout: &Layout) -> f64 {
        self.width as f64 * (layout.values() as f64 / 40.0 + layout.groups.len() as f64 / 4.0 + 0.2)
    }

    /// The block's projected rows. They are stored by row if there are factors, whose cells
    /// each add a row of the matrix, and by column otherwise.
    pub fn apply<'s>(
        &self,
        layout: &Layout,
        block: &Block,
        scratch: &'s mut Buffer,
    ) -> MatRef<'s, f64> {
        let (rows, width, values) = (block.padded, self.width, layout.first_response());
        if scratch.len() < rows * width {
            *scratch = Buffer::zeros(rows * width);
        }
        let out = &mut scratch[..rows * width];
        let multiply = |out: MatMut<f64>| {
            let block =
                MatRef::from_column_major_slice_with_stride(&block.hi, rows, values, block.stride);
            matmul(out, Accum::Replace, block, self.matrix().subrows(0, values), 1.0, Par::Seq);
        };
        if width == 0 {
            return MatRef::from_column_major_slice(out, rows, 0);
        }
        if layout.groups.is_empty() {
            multiply(MatMut::from_column_major_slice_mut(out, rows, width));
            return MatRef::from_column_major_slice(out, rows, width);
        }
        multiply(MatMut::from_row_major_slice_mut(out, rows, width));
        vectorized! {
            for (row, out) in out.chunks_mut(width).enumerate() {
                block.visit_cells(layout, row, #[inline(always)] |column, x| {
                    let entries = &self.matrix[column * width..][..width];
                    out.iter_mut().zip(entries).for_each(|(out, entry)| *out += x * entry);
                });
            }
        }
        MatRef::from_row_major_slice(out, rows, width)
    }
}

/// Writes each row's sum of squares.
pub(super) fn squared_norms(matrix: MatRef<f64>, out: &mut [f64]) {
    out.fill(0.0);
    let Some(by_column) = matrix.try_as_col_major() else {
        return out
            .iter_mut()
            .zip(matrix.row_iter())
            .for_each(|(out, row)| *out = row * row.transpose());
    };
    vectorized! {
        for column in by_column.col_iter() {
            out.iter_mut().zip(column.as_slice()).for_each(|(out, x)| *out += x * x);
        }
    }
}
