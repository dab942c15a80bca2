//! The cross-products of two effects' columns: for plain effects, the weight of each pair of levels.

use std::sync::Arc;

use super::by_level::UsedRows;
use crate::design::Effect;
use crate::numeric::sparse::{Entries, Sparse, Triplets};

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
            (self.effects, self.shape) = (other.effects, (self.shape.1, self.shape.0));
            self.lists
                .iter_mut()
                .for_each(|list| std::mem::swap(&mut list.rows, &mut list.columns));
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

/// Sums the pairs of every two effects, over the blocks of one chunk of rows.
pub(super) struct PairTally {
    tables: Vec<PairTable>,
    /// Every row's level of each effect that is in a listed table, and its weight if it has one.
    levels: Vec<Option<Vec<u32>>>,
    weights: Vec<f64>,
}

struct PairTable {
    effects: [usize; 2],
    shape: (usize, usize),
    is_plain: bool,
    /// Every cell, if there are few for the rows.
    cells: Vec<f64>,
    /// Otherwise, the products of slopes.
    entries: Triplets,
}

impl PairTally {
    pub fn new(effects: &[Effect], rows: usize) -> Self {
        let pairs = (0..effects.len()).flat_map(|i| (0..i).map(move |earlier| [earlier, i]));
        let tables: Vec<PairTable> =
            pairs.map(|pair| PairTable::new(effects, pair, rows)).collect();
        let is_listed = |at| tables.iter().any(|x| x.is_listed() && x.effects.contains(&at));
        let levels = (0..effects.len()).map(|at| is_listed(at).then(|| Vec::with_capacity(rows)));
        Self { levels: levels.collect(), weights: Vec::new(), tables }
    }

    #[inline(always)]
    pub fn add(&mut self, used: &UsedRows) {
        for (effect, levels) in self.levels.iter_mut().enumerate() {
            levels.iter_mut().for_each(|levels| levels.extend_from_slice(used.levels(effect)));
        }
        if let Some(levels) = self.levels.iter().flatten().next().filter(|_| used.is_weighted) {
            self.weights.reserve_exact(levels.capacity() - self.weights.len());
            self.weights.extend_from_slice(used.weights());
        }
        for table in self.tables.iter_mut().filter(|table| !table.is_listed()) {
            table.add(used);
        }
    }

    pub fn into_pairs(self) -> Vec<Pairs> {
        let shared = |levels: Option<Vec<u32>>| Arc::new(levels.unwrap_or_default());
        let levels: Vec<_> = self.levels.into_iter().map(shared).collect();
        let weights = Arc::new(self.weights);
        let pairs = |table: PairTable| {
            let PairTable { effects, shape, .. } = table;
            let [rows, columns] = effects.map(|effect| levels[effect].clone());
            let list = match table.is_listed() {
                true => Entries { rows, columns, values: weights.clone() },
                false => table.into_entries(),
            };
            Pairs { effects, shape, lists: vec![list] }
        };
        self.tables.into_iter().map(pairs).collect()
    }
}

impl PairTable {
    fn new(all: &[Effect], mut effects: [usize; 2], rows: usize) -> Self {
        // The larger effect is the one that is eliminated, which reads the matrix by its levels.
        effects.sort_by_key(|&effect| std::cmp::Reverse(all[effect].size()));
        let shape = (all[effects[0]].size(), all[effects[1]].size());
        let is_plain = effects.iter().all(|&effect| all[effect].is_plain());
        let cells = shape.0.saturating_mul(shape.1);
        let cells = if cells <= rows / 2 { vec![0.0; cells] } else { Vec::new() };
        Self { effects, shape, is_plain, cells, entries: Triplets::default() }
    }

    /// Whether its entries are just the rows' levels and weights.
    #[inline(always)]
    fn is_listed(&self) -> bool {
        self.is_plain && self.cells.is_empty()
    }

    #[inline(always)]
    fn add(&mut self, used: &UsedRows) {
        let [rows, columns] = self.effects.map(|effect| used.levels(effect));
        let (weights, width, cells) = (used.weights(), self.shape.1, &mut self.cells[..]);
        if self.is_plain {
            for ((&row, &column), weight) in rows.iter().zip(columns).zip(weights) {
                cells[row as usize * width + column as usize] += weight;
            }
            return;
        }
        let [down, across] = self.effects.map(|effect| &used.multipliers[effect]);
        for (i, a) in down.iter().enumerate() {
            for (at, weight) in weights.iter().enumerate() {
                for (j, b) in across.iter().enumerate() {
                    let row = rows[at] as usize * down.len() + i;
                    let column = columns[at] as usize * across.len() + j;
                    let product = weight * a[at] * b[at];
                    match cells.get_mut(row * width + column) {
                        Some(cell) => *cell += product,
                        None => self.entries.extend([(row as u32, column as u32, product)]),
                    }
                }
            }
        }
    }

    fn into_entries(mut self) -> Entries {
        for (row, cells) in (0..).zip(self.cells.chunks(self.shape.1.max(1))) {
            // With slopes, all the rows of a level must have the same columns, zero or not.
            let kept = (0..).zip(cells).filter(|(_, cell)| **cell != 0.0 || !self.is_plain);
            self.entries.extend(kept.map(|(column, &cell)| (row, column, cell)));
        }
        self.entries.into()
    }
}
