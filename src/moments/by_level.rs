//! What absorbing needs of the rows: sums for each level, and the weight of each pair of levels.

use super::pairs::{PairTally, Pairs};
use crate::design::{BLOCK_ROWS, Block, Effect, Layout, Panels, Reader, as_code, fetch_scattered};
use crate::error::{Result, require};
use crate::numeric::ROUNDOFF;
use crate::numeric::double::Double;
use crate::numeric::quad::Quad;
use crate::numeric::simd::vectorized;

/// The fewest rows that are summed before their sums join the totals.
const ROWS_PER_FLUSH: usize = 2048;

/// For a level and four effects, the wrapping sums of its rows' codes. In its own effect's place
/// is the count of its rows. So once a level is down to one row, they name that row's levels.
pub(crate) type Census = [u32; 4];

/// The sums of one effect.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct EffectSums {
    pub levels: usize,
    /// The cross-products of each of its coefficients' columns with the values.
    pub values: Panels,
    /// The same with the columns of its own level. Empty if those are only the ones.
    pub own: Panels,
    /// For each four effects, the census of each level.
    pub census: Vec<Vec<Census>>,
}

/// Sums of different rows add, if their levels have the same codes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LevelSums {
    pub effects: Vec<EffectSums>,
    /// Each two effects, once. Empty on a pass that only corrects the shares.
    pub pairs: Vec<Pairs>,
    /// The most numbers that were added one after another.
    pub additions: usize,
}

impl EffectSums {
    fn zeros(layout: &Layout, effect: &Effect) -> Self {
        let panels = |count: usize| -> Panels {
            (0..count.div_ceil(Quad::LANES)).map(|_| vec![Quad::ZERO; effect.size()]).collect()
        };
        let censuses = 0..layout.design.effects.len().div_ceil(4);
        Self {
            levels: effect.levels,
            values: panels(layout.values()),
            own: panels(if effect.is_plain() { 0 } else { effect.width() }),
            census: censuses.map(|_| vec![[0; 4]; effect.levels]).collect(),
        }
    }

    /// Whether the tables have the shapes that the effect needs.
    #[cfg(feature = "python")]
    pub fn suits(&self, layout: &Layout, effect: &Effect) -> bool {
        let empty = Self::zeros(layout, &Effect { levels: 0, ..effect.clone() });
        let counts = |sums: &Self| [sums.values.len(), sums.own.len(), sums.census.len()];
        counts(self) == counts(&empty)
            && self.values.iter().chain(&self.own).all(|panel| panel.len() == effect.size())
            && self.census.iter().all(|census| census.len() == effect.levels)
    }

    fn panels(&mut self) -> impl Iterator<Item = &mut Vec<Quad>> {
        self.values.iter_mut().chain(&mut self.own)
    }

    /// Takes the other's sums, and leaves it zero.
    fn take_from(&mut self, other: &mut Self) {
        self.levels = self.levels.max(other.levels);
        vectorized! {
            for (mine, theirs) in self.panels().zip(other.panels()) {
                mine.resize(mine.len().max(theirs.len()), Quad::ZERO);
                mine.iter_mut().zip(theirs).for_each(|(sum, x)| *sum += std::mem::take(x));
            }
            for (mine, theirs) in self.census.iter_mut().zip(&mut other.census) {
                mine.resize(mine.len().max(theirs.len()), [0; 4]);
                for (sum, x) in mine.as_flattened_mut().iter_mut().zip(theirs.as_flattened_mut()) {
                    *sum = sum.wrapping_add(std::mem::take(x));
                }
            }
        }
    }

    /// The cross-product of a coefficient's column with the `position`-th column of its level.
    #[inline(always)]
    pub fn gram(&self, coefficient: usize, position: usize) -> f64 {
        let panels = if self.own.is_empty() { &self.values } else { &self.own };
        panels[position / Quad::LANES][coefficient][position % Quad::LANES]
    }

    /// The rows in each level, given this effect's place among the effects.
    pub fn counts(&self, effect: usize) -> impl Iterator<Item = u32> {
        self.census[effect / 4].iter().map(move |census| census[effect % 4])
    }
}

impl LevelSums {
    /// The error of a sum, relative to the norms of its two columns. It allows for runs of equal
    /// rows, whose roundings all go one way.
    pub fn error(&self) -> f64 {
        ROUNDOFF * (16.0 + self.additions as f64 / 4.0)
    }

    pub(super) fn add(&mut self, other: Self) {
        for (mine, mut theirs) in self.effects.iter_mut().zip(other.effects) {
            mine.take_from(&mut theirs);
        }
        self.pairs.iter_mut().zip(other.pairs).for_each(|(mine, theirs)| mine.add(theirs));
        self.additions = self.additions.max(other.additions) + 1;
    }

