//! Cross-products of the values with each other: the innermost loops of a fit.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, MatMut, MatRef, Par};
use pulp::Simd;

use super::precise::add_precise;
use crate::design::{Ahead, Block, Layout, SPARE_COLUMNS, Share};
use crate::numeric::buffer::Buffer;
use crate::numeric::double::Double;
use crate::numeric::simd::{MAX_LANES, Pack, kernel, vectorized, vectors, vectors_mut};
use crate::numeric::{ROUNDOFF, triangle};

/// From this many predictors on, faer's packed product beats dot products in place.
const WIDE: usize = 192;
/// No lane adds more products than this in a row, which bounds the rounding error.
const RUN: usize = 32;
/// Blocks summed in `f64` before the sum moves to double-double.
const BLOCKS_PER_FLUSH: usize = 16;

/// The error of a fast sum, relative to the norms of its two columns.
pub(super) fn fast_error(layout: &Layout) -> f64 {
    ROUNDOFF * if layout.first_response() >= WIDE { 24.0 } else { 12.0 }
}

/// Which products are wanted: the lower triangle, less those of one response with another.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub values: usize,
    first_response: usize,
}

impl Shape {
    #[inline(always)]
    pub fn count_tiles(self, size: usize) -> usize {
        let in_row = |row: usize| row.min(self.first_response).div_ceil(size) + 1;
        (0..self.values).step_by(size).map(in_row).sum()
    }

    /// The top left corners of the tiles that cover the products.
    #[inline(always)]
    pub fn tiles(self, size: usize) -> impl Iterator<Item = (usize, usize)> {
        (0..self.values).step_by(size).flat_map(move |row| {
            let off_diagonal = (0..row.min(self.first_response)).step_by(size);
            off_diagonal.chain([row]).map(move |column| (row, column))
        })
    }
}

/// Adds blocks to a packed lower triangle.
pub(super) struct DenseSums {
    shape: Shape,
    /// Fast sums since the last flush: a vector per product, or a square matrix if wide.
    recent: Buffer,
    recent_blocks: usize,
    /// For the precise kernel, the norm of each lane of each column.
    norms: Buffer,
}

impl DenseSums {
    pub fn new(layout: &Layout, precise: bool) -> Self {
        let shape = Shape { values: layout.values(), first_response: layout.first_response() };
        let (recent, norms) = match (precise, shape.first_response >= WIDE) {
            (true, _) => (0, (shape.values + SPARE_COLUMNS) * (MAX_LANES + 1)),
            (false, true) => (shape.values * shape.values, 0),
            (false, false) => (triangle(shape.values + SPARE_COLUMNS) * MAX_LANES, 0),
        };
        Self { shape, recent: Buffer::zeros(recent), recent_blocks: 0, norms: Buffer::zeros(norms) }
    }

    /// Whether the fast product is faer's, which cannot fetch the next block as it goes.
    pub fn is_wide(&self) -> bool {
        self.shape.first_response >= WIDE
    }

    pub fn add(&mut self, block: &Block, ahead: &mut Ahead, sums: &mut [Double]) {
        if block.is_precise() {
            return add_precise(block, self.shape, ahead, &mut self.norms, sums);
        }
        if self.is_wide() {
            add_wide(block, self.shape.values, &mut self.recent);
        } else {
            add_narrow(block, self.shape, ahead, &mut self.recent);
        }
        self.recent_blocks += 1;
        if self.recent_blocks == BLOCKS_PER_FLUSH {
            self.flush(sums);
        }
    }

    pub fn flush(&mut self, sums: &mut [Double]) {
        if std::mem::take(&mut self.recent_blocks) == 0 {
            return;
        }
        if !self.is_wide() {
            return flush_narrow(self.shape, &mut self.recent, sums);
        }
        vectorized! {
            for (row, recent) in self.recent.chunks_mut(self.shape.values).enumerate() {
                for (sum, recent) in sums[triangle(row)..][..=row].iter_mut().zip(recent) {
                    *sum += std::mem::take(recent).into();
                }
            }
        }
    }
}

