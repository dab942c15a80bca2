//! The products of scores with each other, weighted by how close they are in time.

use std::ops::Range;

use ndarray::{Array2, ArrayView2};

use crate::error::{Result, require};
use crate::numeric::matrix::{add_to, zeros};
use crate::numeric::parallel;
use crate::numeric::real::{Real, subtract_multiple};
use crate::numeric::simd::vectorized;

/// Scores that are multiplied at once.
const STRIP: usize = 256;

/// A matrix with a row of scores for each cluster, period or observation.
#[derive(Clone, Copy, Debug)]
pub struct Scores<'a, T> {
    /// The first columns.
    pub dense: ArrayView2<'a, T>,
    /// Where the other columns' entries are, as `row * columns + column`, in ascending order.
    pub places: &'a [i64],
    /// Those entries.
    pub sparse: &'a [T],
    /// How many columns there are in all.
    pub columns: usize,
}

impl<T: Real> Scores<'_, T> {
    /// The sum over all pairs of rows of their outer product, times Bartlett's weight
    /// `1 - |gap| / (lags + 1)` if that is positive. `times` must increase, if there are lags.
    pub fn products(&self, times: &[i64], lags: usize) -> Result<Array2<T>> {
        let ((rows, width), columns) = (self.dense.dim(), self.columns);
        let end = (rows * columns) as i64;
        let is_sparse =
            |&place: &i64| (0..end).contains(&place) && place as usize % columns >= width;
        require(
            (1..=columns).contains(&width)
                && self.places.len() == self.sparse.len()
                && self.places.is_sorted()
                && self.places.iter().all(is_sparse)
                && (lags == 0 || times.len() == rows && times.is_sorted_by(|a, b| a < b)),
            "the scores or their times are out of order",
        )?;
        let mut out = zeros(columns, columns)?;
        let with_dense = self.with_dense(times, lags)?;
        for (i, row) in with_dense.chunks(width).enumerate() {
            for (j, &x) in row.iter().enumerate().take(i + 1) {
                (out[[i, j]], out[[j, i]]) = (x, x);
            }
        }
        self.add_sparse(times, lags, &mut out)?;
        Ok(out)
    }

    /// The sparse entries of some rows, each with its row and column.
    fn entries(&self, rows: Range<usize>) -> impl Iterator<Item = (usize, usize, T)> {
        let find = |row: usize| {
            self.places.partition_point(|&place| (place as usize) < row * self.columns)
        };
        let entry = |at: usize| {
            let place = self.places[at] as usize;
            (place / self.columns, place % self.columns, self.sparse[at])
        };
        (find(rows.start)..find(rows.end)).map(entry)
    }

    /// The products of every column with the dense ones, by rows.
    fn with_dense(&self, times: &[i64], lags: usize) -> Result<Vec<T>> {
        let ((rows, width), dense) = (self.dense.dim(), self.dense.as_standard_layout());
        let (dense, size) =
            (dense.as_slice().expect("the layout is standard"), self.columns * width);
        // Smoothing a stretch reads the lags on either side of it too.
        let stretch = STRIP.max(2 * lags.min(rows));
        let cost = (rows * width) as f64 * (2.0 + width as f64 * T::NANOSECONDS);
        let work = |(factors, smoothed): &mut (Vec<T>, Vec<T>), chunk: Range<usize>| {
            let mut sums = vec![T::default(); size];
            for start in chunk.clone().step_by(stretch) {
                let rows = start..chunk.end.min(start + stretch);
                let own = &dense[rows.start * width..rows.end * width];
                let others = match lags {
                    0 => own,
                    _ => smooth(dense, times, lags, rows.clone(), smoothed),
                };
                for (own, others) in own.chunks(STRIP * width).zip(others.chunks(STRIP * width)) {
                    parallel::check_interrupt()?;
                    factors.clear();
                    (0..width)
                        .for_each(|j| factors.extend(own.chunks_exact(width).map(|row| -row[j])));
                    T::subtract_product(
                        &mut sums[..width * width],
                        factors,
                        others,
                        width,
                        0..width,
                    );
                }
                for (row, column, x) in self.entries(rows) {
                    let others = &others[(row - start) * width..][..width];
                    subtract_multiple(&mut sums[column * width..][..width], -x, others);
                }
            }
            Ok(sums)
        };
        let chunks = parallel::split(rows, (16 * STRIP).max(stretch), STRIP);
        let scratch = || (Vec::new(), Vec::new());
        parallel::reduce(chunks, (cost, size * size_of::<T>()), scratch, work, |sums, more| {
            add_to(sums, &more)
        })
    }

    /// Adds the products of the sparse columns with each other, at a cost that ignores their number.
    fn add_sparse(&self, times: &[i64], lags: usize, out: &mut Array2<T>) -> Result<()> {
        let ((rows, width), columns) = (self.dense.dim(), self.columns);
        let (sums, per_reach) =
            (crate::numeric::matrix::entries(out), T::from(lags as f64 + 1.0).recip());
        let time = |row: usize| if lags == 0 { row as i64 } else { times[row] };
        let entries: Vec<(i64, usize, T)> =
            self.entries(0..rows).map(|(row, column, x)| (time(row), column, x)).collect();
        let mut first = 0;
        // Each pair is met once, at its later entry, and mirrored at the end.
        for (at, &(time, column, x)) in entries.iter().enumerate() {
            if at % STRIP == 0 {
                parallel::check_interrupt()?;
            }
            let edge = time - lags as i64 - 1;
            while entries[first].0 <= edge {
                first += 1;
            }
            let (sums, scaled) = (&mut sums[column * columns..][..columns], x * per_reach);
            vectorized! {
                for &(earlier, other, y) in &entries[first..at] {
                    sums[other] = sums[other] + scaled * ((earlier - edge) as f64).into() * y;
                }
                sums[column] = sums[column] + x * x * 0.5.into();
            }
        }
        for (i, j) in (width..columns).flat_map(|i| (width..=i).map(move |j| (i, j))) {
            let sum = sums[i * columns + j] + sums[j * columns + i];
            (sums[i * columns + j], sums[j * columns + i]) = (sum, sum);
        }
        Ok(())
    }
}