    pub(super) fn compact(&mut self) {
        self.pairs.iter_mut().for_each(Pairs::compact);
    }

    /// Makes each value the old one times its ratio, plus its step times the ones.
    pub(super) fn move_by(&mut self, ratios: &[f64], steps: &[Double]) {
        let steps: Vec<f64> = steps.iter().map(|step| step.hi).collect();
        for effect in &mut self.effects {
            let (first, later) = effect.values.split_first_mut().expect("the ones are a value");
            vectorized! {
                for (panel, sums) in (1..).zip(later) {
                    let (ratio, step) = (Quad::of_panel(ratios, panel), Quad::of_panel(&steps, panel));
                    sums.iter_mut().zip(&*first).for_each(|(sum, ones)| *sum = *sum * ratio + step * ones[0]);
                }
                let (ratio, step) = (Quad::of_panel(ratios, 0), Quad::of_panel(&steps, 0));
                first.iter_mut().for_each(|sum| *sum = *sum * ratio + step * sum[0]);
            }
        }
    }
}

/// One block's rows of positive weight, side by side.
pub(super) struct UsedRows {
    pub len: usize,
    pub is_weighted: bool,
    pub weights: [f64; BLOCK_ROWS],
    /// For each effect, each row's level.
    pub levels: Vec<[u32; BLOCK_ROWS]>,
    /// For each effect, what each of a level's coefficients multiplies in each row.
    pub multipliers: Vec<Vec<[f64; BLOCK_ROWS]>>,
}

/// Sums the blocks of one chunk of rows.
pub(super) struct LevelTally {
    recent: Vec<EffectSums>,
    /// An effect with few levels has long sums, which are more accurate in two stages.
    totals: Vec<Option<EffectSums>>,
    pairs: Vec<PairTally>,
    used: UsedRows,
    blocks: usize,
}

impl LevelTally {
    /// The rows that repay a chunk's own tables, for effects with so many coefficients.
    pub fn least_rows(size: usize, rows: usize) -> usize {
        // One large merge is a small price for a second thread.
        (32 * size).min((rows / 2).max(2 * size)).max(1 << 16)
    }

    pub fn new(layout: &Layout, rows: usize) -> Self {
        let effects = &layout.design.effects;
        let zeros = |effect| EffectSums::zeros(layout, effect);
        let is_long = |effect| rows > 2 * blocks_per_flush(effect) * BLOCK_ROWS;
        let paired = if layout.design.absorption.is_none() { effects.len() } else { 0 };
        let pairs = (0..paired).flat_map(|later| (0..later).map(move |earlier| [earlier, later]));
        Self {
            recent: effects.iter().map(zeros).collect(),
            totals: effects.iter().map(|effect| is_long(effect).then(|| zeros(effect))).collect(),
            pairs: pairs.map(|pair| PairTally::new(effects, pair, rows)).collect(),
            used: UsedRows {
                len: 0,
                is_weighted: layout.design.weight.is_some(),
                weights: [0.0; BLOCK_ROWS],
                levels: vec![[0; BLOCK_ROWS]; effects.len()],
                multipliers: effects.iter().map(|x| vec![[1.0; BLOCK_ROWS]; x.width()]).collect(),
            },
            blocks: 0,
        }
    }

    pub fn add(&mut self, layout: &Layout, reader: &Reader, block: &Block) -> Result<()> {
        let (effects, roots) = (&layout.design.effects, block.hi(0));
        self.used.fill(effects, reader, roots)?;
        let (used, mut rows) = (&self.used, [Quad::ZERO; BLOCK_ROWS]);
        vectorized! {
            for ((effect, sums), levels) in effects.iter().zip(&self.recent).zip(&used.levels) {
                sums.values.iter().for_each(|x| fetch_scattered(x, &levels[..used.len], effect.width()));
                sums.census.iter().for_each(|x| fetch_scattered(x, &levels[..used.len], 1));
            }
            for panel in 0..layout.values().div_ceil(Quad::LANES) {
                // The block has zero columns past its last.
                let [a, b, c, d] = [0, 1, 2, 3].map(|lane| &block.hi(panel * Quad::LANES + lane)[..roots.len()]);
                for (row, (out, &root)) in rows.iter_mut().zip(roots).enumerate() {
                    *out = Quad([a[row], b[row], c[row], d[row]]) * root;
                }
                used.retain(roots, &mut rows);
                for (index, sums) in self.recent.iter_mut().enumerate() {
                    used.scatter(index, &effects[index], &rows, &mut sums.values[panel]);
                }
            }
            for (index, sums) in self.recent.iter_mut().enumerate() {
                for (table, columns) in sums.own.iter_mut().zip(used.multipliers[index].chunks(Quad::LANES)) {
                    for (row, out) in rows[..used.len].iter_mut().enumerate() {
                        *out = Quad::from_fn(|lane| columns.get(lane).map_or(0.0, |x| x[row])) * used.weights[row];
                    }
                    used.scatter(index, &effects[index], &rows, table);
                }
                for (group, table) in sums.census.iter_mut().enumerate() {
                    used.count(index, group, table);
                }
            }
            for pair in &mut self.pairs {
                pair.add(used);
            }
        }
        self.blocks += 1;
        for ((effect, recent), total) in effects.iter().zip(&mut self.recent).zip(&mut self.totals)
        {
            if let Some(total) =
                total.as_mut().filter(|_| self.blocks.is_multiple_of(blocks_per_flush(effect)))
            {
                total.take_from(recent);
            }
        }
        Ok(())
    }

