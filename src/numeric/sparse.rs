//! Sparse matrices stored by row, and the lists of entries that they are sorted from.

use std::ops::Range;

use super::quad::Quad;
use super::simd::prefetch;

/// Entries in any order. Those in the same place add.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entries {
    /// Each stretch of entries that share a row, as that row and how many they are.
    pub runs: Vec<[u32; 2]>,
    pub columns: Vec<u32>,
    /// Empty if every entry is one.
    pub values: Vec<f64>,
}

impl Entries {
    /// Adds an entry to a list that has values.
    #[inline(always)]
    pub fn push(&mut self, row: u32, column: u32, value: f64) {
        match self.runs.last_mut() {
            Some([last, count]) if *last == row => *count += 1,
            _ => self.runs.push([row, 1]),
        }
        self.columns.push(column);
        self.values.push(value);
    }

    /// Adds at most 256 entries. Either every call gives values, or none does.
    #[inline(always)]
    pub fn extend(&mut self, rows: &[u32], columns: &[u32], values: &[f64]) {
        // Whether a row starts a run cannot be predicted, so nothing branches on it.
        let (mut starts, mut count) = ([0u16; 257], usize::from(!rows.is_empty()));
        for (at, pair) in rows.windows(2).enumerate() {
            starts[count] = at as u16 + 1;
            count += usize::from(pair[0] != pair[1]);
        }
        starts[count] = rows.len() as u16;
        let run = |ends: &[u16]| [rows[usize::from(ends[0])], u32::from(ends[1] - ends[0])];
        self.runs.extend(starts[..=count].windows(2).map(run));
        self.columns.extend_from_slice(columns);
        self.values.extend_from_slice(values);
    }

    /// Whether the runs cover the entries, and all lie within a matrix of this shape.
    #[cfg(feature = "python")]
    pub fn fit_in(&self, (height, width): (usize, usize)) -> bool {
        let count: usize = self.runs.iter().map(|run| run[1] as usize).sum();
        count == self.columns.len()
            && [0, count].contains(&self.values.len())
            && self.runs.iter().all(|run| (run[0] as usize) < height)
            && self.columns.iter().all(|&column| (column as usize) < width)
    }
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
    pub fn new((height, width): (usize, usize), lists: Vec<Entries>) -> Self {
        let is_unit = lists.iter().all(|list| list.values.is_empty());
        let lengths = lists.iter().flat_map(|list| &list.runs).map(|&[row, count]| (row, count));
        let mut matrix = Self::with_room((height, width), lengths, is_unit);
        for list in lists {
            let last = list.columns.iter().copied().fold(0, u32::max);
            assert!(list.columns.is_empty() || (last as usize) < width);
            let mut from = 0;
            for &[row, count] in &list.runs {
                let (next, count) = (&mut matrix.starts[row as usize + 1], count as usize);
                match count {
                    1 => matrix.columns[*next] = list.columns[from],
                    _ => matrix.columns[*next..][..count]
                        .copy_from_slice(&list.columns[from..][..count]),
                }
                if !is_unit {
                    for (at, value) in matrix.values[*next..][..count].iter_mut().enumerate() {
                        *value = list.values.get(from + at).copied().unwrap_or(1.0);
                    }
                }
                (*next, from) = (*next + count, from + count);
            }
        }
        if !is_unit || matrix.has_many_repeats() {
            matrix.add_repeats();
        }
        matrix
    }

    /// A matrix to be filled, in which `starts[row + 1]` is where the row's next entry goes.
    fn with_room(
        (height, width): (usize, usize),
        lengths: impl Iterator<Item = (u32, u32)>,
        is_unit: bool,
    ) -> Self {
        let mut starts = vec![0; height + 1];
        lengths.for_each(|(row, count)| starts[row as usize + 1] += count as usize);
        let (mut total, mut longest) = (0, 0);
        for start in &mut starts {
            longest = longest.max(*start);
            total += std::mem::replace(start, total);
        }
        let values = if is_unit { vec![1.0; longest] } else { vec![0.0; total] };
        Self { width, starts, columns: vec![0; total], values, is_unit }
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
        let lengths = self.columns.iter().map(|&column| (column, 1));
        let mut other = Self::with_room((self.width, self.height()), lengths, self.is_unit);
        for row in 0..self.height() {
            for (column, value) in self.entries(row) {
                let next = &mut other.starts[column + 1];
                other.columns[*next] = row as u32;
                if !self.is_unit {
                    other.values[*next] = value;
                }
                *next += 1;
            }
        }
        other
    }

    pub fn into_entries(self) -> Entries {
        let runs = (0..self.height()).map(|row| [row as u32, self.span(row).len() as u32]);
        Entries {
            runs: runs.filter(|run| run[1] > 0).collect(),
            columns: self.columns,
            values: if self.is_unit { Vec::new() } else { self.values },
        }
    }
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
        let (mut ones, mut valued) = (Entries::default(), Entries::default());
        ones.extend(&[2, 2, 0, 2], &[1, 1, 0, 0], &[]);
        valued.push(2, 1, 0.5);
        let counts = Sparse::new((3, 2), vec![ones.clone()]);
        assert_eq!(dense(&counts), [[1.0, 0.0], [0.0, 0.0], [1.0, 2.0]]);
        let both = Sparse::new((3, 2), vec![ones, valued]);
        assert_eq!(both.len(), 3);
        assert_eq!(dense(&both.transposed()), [[1.0, 0.0, 1.0], [0.0, 0.0, 2.5]]);
    }
}
