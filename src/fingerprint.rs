//! A few sums that show whether rows that are read again are the same, and in the same order.
//!
//! They do not depend on how the rows are batched. They are compared to within rounding, since a
//! query that adds in parallel gives other last bits at every run.

use std::f64::consts::TAU;
use std::ops::Range;
use std::sync::LazyLock;

use crate::design::{BLOCK_ROWS, Column, ZEROS, blocks};
use crate::error::{Result, require};
use crate::numeric::buffer::Buffer;
use crate::numeric::parallel;
use crate::numeric::simd::{Pack, kernel, prefetch, vectorized, vectors};

/// How far two sums may differ, as a share of the most that either could be.
const ROUNDING: f64 = 1e-12;
/// What a missing value counts as: any number that data are unlikely to hold.
const MISSING: f64 = 0.739_085;

/// The cosine and sine of a row's position, on a wave that never repeats.
fn wave(row: u64) -> [f64; 2] {
    let turns = row.wrapping_mul(0x9E37_79B9_7F4A_7C15) as f64 / 2f64.powi(64);
    [(TAU * turns).cos(), (TAU * turns).sin()]
}

static WAVES: LazyLock<[Buffer; 2]> = LazyLock::new(|| {
    [0, 1].map(|part| {
        let mut values = Buffer::zeros(BLOCK_ROWS);
        (0..).zip(values.iter_mut()).for_each(|(row, value)| *value = wave(row)[part]);
        values
    })
});

/// A column's sums: of its squares, of its values, of their products with the column before, and
/// of their products with the wave's cosine and sine.
pub type ColumnSums = [f64; 5];

/// The sums of some rows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fingerprint {
    /// How many rows there are.
    pub rows: u64,
    /// The sums of each column.
    pub columns: Vec<ColumnSums>,
}

impl Fingerprint {
    /// The fingerprint of columns of one length.
    pub fn new(columns: &[Column], rows: usize) -> Result<Self> {
        Self::check(columns, rows)?;
        let row_cost = 0.3 * columns.len() as f64 + 0.1;
        parallel::reduce(
            parallel::split(rows, (parallel::WORK_PER_THREAD / row_cost) as usize, BLOCK_ROWS),
            (row_cost * rows as f64, size_of::<ColumnSums>() * columns.len()),
            || Fingerprinter::new(columns),
            |fingerprinter, chunk| {
                blocks(chunk).for_each(|rows| fingerprinter.add(&rows));
                Ok(fingerprinter.take())
            },
            |total, later| total.append(&later),
        )
    }

    pub(crate) fn check(columns: &[Column], rows: usize) -> Result<()> {
        require(columns.iter().all(|column| column.len() == rows), "the columns differ in length")
    }

    /// Adds the rows that come next.
    pub fn append(&mut self, later: &Self) {
        let [cos, sin] = wave(self.rows);
        for (sums, &[squares, total, paired, x, y]) in self.columns.iter_mut().zip(&later.columns) {
            let moved = [squares, total, paired, x * cos - y * sin, x * sin + y * cos];
            sums.iter_mut().zip(moved).for_each(|(sum, more)| *sum += more);
        }
        self.rows += later.rows;
    }

    /// Whether the rows are the same in any order. If one fingerprint has further columns at the
    /// end, those are not compared.
    pub fn has_same_rows(&self, other: &Self) -> bool {
        self.agrees(other, 0..3)
    }

    /// Whether the rows are also in the same order.
    pub fn has_same_order(&self, other: &Self) -> bool {
        self.agrees(other, 0..5)
    }

    fn agrees(&self, other: &Self, compared: Range<usize>) -> bool {
        let (ones, mut before) = ((self.rows as f64).sqrt(), 0.0);
        let differs = |(mine, theirs): (&ColumnSums, &ColumnSums)| {
            // In extreme units the squares overflow or vanish, and the plain sums give the size.
            let of_sums = (mine[1].abs() + mine[3].abs() + mine[4].abs()) / ones;
            let norm = if mine[0].is_normal() { mine[0].sqrt() } else { of_sums };
            let partners = [norm, ones, std::mem::replace(&mut before, norm), ones, ones];
            compared.clone().any(|k| (mine[k] - theirs[k]).abs() > ROUNDING * norm * partners[k])
        };
        self.rows == other.rows && !self.columns.iter().zip(&other.columns).any(differs)
    }
}

/// Takes a fingerprint block by block, so that a pass can do so while the rows are in the cache.
pub(crate) struct Fingerprinter<'a> {
    columns: &'a [Column<'a>],
    /// For a column that cannot be summed in place, and for the one before it.
    copies: [Buffer; 2],
    block: Fingerprint,
    total: Fingerprint,
}