    pub fn finish(mut self, layout: &Layout) -> LevelSums {
        let mut additions = 0;
        for (index, (sums, total)) in self.recent.iter_mut().zip(&mut self.totals).enumerate() {
            let mut most = usize::MAX;
            if let Some(total) = total {
                sums.take_from(total);
                let blocks = blocks_per_flush(&layout.design.effects[index]);
                most = blocks * BLOCK_ROWS + self.blocks / blocks;
            }
            additions = additions.max(most.min(sums.counts(index).max().unwrap_or(0) as usize));
        }
        let pairs = self.pairs.into_iter().map(PairTally::finish).collect();
        LevelSums { effects: self.recent, pairs, additions }
    }
}

fn blocks_per_flush(effect: &Effect) -> usize {
    ROWS_PER_FLUSH.max(16 * effect.levels).div_ceil(BLOCK_ROWS)
}

impl UsedRows {
    fn fill(&mut self, effects: &[Effect], reader: &Reader, roots: &[f64]) -> Result<()> {
        let (mut levels, mut multipliers) =
            (std::mem::take(&mut self.levels), std::mem::take(&mut self.multipliers));
        let in_range = vectorized! {
            self.len = roots.iter().map(|&root| usize::from(root > 0.0)).sum();
            let mut weights = self.weights;
            weights.iter_mut().zip(roots).for_each(|(weight, root)| *weight = root * root);
            self.retain(roots, &mut weights);
            self.weights = weights;
            let mut in_range = true;
            for ((effect, levels), multipliers) in effects.iter().zip(&mut levels).zip(&mut multipliers) {
                let count = effect.levels as f64;
                for ((level, &code), &root) in levels.iter_mut().zip(reader.value(effect.node)).zip(roots) {
                    in_range &= (root == 0.0) | (code >= 0.0) & (code <= count - 1.0);
                    *level = as_code(code);
                }
                self.retain(roots, levels);
                for (node, column) in effect.multipliers().zip(multipliers) {
                    if let Some(node) = node {
                        column[..roots.len()].copy_from_slice(reader.value(node));
                        self.retain(roots, column);
                    }
                }
            }
            in_range
        };
        (self.levels, self.multipliers) = (levels, multipliers);
        require(in_range, "an effect has a code outside its levels")
    }

    /// Closes up the rows whose root is positive.
    #[inline(always)]
    fn retain<T: Copy>(&self, roots: &[f64], rows: &mut [T; BLOCK_ROWS]) {
        if self.len < roots.len() {
            let mut len = 0;
            for (row, &root) in roots.iter().enumerate() {
                rows[len] = rows[row];
                len += usize::from(root > 0.0);
            }
        }
    }

    /// Adds each row, times each multiplier, to the entries of its level.
    #[inline(always)]
    fn scatter(&self, index: usize, effect: &Effect, rows: &[Quad], table: &mut [Quad]) {
        let rows = || self.levels[index][..self.len].iter().zip(rows);
        if effect.is_plain() {
            for (&level, &row) in rows() {
                table[level as usize] += row;
            }
            return;
        }
        for (position, multipliers) in self.multipliers[index].iter().enumerate() {
            for ((&level, &row), &x) in rows().zip(multipliers) {
                table[level as usize * effect.width() + position] += row * x;
            }
        }
    }

    /// Adds each row to its level's census of one group of four effects.
    #[inline(always)]
    fn count(&self, index: usize, group: usize, table: &mut [Census]) {
        static ONES: [u32; BLOCK_ROWS] = [1; BLOCK_ROWS];
        let [a, b, c, d] = [0, 1, 2, 3]
            .map(|lane| 4 * group + lane)
            .map(|effect| self.levels.get(effect).filter(|_| effect != index).unwrap_or(&ONES));
        let mut rows = [[0; 4]; BLOCK_ROWS];
        for (at, row) in rows.iter_mut().enumerate() {
            *row = [a[at], b[at], c[at], d[at]];
        }
        for (&level, row) in self.levels[index][..self.len].iter().zip(&rows) {
            let census = &mut table[level as usize];
            *census = std::array::from_fn(|lane| census[lane].wrapping_add(row[lane]));
        }
    }
}
