//! Several linear functions of a block's rows, at a cost that ignores the number of levels.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use ndarray::{Array2, ArrayView2};
use pulp::Simd;

use super::linear::Combination;
use crate::design::{Ahead, BLOCK_ROWS, Block, Layout};
use crate::error::Result;
use crate::fit::Fit;
use crate::numeric::buffer::Buffer;
use crate::numeric::double::Double;
use crate::numeric::matrix::{MatrixView, zeros};
use crate::numeric::quad::Quad;
use crate::numeric::real::{Real, subtract_multiple};
use crate::numeric::simd::{MAX_LANES, Pack, kernel, vectorized, vectors, vectors_mut};
use crate::solve::{Columns, Rows};

/// Columns of the result that a tile of the kernel holds.
const TILE: usize = 4;
/// With factors, up to this many columns of the result are quicker to make one by one.
const FEW: usize = 6;

/// A few columns of a block, stored by row.
#[derive(Clone)]
#[repr(align(64))]
pub(super) struct Band<T>(pub [[T; TILE]; BLOCK_ROWS]);

/// Several combinations of the full columns, each summed in double-double.
pub(super) struct PreciseProjection(Vec<Combination>);

impl PreciseProjection {
    pub fn new<T: Real>(onto: ArrayView2<T>) -> Self {
        let rows = onto.rows().into_iter();
        Self(rows.map(|row| Combination(row.iter().map(|x| x.widened()).collect())).collect())
    }

    /// Gives `visit` each projected column in turn, as its high and low halves.
    pub fn visit(
        &self,
        layout: &Layout,
        block: &Block,
        mut visit: impl FnMut(usize, &[f64], &[f64]),
    ) {
        let [mut hi, mut lo] = [[0.0; BLOCK_ROWS]; 2];
        for (column, combination) in self.0.iter().enumerate() {
            combination.apply(layout, block, &mut hi, &mut lo);
            visit(column, &hi[..block.padded], &lo[..block.padded]);
        }
    }

    /// Writes the high and low halves of each projected row's sum of squares.
    pub fn squared_norms(&self, layout: &Layout, block: &Block, [out, out_lo]: [&mut [f64]; 2]) {
        out.fill(0.0);
        out_lo.fill(0.0);
        self.visit(layout, block, |_, hi, lo| vectorized! {
            for ((out, out_lo), (&hi, &lo)) in out.iter_mut().zip(&mut *out_lo).zip(hi.iter().zip(lo)) {
                let (sum, x) = (Double { hi: *out, lo: *out_lo }, Double { hi, lo });
                Double { hi: *out, lo: *out_lo } = sum + x * x;
            }
        });
    }
}

/// Several combinations of the full columns.
pub(super) struct Projection {
    /// Row-major, with a row for each full column.
    matrix: Vec<f64>,
    pub width: usize,
    /// With no factors, the matrix by tiles of columns, each without its trailing zero rows.
    panels: Vec<Vec<[f64; TILE]>>,
    /// Takes the place of the matrix where `f64` would cancel too many digits.
    precise: Option<PreciseProjection>,
}

impl Projection {
    /// Onto the rows of a matrix, in that matrix's precision.
    pub fn new<T: Real>(layout: &Layout, onto: ArrayView2<T>) -> Self {
        let width = onto.nrows();
        if T::IS_PRECISE {
            let precise = Some(PreciseProjection::new(onto));
            return Self { matrix: Vec::new(), width, panels: Vec::new(), precise };
        }
        let matrix: Vec<f64> = onto.t().iter().map(|x| x.approx()).collect();
        let panel = |first: usize| {
            let entry = |row: &[f64], at: usize| row.get(first + at).copied().unwrap_or(0.0);
            let mut rows: Vec<[f64; TILE]> =
                matrix.chunks(width).map(|row| std::array::from_fn(|at| entry(row, at))).collect();
            rows.truncate(
                rows.iter().rposition(|row| *row != [0.0; TILE]).map_or(0, |last| last + 1),
            );
            rows
        };
        let tiled = if layout.groups.is_empty() { width } else { 0 };
        let panels = (0..tiled).step_by(TILE).map(panel).collect();
        Self { matrix, width, panels, precise: None }
    }

    /// Onto the model's orthonormal columns, folded, or onto the rows of `combinations` of those.
    pub fn whitening(fit: &Fit, combinations: Option<MatrixView>) -> Result<Self> {
        fn in_precision<T: Real>(fit: &Fit, multiples: Option<MatrixView>) -> Result<Projection> {
            let onto: Array2<T> = match multiples {
                Some(multiples) => {
                    fit.whitening(Columns::Regressors, Rows::Combined(multiples.convert().view()))?
                }
                None => fit.whitening(Columns::Regressors, Rows::Folded)?,
            };
            Ok(Projection::new(&fit.moments.layout, onto.view()))
        }
        match fit.is_ill_conditioned() || matches!(combinations, Some(MatrixView::Precise(_))) {
            true => in_precision::<Double>(fit, combinations),
            false => in_precision::<f64>(fit, combinations),
        }
    }

    /// Onto the user's own columns.
    pub fn model_matrix(fit: &Fit) -> Result<Self> {
        let (basis, layout) = (&fit.decomposition.basis, &*fit.moments.layout);
        let mut onto: Array2<f64> = zeros(basis.width(), layout.columns)?;
        for (index, column) in basis.columns[..basis.width()].iter().enumerate() {
            let lifted = column.anchor.map(|anchor| (anchor, column.lift));
            for (working, multiple) in lifted.into_iter().chain([(index, 1.0)]) {
                for &(at, x) in basis.entries(working) {
                    onto[[index, at]] += x.hi * (multiple / column.scale);
                }
            }
        }
        Ok(Self::new(layout, onto.view()))
    }