/// For each of some rows, the sum of its neighbours under Bartlett's weights.
///
/// Those weights are the second difference of a ramp, and a sum under a ramp follows from running
/// totals of the scores and of the scores times their times. So the cost ignores the lags.
fn smooth<'a, T: Real>(
    scores: &[T],
    times: &[i64],
    lags: usize,
    rows: Range<usize>,
    buffer: &'a mut Vec<T>,
) -> &'a [T] {
    let (width, reach, origin) = (scores.len() / times.len(), lags as i64 + 1, times[rows.start]);
    let first = times.partition_point(|&time| time <= origin - reach);
    let end = times.partition_point(|&time| time < times[rows.end - 1] + reach);
    let (scores, near) = (&scores[first * width..end * width], &times[first..end]);
    buffer.clear();
    buffer.resize((rows.len() + 2 * (near.len() + 1)) * width, T::default());
    let (out, totals) = buffer.split_at_mut(rows.len() * width);
    vectorized! {
        for (at, (row, &time)) in scores.chunks(width).zip(near).enumerate() {
            let (before, after) = totals[2 * at * width..][..4 * width].split_at_mut(2 * width);
            after.copy_from_slice(before);
            add_to(&mut after[..width], row);
            subtract_multiple(&mut after[width..], ((origin - time) as f64).into(), row);
        }
        let (mut cursors, per_reach) = ([0; 3], T::from(reach as f64).recip());
        for (out, &time) in out.chunks_mut(width).zip(&times[rows]) {
            let corners = [(time - reach, 1.0), (time, -2.0), (time + reach, 1.0)];
            for (cursor, (corner, sign)) in cursors.iter_mut().zip(corners) {
                while near.get(*cursor).is_some_and(|&other| other < corner) {
                    *cursor += 1;
                }
                let (plain, timed) = totals[2 * *cursor * width..][..2 * width].split_at(width);
                let (offset, factor) = (T::from((corner - origin) as f64), per_reach * sign.into());
                for ((out, &plain), &timed) in out.iter_mut().zip(plain).zip(timed) {
                    *out = *out + factor * (offset * plain - timed);
                }
            }
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use ndarray::s;

    use super::*;

    #[test]
    fn dense_and_sparse_columns_follow_the_definition_across_gaps() {
        let (rows, columns) = (700, 6);
        let entry = |(i, j): (usize, usize)| ((i * 7 + j) % 13) as f64 - 6.0;
        let all = Array2::from_shape_fn((rows, columns), |(i, j)| {
            entry((i, j)) * f64::from(j < 2 || i % 4 == j - 2)
        });
        let sparse = all.iter().enumerate().filter(|&(at, &x)| at % columns >= 2 && x != 0.0);
        let (places, sparse): (Vec<i64>, Vec<f64>) = sparse.map(|(at, &x)| (at as i64, x)).unzip();
        let scores =
            Scores { dense: all.slice(s![.., ..2]), places: &places, sparse: &sparse, columns };
        let times: Vec<i64> = (0..rows as i64).map(|row| row + row / 5 * 2).collect();
        for lags in [0, 1, 4, 200, 5000] {
            let weight = |(i, j): (usize, usize)| {
                1.0 - (times[i] - times[j]).abs() as f64 / (lags + 1) as f64
            };
            let weights = Array2::from_shape_fn((rows, rows), |pair| weight(pair).max(0.0));
            let gap = scores.products(&times, lags).unwrap() - all.t().dot(&weights).dot(&all);
            assert!(gap.iter().all(|x| x.abs() < 1e-8), "{lags} lags");
        }
    }
}
