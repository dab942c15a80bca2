//! Rows in groups, and one fit for each group.

mod coding;
mod errors;
mod fits;

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use coding::{CommonCoding, Lack, Levels};
pub use errors::{RobustErrors, Sandwich};
pub use fits::{GroupedRows, Member};
use ndarray::aview1;

use crate::design::{Column, blocks};
use crate::error::{Error, Result, require};
use crate::numeric::parallel;
use crate::numeric::simd::vectorized;

/// Rows sorted into groups, each of which keeps its own order. Those in no group go last.
#[derive(Clone, Debug)]
pub struct Grouping {
    /// Where each group starts, and where the last ends.
    starts: Vec<usize>,
    len: usize,
    /// Where each row goes. Empty if every row is in its place already.
    places: Vec<u32>,
    /// The row in each place.
    rows: OnceLock<Vec<u32>>,
}

impl Grouping {
    /// One group of `len` rows.
    pub fn whole(len: usize) -> Result<Self> {
        if len > u32::MAX as usize {
            return Err(Error::TooLarge { what: "rows in groups", limit: u32::MAX as usize });
        }
        Ok(Self { starts: vec![0, len], len, places: Vec::new(), rows: OnceLock::new() })
    }

    /// Groups rows by their codes, which are below `count`. A negative code is in no group.
    pub fn new(codes: &[i32], count: usize) -> Result<Self> {
        let whole = Self::whole(codes.len())?;
        let group_of = |code: i32| (code as u32 as usize).min(count);
        let (highest, is_sorted) = vectorized! {
            let pairs = codes.iter().zip(codes.get(1..).unwrap_or_default());
            let is_sorted = pairs.fold(true, |is_sorted, (&a, &b)| is_sorted & (a as u32 <= b as u32));
            (codes.iter().copied().fold(-1, i32::max), is_sorted)
        };
        require(i64::from(highest) < count as i64, "a group's code is out of range")?;
        if is_sorted {
            let start = |group| codes.partition_point(|&code| group_of(code) < group);
            return Ok(Self { starts: (0..=count).map(start).collect(), ..whole });
        }
        let mut starts = vec![0; count + 2];
        codes.iter().for_each(|&code| starts[group_of(code) + 1] += 1);
        (0..count).for_each(|group| starts[group + 1] += starts[group]);
        starts.pop();
        let mut next: Vec<u32> = starts.iter().map(|&start| start as u32).collect();
        let place = |&code: &i32| {
            next[group_of(code)] += 1;
            next[group_of(code)] - 1
        };
        Ok(Self { places: codes.iter().map(place).collect(), starts, ..whole })
    }

    /// Orders each group by a time for each row. Rows of the same time keep their order.
    pub fn sort_by(&mut self, times: &[i64]) -> Result<()> {
        require(times.len() == self.len, "each row needs a time")?;
        let is_sorted = |places: Range<usize>| match self.order() {
            None => times[places].is_sorted(),
            Some(rows) => rows[places].is_sorted_by_key(|&row| times[row as usize]),
        };
        if times.is_sorted() || self.ranges().all(is_sorted) {
            return Ok(());
        }
        let mut rows = self.rows.take().unwrap_or_else(|| (0..self.len as u32).collect());
        let mut rest = &mut rows[..];
        let groups = self.ranges().map(|places| rest.split_off_mut(..places.len()));
        parallel::map(groups, 20.0 * self.len as f64, Vec::new, |keys, rows| {
            let rows = rows.expect("the groups lie within the rows");
            keys.clear();
            keys.extend(rows.iter().map(|&row| (times[row as usize], row)));
            keys.sort_unstable();
            rows.iter_mut().zip(&*keys).for_each(|(row, key)| *row = key.1);
            Ok(())
        })?;
        (self.places, self.rows) = (inverse(&rows), rows.into());
        Ok(())
    }

    /// The number of rows, in a group or not.
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The places of each group.
    pub fn ranges(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        self.ranges_from(0)
    }

    pub(crate) fn ranges_from(&self, group: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
        self.starts.get(group..).unwrap_or_default().windows(2).map(|pair| pair[0]..pair[1])
    }

    fn places(&self, group: usize) -> Range<usize> {
        self.starts[group]..self.starts[group + 1]
    }

    /// The places of the rows that are in no group.
    pub(crate) fn ungrouped(&self) -> Range<usize> {
        self.starts[self.starts.len() - 1]..self.len
    }

    /// Whether every row is in its place already, so that [`Self::sort`] needs no buffers.
    pub fn is_sorted(&self) -> bool {
        self.places.is_empty()
    }

    /// The row in each place, unless each is in its own.
    #[inline]
    pub fn order(&self) -> Option<&[u32]> {
        (!self.is_sorted()).then(|| &**self.rows.get_or_init(|| inverse(&self.places)))
    }

