//! Sparse matrices stored by row, and the lists of entries that they are sorted from.

use std::ops::Range;
use std::sync::Arc;

use super::quad::Quad;
use super::simd::{prefetch, vectorized};

/// Entries in any order. Those in the same place add. Several lists may share their parts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entries {
    pub rows: Arc<Vec<u32>>,
    pub columns: Arc<Vec<u32>>,
    /// Empty if every entry is one.
    pub values: Arc<Vec<f64>>,
}

/// Entries that are still being gathered, as their rows, columns and values.
pub type Triplets = (Vec<u32>, Vec<u32>, Vec<f64>);

impl From<Triplets> for Entries {
    fn from((rows, columns, values): Triplets) -> Self {
        Self { rows: rows.into(), columns: columns.into(), values: values.into() }
    }
}

impl Entries {
    /// Whether the parts agree in length, and all entries lie within a matrix of this shape.
    #[cfg(feature = "python")]
    pub fn fit_in(&self, (height, width): (usize, usize)) -> bool {
        self.rows.len() == self.columns.len()
            && [0, self.rows.len()].contains(&self.values.len())
            && are_below(&self.rows, height)
            && are_below(&self.columns, width)
    }
}

fn are_below(places: &[u32], end: usize) -> bool {
    let last = vectorized! { places.iter().copied().fold(0, u32::max) };
    places.is_empty() || (last as usize) < end
}

/// A row's entries are in no particular order, and a few may share a place.
#[derive(Clone, Debug)]
pub struct Sparse {
    /// Every column is below this.
    width: usize,
    starts: Vec<usize>,
    columns: Vec<u32>,
    /// If every entry is one, just enough ones for the longest row.
    values: Vec<f64>,
    is_unit: bool,
}

impl Sparse {
    /// Sorts entries by row. Rows that were given the same columns keep them in the same order.
    pub fn new(shape: (usize, usize), mut lists: Vec<Entries>) -> Self {
        lists.retain(|list| !list.rows.is_empty());
        let is_unit = lists.iter().all(|list| list.values.is_empty());
        let is_sorted = lists.is_sorted_by(|a, b| a.rows.last() <= b.rows.first())
            && lists.iter().all(|list| vectorized! { list.rows.is_sorted() });
        let (mut starts, mut columns, mut values) = (vec![0; shape.0 + 1], Vec::new(), Vec::new());
        let count = lists.iter().map(|list| list.rows.len()).sum();
        if is_sorted {
            columns.reserve_exact(count);
            values.reserve_exact(if is_unit { 0 } else { count });
            for list in lists {
                let ends = (columns.len() + 1..).zip(&*list.rows);
                ends.for_each(|(end, &row)| starts[row as usize + 1] = end);
                columns.extend_from_slice(&list.columns);
                values.extend_from_slice(&list.values);
                values.resize(if is_unit { 0 } else { columns.len() }, 1.0);
            }
            (1..starts.len()).for_each(|row| starts[row] = starts[row].max(starts[row - 1]));
        } else {
            find_starts(&mut starts, lists.iter().map(|list| &list.rows[..]));
            (columns, values) = (vec![0; count], vec![1.0; if is_unit { 0 } else { count }]);
            for list in lists {
                for (at, (&row, &column)) in list.rows.iter().zip(&*list.columns).enumerate() {
                    let next = &mut starts[row as usize + 1];
                    columns[*next] = column;
                    if let Some(&value) = list.values.get(at) {
                        values[*next] = value;
                    }
                    *next += 1;
                }
            }
        }
        assert!(are_below(&columns, shape.1));
        let mut matrix = Self::of_parts(shape.1, starts, columns, values);
        if !is_unit || matrix.has_many_repeats() {
            matrix.add_repeats();
        }
        matrix
    }

    /// With no values, every entry is one.
    fn of_parts(width: usize, starts: Vec<usize>, columns: Vec<u32>, mut values: Vec<f64>) -> Self {
        let is_unit = values.is_empty();
        if is_unit {
            values = vec![1.0; starts.windows(2).map(|ends| ends[1] - ends[0]).max().unwrap_or(0)];
        }
        Self { width, starts, columns, values, is_unit }
    }

    /// Whether adding up a matrix of ones would repay the room for its values, by a sample.
    fn has_many_repeats(&self) -> bool {
        let (mut last_row, mut repeats, mut entries) = (vec![usize::MAX; self.width], 0, 0);
        for row in (0..self.height()).step_by(1 + self.height() / 1024) {
            for &column in self.row(row).0 {
                repeats +=
                    usize::from(std::mem::replace(&mut last_row[column as usize], row) == row);
                entries += 1;
            }
        }
        5 * repeats > entries
    }

    fn add_repeats(&mut self) {
        let mut sums = if self.is_unit { Vec::new() } else { std::mem::take(&mut self.values) };
        // For each column, one more than the place of its latest entry.
        let (mut places, mut from, mut len) = (vec![0; self.width], 0, 0);
        for row in 0..self.height() {
            let (start, end) = (len, self.starts[row + 1]);
            if self.is_unit {
                sums.resize(sums.len().max(start + end - from), 0.0);
            }
            for at in from..end {
                let (column, value) = (self.columns[at], if self.is_unit { 1.0 } else { sums[at] });
                let place = &mut places[column as usize];
                if *place > start {
                    sums[*place - 1] += value;
                } else {
                    (self.columns[len], sums[len]) = (column, value);
                    len += 1;
                    *place = len;
                }
            }
            (self.starts[row + 1], from) = (len, end);
        }
        self.columns.truncate(len);
        self.columns.shrink_to_fit();
        sums.truncate(len);
        sums.shrink_to_fit();
        (self.values, self.is_unit) = (sums, false);
    }

