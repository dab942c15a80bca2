//! The double-double kernel for the values' cross-products.

use pulp::Simd;

use super::dense::Shape;
use crate::design::{Ahead, Block, Parts, SPARE_COLUMNS};
use crate::numeric::double::Double;
use crate::numeric::simd::{Lanes, MAX_LANES, Pack, kernel, vectors, vectors_mut};
use crate::numeric::triangle;

/// No lane adds more products than this in a row, which bounds the rounding error.
const RUN: usize = 32;

kernel! {
    /// Sums in double-double at four operations a product, where the usual way takes ten.
    ///
    /// A sum that starts at four times its bound `|a| |b|` stays within a factor of two of its
    /// start. So each step's change is exact, and one FMA gives the part that was rounded away.
    pub(super) fn add_precise<'a>(
        simd: S,
        block: &'a Block,
        shape: Shape,
        ahead: &'a Ahead,
        norms: &'a mut [f64],
        sums: &'a mut [Double],
    ) {
        let (lane_norms, totals) = norms.split_at_mut((shape.values + SPARE_COLUMNS) * MAX_LANES);
        let lane_norms = vectors_mut::<S>(lane_norms);
        let tile = if S::REGISTER_COUNT >= 32 { 3 } else { 2 };
        let lines = &mut ahead.in_parts(tiles(shape, tile).count() * runs::<S>(block).len());
        for run in runs::<S>(block) {
            for value in 0..shape.values {
                let [column] = columns::<S, 1>(&block.hi, block.stride, value, run);
                let squares = lane_squares(simd, column);
                lane_norms[value] = (squares.sqrt() * Pack::splat(simd, 2.0)).1;
                totals[value] = 2.0 * squares.sum().sqrt();
            }
            let bounds = Bounds::<S> { simd, lane_norms, totals };
            match (S::REGISTER_COUNT >= 32, block.is_inexact) {
                (true, false) => bounds.add_tiles::<3, false>(block, shape, run, lines, sums),
                (true, true) => bounds.add_tiles::<3, true>(block, shape, run, lines, sums),
                (false, false) => bounds.add_tiles::<2, false>(block, shape, run, lines, sums),
                (false, true) => bounds.add_tiles::<2, true>(block, shape, run, lines, sums),
            }
        }
    }
}

/// `len` vectors from `start` of `T` consecutive columns.
#[inline(always)]
fn columns<S: Simd, const T: usize>(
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
fn runs<S: Simd>(block: &Block) -> impl ExactSizeIterator<Item = (usize, usize)> {
    let count = block.padded / S::F64_LANES;
    (0..count).step_by(RUN).map(move |start| (start, RUN.min(count - start)))
}

/// Each lane's sum of squares, in four parts that do not wait for each other.
#[inline(always)]
fn lane_squares<S: Simd>(simd: S, column: &[S::f64s]) -> Pack<S> {
    let (mut parts, (fours, rest)) = ([Pack::splat(simd, 0.0); 4], column.as_chunks::<4>());
    for four in fours {
        for (part, &x) in parts.iter_mut().zip(four) {
            *part = Pack(simd, x).mul_add(Pack(simd, x), *part);
        }
    }
    for &x in rest {
        parts[0] = Pack(simd, x).mul_add(Pack(simd, x), parts[0]);
    }
    (parts[0] + parts[1]) + (parts[2] + parts[3])
}

/// The top left corners of the square tiles that cover the products.
#[inline(always)]
fn tiles(shape: Shape, size: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..shape.values).step_by(size).flat_map(move |row| {
        let off_diagonal = (0..row.min(shape.first_response)).step_by(size);
        off_diagonal.chain([row]).map(move |column| (row, column))
    })
}

/// Twice the norm of each column in a run, by lane and over all lanes.
struct Bounds<'a, S: Simd> {
    simd: S,
    lane_norms: &'a [S::f64s],
    totals: &'a [f64],
}

impl<S: Simd> Bounds<'_, S> {
    #[inline(always)]
    fn add_tiles<const T: usize, const INEXACT: bool>(
        &self,
        block: &Block,
        shape: Shape,
        run: (usize, usize),
        lines: &mut Parts,
        sums: &mut [Double],
    ) {
        for corner in tiles(shape, T) {
            lines.fetch_part();
            if corner.0 == corner.1 {
                self.add_tile::<T, INEXACT, true>(block, shape, corner, run, sums);
            } else {
                self.add_tile::<T, INEXACT, false>(block, shape, corner, run, sums);
            }
        }
    }

    #[inline(always)]
    fn start(&self, row: usize, column: usize) -> Pack<S> {
        Pack(self.simd, self.lane_norms[row]) * Pack(self.simd, self.lane_norms[column])
    }

    #[inline(always)]
    fn add_tile<const T: usize, const INEXACT: bool, const DIAGONAL: bool>(
        &self,
        block: &Block,
        shape: Shape,
        (top, left): (usize, usize),
        run: (usize, usize),
        sums: &mut [Double],
    ) {
        let simd = self.simd;
        let a = columns::<S, T>(&block.hi, block.stride, top, run);
        let b = columns::<S, T>(&block.hi, block.stride, left, run);
        let a_lo = if INEXACT { columns::<S, T>(&block.lo, block.stride, top, run) } else { a };
        let b_lo = if INEXACT { columns::<S, T>(&block.lo, block.stride, left, run) } else { b };
        let mut lo = [[Pack::splat(simd, 0.0); T]; T];
        let mut hi = lo;
        for (i, hi) in hi.iter_mut().enumerate() {
            for (j, hi) in hi.iter_mut().enumerate() {
                *hi = self.start(top + i, left + j);
            }
        }
        for k in 0..run.1 {
            for i in 0..T {
                for j in 0..if DIAGONAL { i + 1 } else { T } {
                    let (x, y) = (Pack(simd, a[i][k]), Pack(simd, b[j][k]));
                    let next = x.fused(y, hi[i][j]);
                    let mut lost = x.fused(y, hi[i][j] - next);
                    if INEXACT {
                        lost = x.mul_add(Pack(simd, b_lo[j][k]), lost);
                        lost = y.mul_add(Pack(simd, a_lo[i][k]), lost);
                    }
                    (hi[i][j], lo[i][j]) = (next, lo[i][j] + lost);
                }
            }
        }
        // The lanes are added up for four of the tile's products at a time.
        for first in (0..T * T).step_by(4) {
            let (mut leading, mut rest) =
                ([Pack::splat(simd, 0.0); 4], [Pack::splat(simd, 0.0); 4]);
            for place in 0..4.min(T * T - first) {
                let (i, j) = ((first + place) / T, (first + place) % T);
                // Rounded to a grid that all lanes share, the leading parts add up exactly.
                let grid = Pack::splat(simd, self.totals[top + i] * self.totals[left + j]);
                let sum = hi[i][j] - self.start(top + i, left + j);
                leading[place] = (sum + grid) - grid;
                rest[place] = (sum - leading[place]) + lo[i][j];
            }
            let (leading, rest) = (Pack::sums(leading), Pack::sums(rest));
            for place in 0..4.min(T * T - first) {
                let (row, column) = (top + (first + place) / T, left + (first + place) % T);
                if row < shape.values && (!DIAGONAL || column <= row) {
                    sums[triangle(row) + column] += Double::sum(leading[place], rest[place]);
                }
            }
        }
    }
}