    /// The rows of a group, in its order, if there is such a group.
    pub fn rows(&self, group: usize) -> Option<Vec<u32>> {
        let places = self.ranges_from(group).next()?;
        Some(places.map(|place| self.row_at(place) as u32).collect())
    }

    fn row_at(&self, place: usize) -> usize {
        self.order().map_or(place, |rows| rows[place] as usize)
    }

    /// The columns in sorted order, each in its own of the `buffers` unless it is so already.
    /// Fetching a group's rows from where they lie would miss the cache on every value, which takes
    /// longer than the fits.
    pub fn sort<'a>(
        &self,
        columns: &[Column<'a>],
        buffers: Vec<&'a mut [f64]>,
    ) -> Result<Vec<Column<'a>>> {
        if self.is_sorted() {
            return Ok(columns.to_vec());
        }
        let fits = buffers.len() == columns.len() && buffers.iter().all(|x| x.len() == self.len);
        require(fits, "each column needs a buffer for its rows")?;
        let cost = 2.0 * (self.places.len() * columns.len()) as f64;
        let scratch = || [0.0; crate::design::BLOCK_ROWS];
        parallel::map(columns.iter().zip(buffers), cost, scratch, |values, (column, sorted)| {
            if column.is_empty() {
                return Ok(Column::default());
            }
            require(column.len() == self.len, "each row needs a group")?;
            for rows in blocks(0..self.len) {
                column.read(&rows, values);
                for (&place, &value) in self.places[rows].iter().zip(&*values) {
                    sorted[place as usize] = value;
                }
            }
            Ok(Column::from(aview1(sorted)).copied_from(column))
        })
    }

    /// An error about a row that is counted from place `first`, as one about the unsorted row.
    fn at_own_row(&self, error: Error, first: usize) -> Error {
        error.with_row(|row| self.row_at(first + row))
    }

    /// Outputs in the unsorted order, of which there must be `count`. The rows in no group are NaN.
    pub(crate) fn scattered<'a>(
        &'a self,
        outputs: Vec<&'a mut [f64]>,
        count: usize,
    ) -> Result<Vec<Scattered<'a>>> {
        let is_aligned = |out: &[f64]| out.as_ptr().cast::<AtomicU64>().is_aligned();
        let fits = outputs.len() == count
            && outputs.iter().all(|out| out.len() == self.len && is_aligned(out));
        require(fits, "the outputs do not match the rows")?;
        let scattered = |out: &'a mut [f64]| {
            // SAFETY: the sizes agree, the alignment was checked, any bits are valid for either
            // type, and the borrow keeps all other access out.
            let values = unsafe { std::slice::from_raw_parts(out.as_mut_ptr().cast(), out.len()) };
            let output = Scattered { values, order: self.order() };
            output.write(self.ungrouped(), std::iter::repeat(f64::NAN));
            output
        };
        Ok(outputs.into_iter().map(scattered).collect())
    }
}

/// An output with an entry for each row, which threads write by the rows' sorted places.
pub(crate) struct Scattered<'a> {
    values: &'a [AtomicU64],
    order: Option<&'a [u32]>,
}

impl Scattered<'_> {
    #[inline(always)]
    pub fn write(&self, places: Range<usize>, values: impl Iterator<Item = f64>) {
        let all = self.values;
        match self.order {
            None => {
                for (out, value) in all[places].iter().zip(values) {
                    out.store(value.to_bits(), Relaxed);
                }
            }
            Some(order) => {
                for (&row, value) in order[places].iter().zip(values) {
                    all[row as usize].store(value.to_bits(), Relaxed);
                }
            }
        }
    }
}

/// The permutation that undoes one.
fn inverse(permutation: &[u32]) -> Vec<u32> {
    let mut inverse = vec![0; permutation.len()];
    (0..).zip(permutation).for_each(|(from, &to)| inverse[to as usize] = from);
    inverse
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_ordered_by_group_and_then_by_time() {
        let mut groups = Grouping::new(&[1, -1, 0, 1, 1], 2).unwrap();
        assert_eq!(groups.order(), Some(&[2, 0, 3, 4, 1][..]));
        groups.sort_by(&[5, 0, 0, 5, 4]).unwrap();
        assert_eq!(groups.rows(1), Some(vec![4, 0, 3]));
        assert_eq!(groups.ungrouped(), 4..5);
    }

    #[test]
    fn rows_in_order_are_not_moved() {
        let mut groups = Grouping::new(&[0, 0, 2, -1], 3).unwrap();
        groups.sort_by(&[3, 3, 1, 0]).unwrap();
        assert!(groups.is_sorted());
        assert_eq!(groups.ranges().collect::<Vec<_>>(), [0..2, 2..2, 2..3]);
    }
}
