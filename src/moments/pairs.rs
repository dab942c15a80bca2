//! The cross-products of two effects' columns: for plain effects, the weight of each pair of levels.

use super::by_level::UsedRows;
use crate::design::Effect;
use crate::numeric::sparse::{Entries, Sparse};

/// Fewer entries than this are not worth sorting just to save room.
const WORTH_COMPACTING: usize = 1 << 20;

/// A sparse matrix, as lists of entries that are yet to be sorted.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pairs {
    /// The effect of the rows, and that of the columns.
    pub effects: [usize; 2],
    pub shape: (usize, usize),
    pub lists: Vec<Entries>,
}

impl Pairs {
    pub(super) fn add(&mut self, mut other: Self) {
        if other.effects != self.effects {
            self.shape = (self.shape.1, self.shape.0);
            let mine = Sparse::new((self.shape.1, self.shape.0), std::mem::take(&mut self.lists));
            (self.effects, self.lists) = (other.effects, vec![mine.transposed().into_entries()]);
        }
        self.shape = (self.shape.0.max(other.shape.0), self.shape.1.max(other.shape.1));
        self.lists.append(&mut other.lists);
    }

    /// Adds up repeats whenever the entries have doubled, so that their room follows the pairs.
    pub(super) fn compact(&mut self) {
        let mut lengths = self.lists.iter().map(|list| list.columns.len());
        if lengths.next().map(|first| first.max(WORTH_COMPACTING)) < Some(lengths.sum()) {
            let matrix = Sparse::new(self.shape, std::mem::take(&mut self.lists));
            self.lists.push(matrix.into_entries());
        }
    }
}

/// Sums the blocks of one chunk of rows.
pub(super) struct PairTally {
    effects: [usize; 2],
    shape: (usize, usize),
    is_plain: bool,
    entries: Entries,
    /// Every cell, if there are few for the rows.
    cells: Vec<f64>,
}

impl PairTally {
    pub fn new(all: &[Effect], [earlier, later]: [usize; 2], rows: usize) -> Self {
        // The larger effect is the one that is eliminated, which reads the matrix by its levels.
        let effects = if all[later].size() > all[earlier].size() {
            [later, earlier]
        } else {
            [earlier, later]
        };
        let shape = (all[effects[0]].size(), all[effects[1]].size());
        let (is_plain, cells) =
            (all[earlier].is_plain() && all[later].is_plain(), shape.0.saturating_mul(shape.1));
        let cells = if cells <= rows / 2 { vec![0.0; cells] } else { Vec::new() };
        // Room that is never written takes no memory.
        let room = if cells.is_empty() { rows } else { 0 };
        let (runs, columns) = (Vec::with_capacity(room), Vec::with_capacity(room));
        let entries = Entries { runs, columns, values: Vec::new() };
        Self { effects, shape, is_plain, entries, cells }
    }

    #[inline(always)]
    pub fn add(&mut self, used: &UsedRows) {
        let [rows, columns] = self.effects.map(|effect| &used.levels[effect][..used.len]);
        let (weights, width) = (&used.weights[..used.len], self.shape.1);
        if self.is_plain && self.cells.is_empty() {
            return self.entries.extend(
                rows,
                columns,
                if used.is_weighted { weights } else { &[] },
            );
        }
        if self.is_plain {
            for ((&row, &column), weight) in rows.iter().zip(columns).zip(weights) {
                self.cells[row as usize * width + column as usize] += weight;
            }
            return;
        }
        let [down, across] = self.effects.map(|effect| &used.multipliers[effect]);
        for (i, a) in down.iter().enumerate() {
            for at in 0..used.len {
                for (j, b) in across.iter().enumerate() {
                    let row = rows[at] as usize * down.len() + i;
                    let column = columns[at] as usize * across.len() + j;
                    let product = weights[at] * a[at] * b[at];
                    match self.cells.get_mut(row * width + column) {
                        Some(cell) => *cell += product,
                        None => self.entries.push(row as u32, column as u32, product),
                    }
                }
            }
        }
    }

    pub fn finish(mut self) -> Pairs {
        for (row, cells) in self.cells.chunks(self.shape.1.max(1)).enumerate() {
            // With slopes, all the rows of a level must have the same columns, zero or not.
            for (column, &cell) in
                cells.iter().enumerate().filter(|(_, cell)| **cell != 0.0 || !self.is_plain)
            {
                self.entries.push(row as u32, column as u32, cell);
            }
        }
        self.entries.runs.shrink_to_fit();
        Pairs { effects: self.effects, shape: self.shape, lists: vec![self.entries] }
    }
}