    /// Whether the blocks must be read in double-double.
    pub fn is_precise(&self) -> bool {
        self.precise.is_some()
    }

    /// Roughly the nanoseconds that it takes a row.
    pub fn row_cost(&self, layout: &Layout) -> f64 {
        let each = layout.values() as f64 / 40.0 + layout.groups.len() as f64 / 4.0 + 0.2;
        self.width as f64 * each * if self.is_precise() { 10.0 } else { 1.0 }
    }

    /// Writes the sum of squares of each projected row, and its low half if that is known.
    pub fn squared_norms(
        &self,
        layout: &Layout,
        block: &Block,
        ahead: &Ahead,
        scratch: &mut Buffer,
        [out, out_lo]: [&mut [f64]; 2],
    ) {
        if let Some(precise) = &self.precise {
            return precise.squared_norms(layout, block, [out, out_lo]);
        }
        if layout.groups.is_empty() {
            return dense_squared_norms(&self.panels, block, ahead, out);
        }
        if self.width <= FEW {
            return self.few_squared_norms(layout, block, out);
        }
        for (out, row) in out.iter_mut().zip(self.apply(layout, block, scratch).row_iter()) {
            *out = row * row.transpose();
        }
    }

    /// The same, one projected column at a time.
    fn few_squared_norms(&self, layout: &Layout, block: &Block, out: &mut [f64]) {
        let (out, mut column) = (&mut out[..block.padded], [0.0; BLOCK_ROWS]);
        out.fill(0.0);
        vectorized! {
            for first in 0..self.width {
                let entry = |full: usize| self.matrix[full * self.width + first];
                column.fill(0.0);
                for value in 0..layout.values() {
                    subtract_multiple(&mut column, -entry(value), block.hi(value));
                }
                for (index, group) in layout.groups.iter().enumerate() {
                    for (position, &value) in group.values.iter().enumerate() {
                        let rows = column.iter_mut().zip(block.cells(index)).zip(block.hi(value));
                        for ((sum, &cell), x) in rows {
                            *sum += x * entry(group.first_column + cell as usize * group.values.len() + position);
                        }
                    }
                }
                out.iter_mut().zip(&column).for_each(|(out, x)| *out += x * x);
            }
        }
    }

    /// Writes the block's projected rows, a few columns to each band.
    pub fn write_bands<T: Real>(
        &self,
        layout: &Layout,
        block: &Block,
        scratch: &mut Buffer,
        out: &mut [Band<T>],
    ) {
        if let Some(precise) = &self.precise {
            return precise.visit(layout, block, |column, hi, lo| {
                for (row, (&hi, &lo)) in out[column / TILE].0.iter_mut().zip(hi.iter().zip(lo)) {
                    row[column % TILE] = T::rounded(Double { hi, lo });
                }
            });
        }
        if layout.groups.is_empty() {
            return self.panels.iter().zip(out).for_each(|(x, out)| write_band(x, block, out));
        }
        for (row, values) in self.apply(layout, block, scratch).row_iter().enumerate() {
            for (column, &x) in values.iter().enumerate() {
                out[column / TILE].0[row][column % TILE] = x.into();
            }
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
        let (rows, width, values) = (block.padded, self.width, layout.values());
        if scratch.len() < rows * width {
            *scratch = Buffer::zeros(rows * width);
        }
        let out = &mut scratch[..rows * width];
        if let Some(precise) = &self.precise {
            precise.visit(layout, block, |column, hi, _| {
                out[column * rows..][..rows].copy_from_slice(hi)
            });
            return MatRef::from_column_major_slice(out, rows, width);
        }
        let multiply = |out: MatMut<f64>| {
            let matrix =
                MatRef::from_row_major_slice(&self.matrix[..values * width], values, width);
            let block =
                MatRef::from_column_major_slice_with_stride(&block.hi, rows, values, block.stride);
            matmul(out, Accum::Replace, block, matrix, 1.0, Par::Seq);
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
                block.visit_cells(layout, row, #[inline(always)] |column, value| {
                    let (x, entries) = (block.hi(value)[row], &self.matrix[column * width..][..width]);
                    out.iter_mut().zip(entries).for_each(|(out, entry)| *out += x * entry);
                });
            }
        }
        MatRef::from_row_major_slice(out, rows, width)
    }
}

/// Multiplies a block by one panel of a matrix, with a few rows' sums in registers.
fn write_band<T: Real>(panel: &[[f64; TILE]], block: &Block, out: &mut Band<T>) {
    vectorized! {
        for (group, out) in out.0[..block.padded].as_chunks_mut::<MAX_LANES>().0.iter_mut().enumerate() {
            let mut sums = [Quad::ZERO; MAX_LANES];
            for (&multipliers, column) in panel.iter().zip(block.hi.chunks_exact(block.stride)) {
                for (sum, &x) in sums.iter_mut().zip(&column[group * MAX_LANES..][..MAX_LANES]) {
                    *sum += Quad(multipliers) * x;
                }
            }
            for (out, Quad([a, b, c, d])) in out.iter_mut().zip(sums) {
                *out = [a.into(), b.into(), c.into(), d.into()];
            }
        }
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
            false => square_tiles::<S, 3>(simd, panels, block, ahead, out),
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
    for (group, out) in vectors_mut::<S>(out).chunks_mut(V).take(groups).enumerate() {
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
