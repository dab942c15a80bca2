//! The levels of a model's widest factor, as blocks of columns.
//!
//! A row is in one level, so the columns of different levels have no cross-products. Those are the
//! *local* columns, and the others are *shared*. Eliminating the local ones first, a block at a
//! time, leaves a dense matrix of only the shared ones.
//!
//! A matrix with this shape is held *folded*: its shared rows, and then one row for each *slot* of
//! a block, which holds that row of every block, side by side.

use std::sync::Arc;

use ndarray::Array2;

use super::Basis;
use crate::design::Layout;

/// With fewer local columns than this, the whole matrix is as quick.
const LEAST_LOCAL: usize = 64;

/// Which of the layout's full columns lie within one level.
#[derive(Debug)]
pub(crate) struct Blocks {
    pub count: usize,
    /// The slots of a block.
    pub size: usize,
    /// Each full column's block and slot, if it is local.
    places: Vec<Option<(usize, usize)>>,
    /// The model's columns from this one on are shared, wherever they lie.
    limit: usize,
}

/// Where the rows of a folded matrix belong.
#[derive(Clone, Debug)]
pub struct Arrangement {
    /// The index of each shared row.
    pub shared: Vec<usize>,
    /// The index of each slot of each block, or -1 if that slot is not used.
    pub local: Array2<i64>,
}

impl Arrangement {
    /// Whether a folded square matrix can have this shape.
    pub(super) fn fits(&self, height: usize, width: usize) -> bool {
        height == self.shared.len() + self.local.ncols()
            && self.shared.iter().all(|&at| at < width)
            && self.local.iter().all(|&at| at < width as i64)
    }

    /// For each block, the slots that it uses, with their indices.
    pub(super) fn blocks(
        &self,
    ) -> impl Iterator<Item = impl Iterator<Item = (usize, usize)> + Clone> {
        (0..self.local.nrows()).map(move |block| {
            let index = move |slot: usize| Some((slot, self.local[[block, slot]].try_into().ok()?));
            (0..self.local.ncols()).filter_map(index)
        })
    }
}

impl Blocks {
    /// Every column is shared.
    pub const NONE: Self = Self { count: 0, size: 0, places: Vec::new(), limit: 0 };

    /// Those of the factor, or the crossing of factors, that leaves the least work. `None` if none
    /// has a fair part of the first `limit` columns.
    pub fn choose(layout: &Layout, basis: &Basis, limit: usize) -> Option<Arc<Self>> {
        if limit < LEAST_LOCAL {
            return None;
        }
        let alone = (0..layout.design.factors.len()).map(|factor| vec![factor]);
        let crossed = layout.groups.iter().filter(|group| group.factors.len() > 1);
        let keys = alone.chain(crossed.map(|group| group.factors.clone()));
        let costed = keys.filter_map(|key| {
            let blocks = Self::by(layout, &key, limit)?;
            let local = (0..limit).filter(|&column| blocks.block_of(basis, column).is_some());
            let local = local.count();
            let shared = basis.width() - local;
            let cost = local * (blocks.size + shared).pow(2) + shared.pow(3) / 3;
            (local >= LEAST_LOCAL && 3 * local >= shared).then_some((cost, blocks))
        });
        costed.min_by_key(|&(cost, _)| cost).map(|(_, blocks)| Arc::new(blocks))
    }

    /// A block for each combination of some factors' levels, unless there are few.
    fn by(layout: &Layout, key: &[usize], limit: usize) -> Option<Self> {
        let levels = |&factor: &usize| layout.design.factors[factor].levels;
        let count: usize = key.iter().map(levels).product();
        if count < LEAST_LOCAL / 2 {
            return None;
        }
        let (mut places, mut sizes) = (vec![None; layout.columns], vec![0; count]);
        for group in layout.groups.iter().filter(|x| key.iter().all(|f| x.factors.contains(f))) {
            let cells = places[group.first_column..].chunks_mut(group.values.len());
            for (places, block) in cells.zip(layout.cells_among(group, key)) {
                for place in places {
                    *place = Some((block, sizes[block]));
                    sizes[block] += 1;
                }
            }
        }
        Some(Self { count, size: sizes[0], places, limit })
    }

    /// The block and the slot of a full column, if it is local.
    #[inline(always)]
    pub fn place(&self, column: usize) -> Option<(usize, usize)> {
        self.places.get(column).copied().flatten()
    }

    /// The block that a working column lies in, if it is local.
    pub fn block_of(&self, basis: &Basis, column: usize) -> Option<usize> {
        let mut blocks = basis.entries(column).iter().map(|&(at, _)| Some(self.place(at)?.0));
        let first = blocks.next().filter(|_| column < self.limit)??;
        blocks.all(|block| block == Some(first)).then_some(first)
    }

    /// How many rows a folded matrix has, given the number of full columns.
    pub fn folded_rows(&self, columns: usize) -> usize {
        columns - self.count * self.size + self.size
    }

    /// That of the layout's full columns, given their number.
    pub fn arrangement(&self, columns: usize) -> Arrangement {
        let (mut shared, mut local) = (Vec::new(), Array2::zeros((self.count, self.size)));
        for column in 0..columns {
            match self.place(column) {
                Some(place) => local[place] = column as i64,
                None => shared.push(column),
            }
        }
        Arrangement { shared, local }
    }
}