    pub fn height(&self) -> usize {
        self.starts.len() - 1
    }

    /// How many entries there are.
    pub fn len(&self) -> usize {
        self.columns.len()
    }

    #[inline(always)]
    fn span(&self, row: usize) -> Range<usize> {
        self.starts[row]..self.starts[row + 1]
    }

    /// A row's columns and values.
    #[inline(always)]
    pub fn row(&self, row: usize) -> (&[u32], &[f64]) {
        let span = self.span(row);
        let first = if self.is_unit { 0 } else { span.start };
        (&self.columns[span.clone()], &self.values[first..][..span.len()])
    }

    /// A row's entries, each as its column and its value.
    #[inline(always)]
    pub fn entries(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let (columns, values) = self.row(row);
        columns.iter().zip(values).map(|(&column, &value)| (column as usize, value))
    }

    /// Takes from each of `sums` the product of a row, from `first` on, with a table.
    #[inline(always)]
    pub fn subtract_products(&self, first: usize, table: &[Quad], sums: &mut [Quad]) {
        assert!(table.len() >= self.width);
        // SAFETY: every column is below the width.
        let at = |column: u32| unsafe { *table.get_unchecked(column as usize) };
        let rows = (first..).zip(sums).map(|(row, sum)| (self.row(row), sum));
        if self.is_unit {
            for ((columns, _), sum) in rows {
                *sum -= columns.iter().fold(Quad::ZERO, |total, &column| total + at(column));
            }
            return;
        }
        for ((columns, values), sum) in rows {
            let entries = columns.iter().zip(values);
            *sum -= entries.fold(Quad::ZERO, |total, (&column, &x)| total + at(column) * x);
        }
    }

    /// Adds to a table each row, from `first` on, times its multiple.
    #[inline(always)]
    pub fn add_multiples(&self, first: usize, multiples: &[Quad], table: &mut [Quad]) {
        assert!(table.len() >= self.width);
        // SAFETY: every column is below the width.
        let mut add = |column: u32, x| unsafe { *table.get_unchecked_mut(column as usize) += x };
        for (row, &multiple) in (first..).zip(multiples) {
            let (columns, values) = self.row(row);
            if self.is_unit {
                columns.iter().for_each(|&column| add(column, multiple));
            } else {
                columns.iter().zip(values).for_each(|(&column, &x)| add(column, multiple * x));
            }
        }
    }

    /// Fetches where one row is, and the entries of another whose place was fetched earlier.
    #[inline(always)]
    pub fn fetch(&self, far: usize, near: usize) {
        prefetch(self.starts.as_ptr().wrapping_add(far).addr());
        prefetch(self.columns.as_ptr().wrapping_add(self.starts[near]).addr());
        prefetch(self.columns.as_ptr().wrapping_add(self.starts[near + 1]).addr());
        if !self.is_unit {
            prefetch(self.values.as_ptr().wrapping_add(self.starts[near]).addr());
        }
    }

    /// Subtracts a multiple of an earlier row that has values, and the same columns in order.
    pub fn subtract_row(&mut self, row: usize, multiple: f64, earlier: usize) {
        for (at, other) in self.span(row).zip(self.span(earlier)) {
            self.values[at] -= multiple * self.values[other];
        }
    }

    pub fn transposed(&self) -> Self {
        let (mut starts, mut columns) = (vec![0; self.width + 1], vec![0; self.len()]);
        let mut values = vec![0.0; if self.is_unit { 0 } else { self.len() }];
        find_starts(&mut starts, [&self.columns[..]].into_iter());
        for row in 0..self.height() {
            for (column, value) in self.entries(row) {
                let next = &mut starts[column + 1];
                columns[*next] = row as u32;
                if !self.is_unit {
                    values[*next] = value;
                }
                *next += 1;
            }
        }
        Self::of_parts(self.height(), starts, columns, values)
    }

    pub fn into_entries(self) -> Entries {
        let rows = (0..self.height()).flat_map(|row| self.span(row).map(move |_| row as u32));
        (rows.collect(), self.columns, if self.is_unit { Vec::new() } else { self.values }).into()
    }
}

/// Turns zeros into where each row's first entry goes, which is kept at `starts[row + 1]`.
fn find_starts<'a>(starts: &mut [usize], rows_of_entries: impl Iterator<Item = &'a [u32]>) {
    rows_of_entries.flatten().for_each(|&row| starts[row as usize + 1] += 1);
    let mut total = 0;
    starts.iter_mut().for_each(|start| total += std::mem::replace(start, total));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dense(matrix: &Sparse) -> Vec<Vec<f64>> {
        let mut rows = vec![vec![0.0; matrix.width]; matrix.height()];
        for (index, row) in rows.iter_mut().enumerate() {
            matrix.entries(index).for_each(|(column, value)| row[column] += value);
        }
        rows
    }

    #[test]
    fn lists_of_ones_and_of_values_add_up() {
        let ones = Entries::from((vec![2, 2, 0, 2], vec![1, 1, 0, 0], vec![]));
        let valued = Entries::from((vec![2], vec![1], vec![0.5]));
        let sorted = vec![(vec![0, 2], vec![0, 0], vec![]).into(), valued.clone()];
        assert_eq!(dense(&Sparse::new((3, 2), sorted)), [[1.0, 0.0], [0.0, 0.0], [1.0, 0.5]]);
        let counts = Sparse::new((3, 2), vec![ones.clone()]);
        assert_eq!(dense(&counts), [[1.0, 0.0], [0.0, 0.0], [1.0, 2.0]]);
        let both = Sparse::new((3, 2), vec![ones, valued]);
        assert_eq!(both.len(), 3);
        assert_eq!(dense(&both.transposed()), [[1.0, 0.0, 1.0], [0.0, 0.0, 2.5]]);
    }
}
