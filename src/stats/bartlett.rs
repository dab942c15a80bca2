//! The products of scores with each other, weighted by how close they are in time.

use std::ops::Range;

use ndarray::{Array2, ArrayView2, Axis};

use crate::error::{Result, require};
use crate::numeric::matrix::{add_to, entries, zeros};
use crate::numeric::parallel;
use crate::numeric::real::{Real, subtract_multiple};
use crate::numeric::simd::vectorized;

/// Scores that are multiplied at once.
const STRIP: usize = 256;
/// About the most numbers that are smoothed at once.
const SMOOTHED: usize = 1 << 20;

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
        self.check(times, lags)?;
        let ((rows, width), columns) = (self.dense.dim(), self.columns);
        // Smoothing a column costs the same for any lags, but visiting pairs of entries does not.
        let near = self.places.len() as f64 / rows as f64 * lags.min(rows) as f64;
        let is_dense = near * self.places.len() as f64 > (4 * columns * rows) as f64;
        let smoothed = if is_dense { columns } else { width };
        let units = Array2::from_shape_fn((smoothed, columns), |(i, j)| f64::from(i == j).into());
        let mut out = zeros(columns, columns)?;
        for ((i, j), &x) in self.times(units.view(), times, lags)?.indexed_iter() {
            if j >= i {
                (out[[i, j]], out[[j, i]]) = (x, x);
            }
        }
        if !is_dense {
            self.add_sparse(times, lags, &mut out)?;
        }
        Ok(out)
    }

    pub(super) fn check(&self, times: &[i64], lags: usize) -> Result<()> {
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
        )
    }

    /// The sparse entries of some rows, each with its row and column.
    #[inline(always)]
    pub(super) fn entries(&self, rows: Range<usize>) -> impl Iterator<Item = (usize, usize, T)> {
        let find = |row: usize| {
            self.places.partition_point(|&place| (place as usize) < row * self.columns)
        };
        // Dividing each place by the columns would take longer than the work on its entry.
        let mut row = rows.start;
        (find(rows.start)..find(rows.end)).map(move |at| {
            let place = self.places[at] as usize;
            while place >= (row + 1) * self.columns {
                row += 1;
            }
            (row, place - row * self.columns, self.sparse[at])
        })
    }

    /// Some rows times [`Self::products`], without forming those.
    pub fn times(&self, left: ArrayView2<T>, times: &[i64], lags: usize) -> Result<Array2<T>> {
        self.check(times, lags)?;
        require(left.ncols() == self.columns, "a combination needs each column")?;
        let mut out = zeros(left.nrows(), self.columns)?;
        // Smoothing a stretch reads the lags on either side of it too.
        let stretch = STRIP.max(2 * lags.min(self.dense.nrows()));
        let height = (SMOOTHED / stretch).max(1);
        for (left, mut out) in
            left.axis_chunks_iter(Axis(0), height).zip(out.axis_chunks_iter_mut(Axis(0), height))
        {
            let negated: Vec<T> = left.t().iter().map(|&x| -x).collect();
            let sums = self.with_combinations(&negated, times, lags, stretch)?;
            out.view_mut().reversed_axes().iter_mut().zip(sums).for_each(|(out, sum)| *out = sum);
        }
        Ok(out)
    }

    /// The products of every column with some combinations of them, given a row of their negated
    /// multipliers for each column. The result has the same shape.
    fn with_combinations(
        &self,
        negated: &[T],
        times: &[i64],
        lags: usize,
        stretch: usize,
    ) -> Result<Vec<T>> {
        let ((rows, width), dense) = (self.dense.dim(), self.dense.as_standard_layout());
        let (dense, count) =
            (dense.as_slice().expect("the layout is standard"), negated.len() / self.columns);
        let (on_dense, on_sparse) = negated.split_at(width * count);
        let reads_sparse = on_sparse.iter().any(|x| x.approx() != 0.0);
        let work = |[factors, combined, smoothed]: &mut [Vec<T>; 3], chunk: Range<usize>| {
            let mut sums = vec![T::default(); negated.len()];
            for start in chunk.clone().step_by(stretch) {
                let rows = start..chunk.end.min(start + stretch);
                let near = if lags == 0 { rows.clone() } else { near(times, lags, &rows) };
                combined.clear();
                combined.resize(near.len() * count, T::default());
                let own = &dense[near.start * width..near.end * width];
                T::subtract_product(combined, own, on_dense, count, 0..count);
                if reads_sparse {
                    vectorized! {
                        for (row, column, x) in self.entries(near.clone()) {
                            let out = &mut combined[(row - near.start) * count..][..count];
                            subtract_multiple(out, x, &negated[column * count..]);
                        }
                    }
                }
                let others = match lags {
                    0 => combined,
                    _ => smooth(combined, &times[near], &times[rows.clone()], lags, smoothed),
                };
                let own = dense[rows.start * width..rows.end * width].chunks(STRIP * width);
                for (own, others) in own.zip(others.chunks(STRIP * count)) {
                    parallel::check_interrupt()?;
                    factors.clear();
                    (0..width)
                        .for_each(|j| factors.extend(own.chunks_exact(width).map(|row| -row[j])));
                    T::subtract_product(
                        &mut sums[..width * count],
                        factors,
                        others,
                        count,
                        0..count,
                    );
                }
                vectorized! {
                    for (row, column, x) in self.entries(rows) {
                        let others = &others[(row - start) * count..][..count];
                        subtract_multiple(&mut sums[column * count..][..count], -x, others);
                    }
                }
            }
            Ok(sums)
        };
        let each =
            4.0 + 2.0 * T::NANOSECONDS * (width + 8 * self.places.len() / rows.max(1)) as f64;
        let chunks = parallel::split(rows, (16 * STRIP).max(stretch).max(self.columns), STRIP);
        let size = (each * (rows * count) as f64, size_of_val(negated));
        parallel::reduce(chunks, size, Default::default, work, |sums, more| add_to(sums, &more))
    }

    /// Adds the products of the sparse columns with each other, at a cost that ignores their number.
    fn add_sparse(&self, times: &[i64], lags: usize, out: &mut Array2<T>) -> Result<()> {
        let ((rows, width), columns) = (self.dense.dim(), self.columns);
        let (sums, per_bandwidth) = (entries(out), T::from(lags as f64 + 1.0).recip());
        let time = |row: usize| if lags == 0 { row as i64 } else { times[row] };
        let held: Vec<(i64, usize, T)> =
            self.entries(0..rows).map(|(row, column, x)| (time(row), column, x)).collect();
        let mut first = 0;
        // Each pair is met once, at its later entry, and mirrored at the end.
        for (at, &(time, column, x)) in held.iter().enumerate() {
            if at % STRIP == 0 {
                parallel::check_interrupt()?;
            }
            let edge = time - lags as i64 - 1;
            while held[first].0 <= edge {
                first += 1;
            }
            let (sums, scaled) = (&mut sums[column * columns..][..columns], x * per_bandwidth);
            vectorized! {
                for &(earlier, other, y) in &held[first..at] {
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

/// Some rows, and those within the lags of them.
pub(super) fn near(times: &[i64], lags: usize, rows: &Range<usize>) -> Range<usize> {
    let first = times.partition_point(|&time| time < times[rows.start] - lags as i64);
    first..times.partition_point(|&time| time <= times[rows.end - 1] + lags as i64)
}

/// For each of some times, the sum of its neighbours under Bartlett's weights.
///
/// Those weights are the second difference of a ramp, and a sum under a ramp follows from running
/// totals of the scores and of the scores times their times. So the cost ignores the lags.
fn smooth<'a, T: Real>(
    scores: &[T],
    near: &[i64],
    times: &[i64],
    lags: usize,
    buffer: &'a mut Vec<T>,
) -> &'a [T] {
    let width = scores.len() / near.len();
    buffer.clear();
    buffer.resize((times.len() + 2 * (near.len() + 1)) * width, T::default());
    let (out, totals) = buffer.split_at_mut(times.len() * width);
    vectorized! {
        // A literal width lets the compiler unroll the narrow ones, which a wide factor leaves.
        match width {
            2 => smooth_into(scores, 2, [near, times], lags, totals, out),
            3 => smooth_into(scores, 3, [near, times], lags, totals, out),
            4 => smooth_into(scores, 4, [near, times], lags, totals, out),
            _ => smooth_into(scores, width, [near, times], lags, totals, out),
        }
    }
    out
}

#[inline(always)]
fn smooth_into<T: Real>(
    scores: &[T],
    width: usize,
    [near, times]: [&[i64]; 2],
    lags: usize,
    totals: &mut [T],
    out: &mut [T],
) {
    let (bandwidth, origin) = (lags as i64 + 1, times[0]);
    for (at, (row, &time)) in scores.chunks_exact(width).zip(near).enumerate() {
        let (before, after) = totals[2 * at * width..][..4 * width].split_at_mut(2 * width);
        after.copy_from_slice(before);
        add_to(&mut after[..width], row);
        subtract_multiple(&mut after[width..], ((origin - time) as f64).into(), row);
    }
    let (mut cursors, per_bandwidth) = ([0; 3], T::from(bandwidth as f64).recip());
    for (out, &time) in out.chunks_exact_mut(width).zip(times) {
        let corners = [(time - bandwidth, 1.0), (time, -2.0), (time + bandwidth, 1.0)];
        for (cursor, (corner, sign)) in cursors.iter_mut().zip(corners) {
            while near.get(*cursor).is_some_and(|&other| other < corner) {
                *cursor += 1;
            }
            let (plain, timed) = totals[2 * *cursor * width..][..2 * width].split_at(width);
            let (offset, factor) = (T::from((corner - origin) as f64), per_bandwidth * sign.into());
            for ((out, &plain), &timed) in out.iter_mut().zip(plain).zip(timed) {
                *out = *out + factor * (offset * plain - timed);
            }
        }
    }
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
            let whole = all.t().dot(&weights).dot(&all);
            let left = all.slice(s![..3, ..]);
            let gap = scores.times(left, &times, lags).unwrap() - left.dot(&whole);
            assert!(gap.iter().all(|x| x.abs() < 1e-7), "{lags} lags");
            let blocks = ndarray::array![[1, 4], [5, 2]];
            for ((row, slot), x) in
                scores.within(blocks.view(), &times, lags).unwrap().0.indexed_iter()
            {
                let at =
                    [blocks[[row / 2, row % 2]], blocks[[row / 2, slot]]].map(|at| at as usize);
                assert!((x - whole[at]).abs() < 1e-8, "{lags} lags");
            }
        }
    }
}
