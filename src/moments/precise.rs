//! The double-double kernel for the values' cross-products.

use pulp::Simd;

use super::dense::{Shape, columns, runs};
use crate::design::{Ahead, Block, SPARE_COLUMNS, Share};
use crate::numeric::double::Double;
use crate::numeric::simd::{Lanes, MAX_LANES, Pack, kernel, vectors_mut};
use crate::numeric::triangle;

kernel! {
    /// Sums in double-double at four operations a product, where the usual way takes ten.
    ///
    /// A sum that starts at four times its bound `|a| |b|` stays within a factor of two of its
    /// start. So each step's change is exact, and one FMA gives the part that was rounded away.
    pub(super) fn add_precise<'a>(
        simd: S,
        block: &'a Block,
        shape: Shape,
        ahead: &'a mut Ahead,
        norms: &'a mut [f64],
        sums: &'a mut [Double],
    ) {
        let (lane_norms, totals) = norms.split_at_mut((shape.values + SPARE_COLUMNS) * MAX_LANES);
        let lane_norms = vectors_mut::<S>(lane_norms);
        let tile = if S::REGISTER_COUNT >= 32 { 3 } else { 2 };
        ahead.share_among(shape.count_tiles(tile) * runs::<S>(block).len());
        for run in runs::<S>(block) {
            for value in 0..shape.values {
                let [column] = columns::<S, 1>(&block.hi, block.stride, value, run);
                let mut squares = Pack::splat(simd, 0.0);
                for &x in column {
                    squares = Pack(simd, x).mul_add(Pack(simd, x), squares);
                }
                lane_norms[value] = (squares.sqrt() * Pack::splat(simd, 2.0)).1;
                totals[value] = 2.0 * squares.sum().sqrt();
            }
            let bounds = Bounds::<S> { simd, lane_norms, totals };
            match (S::REGISTER_COUNT >= 32, block.is_inexact) {
                (true, false) => bounds.add_tiles::<3, false>(block, shape, run, ahead, sums),
                (true, true) => bounds.add_tiles::<3, true>(block, shape, run, ahead, sums),
                (false, false) => bounds.add_tiles::<2, false>(block, shape, run, ahead, sums),
                (false, true) => bounds.add_tiles::<2, true>(block, shape, run, ahead, sums),
            }
        }
    }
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
        ahead: &mut Ahead,
        sums: &mut [Double],
    ) {
        for corner in shape.tiles(T) {
            if corner.0 == corner.1 {
                self.add_tile::<T, INEXACT, true>(
                    block,
                    shape,
                    corner,
                    run,
                    ahead.next_share(),
                    sums,
                );
            } else {
                self.add_tile::<T, INEXACT, false>(
                    block,
                    shape,
                    corner,
                    run,
                    ahead.next_share(),
                    sums,
                );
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
        mut share: Share,
        sums: &mut [Double],
    ) {
        let simd = self.simd;
        let a = columns::<S, T>(&block.hi, block.stride, top, run);
        let b = columns::<S, T>(&block.hi, block.stride, left, run);
        let a_lo = columns::<S, T>(&block.lo, block.stride, top, run);
        let b_lo = columns::<S, T>(&block.lo, block.stride, left, run);
        let mut lo = [[Pack::splat(simd, 0.0); T]; T];
        let mut hi = lo;
        for (i, hi) in hi.iter_mut().enumerate() {
            for (j, hi) in hi.iter_mut().enumerate() {
                *hi = self.start(top + i, left + j);
            }
        }
        for k in 0..run.1 {
            share.step();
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
        for i in 0..T {
            for j in 0..if DIAGONAL { i + 1 } else { T } {
                let (row, column) = (top + i, left + j);
                if row < shape.values {
                    // Rounded to a grid that all lanes share, the leading parts add up exactly.
                    let grid = Pack::splat(simd, self.totals[row] * self.totals[column]);
                    let sum = hi[i][j] - self.start(row, column);
                    let leading = (sum + grid) - grid;
                    let rest = (sum - leading) + lo[i][j];
                    sums[triangle(row) + column] += Double::sum(leading.sum(), rest.sum());
                }
            }
        }
    }
}
