//! Several linear functions of a block's rows, at a cost that ignores the number of levels.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use ndarray::ArrayView2;
use pulp::Simd;

use crate::design::{Ahead, Block, Layout};
use crate::error::{Result, require};
use crate::fit::Fit;
use crate::numeric::buffer::Buffer;
use crate::numeric::simd::{Pack, kernel, vectorized, vectors, vectors_mut};

/// Columns of the result that a tile of the kernel holds.
const TILE: usize = 4;

/// Several combinations of the full columns: a row-major matrix with a row for each.
pub(super) struct Projection {
    matrix: Vec<f64>,
    pub width: usize,
    /// With no factors, the matrix by tiles of columns, each without its trailing zero rows.
    panels: Vec<Vec<[f64; TILE]>>,
}

impl Projection {
    /// From a matrix with a row for each working column.
    fn new(fit: &Fit, working: MatRef<f64>) -> Self {
        let width = working.ncols();
        let mut matrix = vec![0.0; fit.moments.layout.columns * width];
        for (column, row) in working.row_iter().enumerate() {
            for &(at, x) in fit.decomposition.basis.entries(column) {
                let entries = matrix[at * width..][..width].iter_mut();
                entries.zip(row.iter()).for_each(|(entry, y)| *entry += x.hi * y);
            }
        }
        let panel = |first: usize| {
            let entry = |row: &[f64], at: usize| row.get(first + at).copied().unwrap_or(0.0);
            let mut rows: Vec<[f64; TILE]> =
                matrix.chunks(width).map(|row| std::array::from_fn(|at| entry(row, at))).collect();
            rows.truncate(
                rows.iter().rposition(|row| *row != [0.0; TILE]).map_or(0, |last| last + 1),
            );
            rows
        };
        let tiled = if fit.moments.layout.groups.is_empty() { width } else { 0 };
        let panels = (0..tiled).step_by(TILE).map(panel).collect();
        Self { matrix, width, panels }
    }

    /// Onto the model's orthonormal columns, or onto the rows of `meat_root` as combinations of those.
    pub fn whitening(fit: &Fit, meat_root: Option<ArrayView2<f64>>) -> Result<Self> {
        let root = fit.decomposition.root.to_mat();
        let Some(meat_root) = meat_root else { return Ok(Self::new(fit, root.transpose())) };
        require(
            meat_root.ncols() == root.nrows(),
            "the root of the meat needs a column for each coefficient",
        )?;
        let meat_root =
            faer::Mat::from_fn(meat_root.nrows(), meat_root.ncols(), |i, j| meat_root[[i, j]]);
        Ok(Self::new(fit, (meat_root * root).transpose()))
    }

    /// Onto the user's own columns.
    pub fn model_matrix(fit: &Fit) -> Self {
        let basis = &fit.decomposition.basis;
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

    /// Writes the sum of squares of each projected row.
    pub fn squared_norms(
        &self,
        layout: &Layout,
        block: &Block,
        ahead: &Ahead,
        scratch: &mut Buffer,
        out: &mut [f64],
    ) {
        if layout.groups.is_empty() {
            return dense_squared_norms(&self.panels, block, ahead, out);
        }
        for (out, row) in out.iter_mut().zip(self.apply(layout, block, scratch).row_iter()) {
            *out = row * row.transpose();
        }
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

kernel! {
    /// Multiplies and squares in registers, skipping the zeros of a triangular matrix.
    fn dense_squared_norms<'a>(
        simd: S,
        panels: &'a [Vec<[f64; TILE]>],
        block: &'a Block,
        ahead: &'a Ahead,
        out: &'a mut [f64],
    ) {
        match S::REGISTER_COUNT >= 32 {
            true => square_tiles::<S, 4>(simd, panels, block, ahead, out),
            false => square_tiles::<S, 2>(simd, panels, block, ahead, out),
        }
    }
}

/// Takes `V` vectors of rows at a time. The last may run on into the next column, unused.
#[inline(always)]
fn square_tiles<S: Simd, const V: usize>(
    simd: S,
    panels: &[Vec<[f64; TILE]>],
    block: &Block,
    ahead: &Ahead,
    out: &mut [f64],
) {
    let (data, stride) = (vectors::<S>(&block.hi), block.stride / S::F64_LANES);
    let (zero, groups) = (Pack::splat(simd, 0.0), (block.padded / S::F64_LANES).div_ceil(V));
    let mut lines = ahead.in_parts(groups * panels.len());
    for (group, out) in vectors_mut::<S>(out).chunks_exact_mut(V).take(groups).enumerate() {
        let mut squares = [zero; V];
        for panel in panels {
            lines.fetch_part();
            let mut sums = [[zero; V]; TILE];
            for (value, multipliers) in panel.iter().enumerate() {
                let rows = &data[value * stride + group * V..][..V];
                for (sums, &multiplier) in sums.iter_mut().zip(multipliers) {
                    for (sum, &x) in sums.iter_mut().zip(rows) {
                        *sum = Pack(simd, x).mul_add(Pack::splat(simd, multiplier), *sum);
                    }
                }
            }
            for sums in sums {
                for (square, sum) in squares.iter_mut().zip(sums) {
                    *square = sum.mul_add(sum, *square);
                }
            }
        }
        for (out, square) in out.iter_mut().zip(squares) {
            *out = square.1;
        }
    }
}