fn add_wide(block: &Block, values: usize, recent: &mut [f64]) {
    let rows =
        MatRef::from_column_major_slice_with_stride(&block.hi, block.padded, values, block.stride);
    matmul(
        MatMut::from_column_major_slice_mut(recent, values, values),
        BlockStructure::TriangularUpper,
        Accum::Add,
        rows.transpose(),
        BlockStructure::Rectangular,
        rows,
        BlockStructure::Rectangular,
        1.0,
        Par::Seq,
    );
}

/// `len` vectors from `start` of `T` consecutive columns.
#[inline(always)]
pub(super) fn columns<S: Simd, const T: usize>(
    data: &[f64],
    stride: usize,
    first: usize,
    (start, len): (usize, usize),
) -> [&[S::f64s]; T] {
    let mut columns = [&[][..]; T];
    for (offset, column) in columns.iter_mut().enumerate() {
        *column = &vectors::<S>(&data[(first + offset) * stride..])[start..][..len];
    }
    columns
}

/// The runs of a block, each as its first vector and its length.
#[inline(always)]
pub(super) fn runs<S: Simd>(block: &Block) -> impl ExactSizeIterator<Item = (usize, usize)> {
    let count = block.padded / S::F64_LANES;
    (0..count).step_by(RUN).map(move |start| (start, RUN.min(count - start)))
}

kernel! {
    fn add_narrow<'a>(simd: S, block: &'a Block, shape: Shape, ahead: &'a mut Ahead, recent: &'a mut [f64]) {
        if S::REGISTER_COUNT >= 32 {
            add_tiles::<S, 4>(simd, block, shape, ahead, vectors_mut::<S>(recent));
        } else {
            add_tiles::<S, 3>(simd, block, shape, ahead, vectors_mut::<S>(recent));
        }
    }
}

#[inline(always)]
fn add_tiles<S: Simd, const T: usize>(
    simd: S,
    block: &Block,
    shape: Shape,
    ahead: &mut Ahead,
    recent: &mut [S::f64s],
) {
    ahead.share_among(shape.count_tiles(T) * runs::<S>(block).len());
    for corner in shape.tiles(T) {
        for run in runs::<S>(block) {
            if corner.0 == corner.1 {
                add_tile::<S, T, true>(simd, block, corner, run, ahead.next_share(), recent);
            } else {
                add_tile::<S, T, false>(simd, block, corner, run, ahead.next_share(), recent);
            }
        }
    }
}

#[inline(always)]
fn add_tile<S: Simd, const T: usize, const DIAGONAL: bool>(
    simd: S,
    block: &Block,
    (top, left): (usize, usize),
    run: (usize, usize),
    mut share: Share,
    recent: &mut [S::f64s],
) {
    let a = columns::<S, T>(&block.hi, block.stride, top, run);
    let b = if DIAGONAL { a } else { columns::<S, T>(&block.hi, block.stride, left, run) };
    let mut sums = [[Pack::splat(simd, 0.0); T]; T];
    for k in 0..run.1 {
        share.step();
        for i in 0..T {
            for j in 0..if DIAGONAL { i + 1 } else { T } {
                sums[i][j] = Pack(simd, a[i][k]).mul_add(Pack(simd, b[j][k]), sums[i][j]);
            }
        }
    }
    for (i, sums) in sums.iter().enumerate() {
        let width = if DIAGONAL { i + 1 } else { T };
        for (recent, &sum) in recent[triangle(top + i) + left..][..width].iter_mut().zip(sums) {
            *recent = (Pack(simd, *recent) + sum).1;
        }
    }
}

kernel! {
    fn flush_narrow<'a>(simd: S, shape: Shape, recent: &'a mut [f64], sums: &'a mut [Double]) {
        let recent = vectors_mut::<S>(recent);
        for row in 0..shape.values {
            for column in (0..row.min(shape.first_response)).chain([row]) {
                let at = triangle(row) + column;
                sums[at] += Pack(simd, recent[at]).sum().into();
                recent[at] = simd.splat_f64s(0.0);
            }
        }
    }
}