impl<'a> Fingerprinter<'a> {
    pub fn new(columns: &'a [Column<'a>]) -> Self {
        let total = Fingerprint { rows: 0, columns: vec![ColumnSums::default(); columns.len()] };
        Self { columns, copies: [BLOCK_ROWS; 2].map(Buffer::zeros), block: total.clone(), total }
    }

    pub fn add(&mut self, rows: &Range<usize>) {
        let ([copy, copy_before], mut before) = (&mut self.copies, Some(&ZEROS[..]));
        for (column, sums) in self.columns.iter().zip(&mut self.block.columns) {
            let partner = before.unwrap_or(copy_before);
            // Most data are clean, and the sum of squares shows whether they are.
            before = column.borrow(rows).filter(|values| {
                rows.len() == BLOCK_ROWS && {
                    *sums = sum_block(values, partner);
                    sums[0].is_finite()
                }
            });
            if before.is_none() {
                column.read(rows, copy);
                vectorized! { copy.iter_mut().for_each(|x| *x = if x.is_finite() { *x } else { MISSING }) }
                copy[rows.len()..].fill(0.0);
                *sums = sum_block(copy, partner);
                std::mem::swap(copy, copy_before);
            }
        }
        self.block.rows = rows.len() as u64;
        self.total.append(&self.block);
    }

    /// The fingerprint of the blocks since the last call.
    pub fn take(&mut self) -> Fingerprint {
        let none = Fingerprint { rows: 0, columns: vec![[0.0; 5]; self.columns.len()] };
        std::mem::replace(&mut self.total, none)
    }
}

kernel! {
    /// Sums one block of a column, and fetches its next.
    fn sum_block<'a>(simd: S, values: &'a [f64], before: &'a [f64]) -> ColumnSums {
        let [x, before, cos, sin] = [values, before, &WAVES[0][..], &WAVES[1][..]]
            .map(|column| vectors::<S>(&column[..BLOCK_ROWS]).as_chunks::<2>().0);
        // Even and odd vectors are summed apart, so that no addition waits for the one before.
        let mut sums = [[Pack::splat(simd, 0.0); 2]; 5];
        for at in 0..x.len() {
            for line in (0..size_of_val(&x[at])).step_by(64) {
                prefetch(std::ptr::from_ref(&x[at]).addr() + size_of_val(x) + line);
            }
            for side in 0..2 {
                let own = Pack(simd, x[at][side]);
                sums[1][side] = sums[1][side] + own;
                for (sum, partner) in [(0, x), (2, before), (3, cos), (4, sin)] {
                    sums[sum][side] = own.mul_add(Pack(simd, partner[at][side]), sums[sum][side]);
                }
            }
        }
        let [squares, rest @ ..] = sums.map(#[inline(always)] |[even, odd]| even + odd);
        let [total, paired, x, y] = Pack::sums(rest);
        [squares.sum(), total, paired, x, y]
    }
}

#[cfg(test)]
mod tests {
    use ndarray::aview1;

    use super::*;
    use crate::{Design, Layout, Moments, Precision};

    fn of(x: &[f64], y: &[f64]) -> Fingerprint {
        Fingerprint::new(&[aview1(x).into(), aview1(y).into()], x.len()).unwrap()
    }

    fn data() -> (Vec<f64>, Vec<f64>) {
        (0..1000)
            .map(|i| (f64::from(i).sin(), if i == 7 { f64::NAN } else { f64::from(i) }))
            .unzip()
    }

    #[test]
    fn batching_and_rounding_do_not_matter() {
        let (x, y) = data();
        let mut batched = of(&x[..301], &y[..301]);
        batched.append(&of(&x[301..], &y[301..]));
        assert!(batched.has_same_order(&of(&x, &y)));
        let rounded: Vec<f64> = x.iter().map(|x| x.next_up()).collect();
        assert!(batched.has_same_order(&of(&rounded, &y)));
    }

    #[test]
    fn extreme_units_neither_hide_a_change_nor_feign_one() {
        for unit in [1e-200, 1e200] {
            let (x, y) = data();
            let mut x: Vec<f64> = x.iter().map(|x| x * unit).collect();
            let mut batched = of(&x[..301], &y[..301]);
            batched.append(&of(&x[301..], &y[301..]));
            assert!(batched.has_same_order(&of(&x, &y)));
            x[500] *= 1.001;
            assert!(!batched.has_same_rows(&of(&x, &y)));
        }
    }

    #[test]
    fn a_pass_takes_the_same_one_on_its_way() {
        let (x, y) = data();
        let (x, y) = (x.repeat(300), y.repeat(300));
        let columns = [aview1(&x).into(), aview1(&y).into()];
        let layout = Layout::new(Design::plain(1, true)).unwrap();
        let (moments, taken) =
            Moments::with_fingerprint(&layout, &columns, Precision::Fast, &columns).unwrap();
        assert_eq!(moments.n(), 999 * 300);
        assert!(taken.has_same_order(&of(&x, &y)) && !taken.has_same_rows(&of(&y, &x)));
    }

    #[test]
    fn moved_rows_are_told_from_changed_ones() {
        let (mut x, mut y) = data();
        let before = of(&x, &y);
        x.swap(500, 501);
        assert!(!before.has_same_rows(&of(&x, &y)));
        y.swap(500, 501);
        assert!(before.has_same_rows(&of(&x, &y)) && !before.has_same_order(&of(&x, &y)));
        y[7] = 0.0;
        assert!(!before.has_same_rows(&of(&x, &y)));
    }
}
