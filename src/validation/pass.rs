//! The pass that sums each fold's rows apart.

use std::ops::Range;
use std::sync::Arc;

use ndarray::aview1;

use crate::design::{Column, Layout, MAX_SUMS};
use crate::error::{Error, Result, require};
use crate::moments::{Moments, Precision};
use crate::numeric::parallel;

/// A fold's rows in one chunk: enough to repay a merge, and few enough to stay in the cache.
const ROWS_PER_FOLD: usize = 2048;
/// The most values that a thread copies to sort them.
const MOST_SORTED: usize = 1 << 22;

impl Moments {
    /// Those of each fold's rows, in one pass. Each row has the code of its fold, which is below
    /// `count`, or a negative one if it is in none.
    pub fn of_folds(
        layout: &Arc<Layout>,
        columns: &[Column],
        (codes, count): (&[i32], usize),
        precision: Precision,
    ) -> Result<Vec<Self>> {
        require(layout.count_rows(columns)? == codes.len(), "each row needs a fold")?;
        // Small moments take more memory for their ranges and counts than for their sums.
        if count.saturating_mul(layout.sums + 64) > MAX_SUMS {
            return Err(Error::TooLarge {
                what: "sums of products over its folds",
                limit: MAX_SUMS,
            });
        }
        let pass = FoldPass { layout, columns, codes, count, precision };
        // Wide rows, and factors of many levels, make each merge dearer.
        let repaying =
            (40 * layout.values()).max((50.0 * layout.sums as f64 / layout.row_cost()) as usize);
        let least = ROWS_PER_FOLD.max(repaying);
        let merge = |totals: &mut Vec<Option<Self>>, parts: Vec<Option<Self>>| {
            for (total, part) in totals.iter_mut().zip(parts) {
                match (total.as_mut(), part) {
                    (Some(total), Some(part)) => total.merge(part).expect("they share a layout"),
                    (None, part) => *total = part,
                    (_, None) => {}
                }
            }
        };
        let folds = parallel::reduce(
            parallel::split(codes.len(), least.saturating_mul(count), 1),
            (layout.row_cost() * codes.len() as f64, 16 * layout.sums * count),
            Vec::new,
            |buffer, chunk| pass.sum_chunk(chunk, buffer),
            merge,
        )?;
        let none = || Self::of_rows(layout, columns, &(0..0), precision);
        folds.into_iter().map(|fold| fold.map_or_else(none, Ok)).collect()
    }
}

struct FoldPass<'a> {
    layout: &'a Arc<Layout>,
    columns: &'a [Column<'a>],
    codes: &'a [i32],
    count: usize,
    precision: Precision,
}

impl FoldPass<'_> {
    fn sum_chunk(
        &self,
        chunk: Range<usize>,
        buffer: &mut Vec<f64>,
    ) -> Result<Vec<Option<Moments>>> {
        let mut folds = vec![Vec::with_capacity(chunk.len() / self.count.max(1) + 1); self.count];
        for row in chunk.clone().filter(|&row| self.codes[row] >= 0) {
            let fold = folds.get_mut(self.codes[row] as usize);
            fold.ok_or(Error::Invalid("a fold's code is out of range"))?.push(row);
        }
        // In a column of consecutive values, neighbours of different folds share each cache line.
        // One sort of the column costs less than fetching its lines again for each fold.
        let should_sort = !self.codes[chunk.clone()].is_sorted()
            && chunk.len() * self.columns.len() <= MOST_SORTED
            && self.columns.iter().all(Column::is_consecutive);
        let sorted = if should_sort { self.sort(&folds, buffer) } else { Vec::new() };
        let mut start = 0;
        let places = folds.iter().map(|rows| {
            start += rows.len();
            (rows, start - rows.len()..start)
        });
        let sum = |(): &mut (), (rows, places): (&Vec<usize>, Range<usize>)| {
            let (Some(&first), Some(&last)) = (rows.first(), rows.last()) else { return Ok(None) };
            let of_rows = |columns: &[Column], rows| {
                Moments::of_rows(self.layout, columns, &rows, self.precision)
            };
            let (offset, outcome) = if last - first < rows.len() {
                (first, of_rows(self.columns, first..last + 1))
            } else if should_sort {
                (places.start, of_rows(&sorted, places))
            } else {
                let picked: Vec<Column> = self.columns.iter().map(|x| x.picking(rows)).collect();
                (0, of_rows(&picked, 0..rows.len()))
            };
            outcome.map(Some).map_err(|error| error.with_row(|row| rows[row - offset]))
        };
        parallel::map(places, self.layout.row_cost() * chunk.len() as f64, || (), sum)
    }

    /// Copies of the columns, with each fold's rows together.
    fn sort<'r>(&self, folds: &[Vec<usize>], buffer: &'r mut Vec<f64>) -> Vec<Column<'r>> {
        let length: usize = folds.iter().map(Vec::len).sum();
        buffer.resize(length.max(1) * self.columns.len(), 0.0);
        let sort = |(column, sorted): (&Column, &'r mut [f64])| {
            let mut done = 0;
            for rows in folds.iter().filter(|_| !column.is_empty()) {
                column.picking(rows).read(&(0..rows.len()), &mut sorted[done..]);
                done += rows.len();
            }
            Column::from(aview1(&sorted[..done])).copied_from(column)
        };
        self.columns.iter().zip(buffer.chunks_mut(length.max(1))).map(sort).collect()
    }
}
