//! The part of a pass that sums rows by the effects' levels.

use super::{Census, EffectSums, LevelSums, UsedRows};
use crate::design::{BLOCK_ROWS, Block, Effect, Layout, Reader, fetch_scattered};
use crate::error::Result;
use crate::moments::pairs::PairTally;
use crate::numeric::double::Double;
use crate::numeric::places::Places;
use crate::numeric::quad::Quad;
use crate::numeric::simd::vectorized;

/// The fewest rows that are summed before their sums join the totals.
const ROWS_PER_FLUSH: usize = 2048;

/// Sums the blocks of one chunk of rows.
pub(crate) struct LevelTally {
    recent: Vec<EffectSums>,
    /// An effect with few levels has long sums, which are more accurate in two stages.
    totals: Vec<Option<EffectSums>>,
    pairs: PairTally,
    used: UsedRows,
    blocks: usize,
}

impl LevelTally {
    /// The fewest rows for which a chunk is worth its own tables, given the effects' coefficients.
    pub fn least_rows(size: usize, rows: usize) -> usize {
        // One large merge is a small price for a second thread.
        (32 * size).min((rows / 2).max(2 * size)).max(1 << 16)
    }

    pub fn new(layout: &Layout, rows: usize) -> Self {
        let effects = &layout.design.effects;
        let zeros = |effect| EffectSums::zeros(layout, effect);
        let is_long = |effect| rows > 2 * blocks_per_flush(effect) * BLOCK_ROWS;
        let paired = if layout.design.absorption.is_none() { effects.len() } else { 0 };
        Self {
            recent: effects.iter().map(zeros).collect(),
            totals: effects.iter().map(|effect| is_long(effect).then(|| zeros(effect))).collect(),
            pairs: PairTally::new(&effects[..paired], rows),
            used: UsedRows::new(layout),
            blocks: 0,
        }
    }

    pub fn add(&mut self, layout: &Layout, reader: &Reader, block: &Block) -> Result<()> {
        let effects = &layout.design.effects;
        self.used.fill(effects, reader, block.hi(0))?;
        let (used, sums) = (&self.used, &mut self.recent[..]);
        let mut places = Vec::with_capacity(effects.len());
        vectorized! {
            for (index, (effect, sums)) in effects.iter().zip(&*sums).enumerate() {
                sums.values.iter().for_each(|x| fetch_scattered(x, used.levels(index), effect.width()));
                sums.census.iter().for_each(|x| fetch_scattered(x, used.levels(index), 1));
                places.push(Places::new(used.levels(index)));
            }
            self.pairs.add(used);
        }
        match block.is_precise() && !sums[0].lows.is_empty() {
            true => add_values_precisely(used, block, sums),
            false => add_values(used, &places, block, sums),
        }
        add_slopes(used, &places, sums);
        take_census(used, &places, sums);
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

    pub fn into_sums(mut self, layout: &Layout) -> LevelSums {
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
        LevelSums { effects: self.recent, pairs: self.pairs.into_pairs(), additions }
    }
}

fn blocks_per_flush(effect: &Effect) -> usize {
    ROWS_PER_FLUSH.max(16 * effect.levels).div_ceil(BLOCK_ROWS)
}

/// The four columns of a panel. A block has zero columns past its last.
#[inline(always)]
fn columns_of<'a>(panel: usize, column: impl Fn(usize) -> &'a [f64]) -> [&'a [f64]; 4] {
    let first = panel * Quad::LANES;
    [column(first), column(first + 1), column(first + 2), column(first + 3)]
}

fn add_values(used: &UsedRows, places: &[Places], block: &Block, sums: &mut [EffectSums]) {
    let (roots, mut rows) = (block.hi(0), [Quad::ZERO; BLOCK_ROWS]);
    vectorized! {
        for panel in 0..sums[0].values.len() {
            let [a, b, c, d] = columns_of(panel, |value| block.hi(value));
            for (row, (out, &root)) in rows.iter_mut().zip(roots).enumerate() {
                *out = Quad([a[row], b[row], c[row], d[row]]) * root;
            }
            used.retain(roots, &mut rows);
            for (index, (sums, places)) in sums.iter_mut().zip(places).enumerate() {
                used.scatter(index, places, &rows, &mut sums.values[panel]);
            }
        }
    }
}

fn add_values_precisely(used: &UsedRows, block: &Block, sums: &mut [EffectSums]) {
    let (roots, mut rows) = (block.hi(0), [Quad::ZERO.widened(); BLOCK_ROWS]);
    vectorized! {
        for panel in 0..sums[0].values.len() {
            let [a, b, c, d] = columns_of(panel, |value| block.hi(value));
            let [e, f, g, h] = columns_of(panel, |value| block.lo(value));
            for (row, (out, &root)) in rows.iter_mut().zip(roots).enumerate() {
                let (hi, lo) = (Quad([a[row], b[row], c[row], d[row]]), Quad([e[row], f[row], g[row], h[row]]));
                *out = Double { hi, lo } * Quad::splat(root).widened();
            }
            used.retain(roots, &mut rows);
            for (index, sums) in sums.iter_mut().enumerate() {
                used.scatter_precisely(index, &rows, [&mut sums.values[panel], &mut sums.lows[panel]]);
            }
        }
    }
}

/// Adds the cross-products of each level's own columns, for the effects that have slopes.
fn add_slopes(used: &UsedRows, places: &[Places], sums: &mut [EffectSums]) {
    for (index, (sums, places)) in sums.iter_mut().zip(places).enumerate() {
        for (table, columns) in sums.own.iter_mut().zip(used.multipliers[index].chunks(Quad::LANES))
        {
            let mut rows = [Quad::ZERO; BLOCK_ROWS];
            vectorized! {
                for (row, (out, &weight)) in rows.iter_mut().zip(used.weights()).enumerate() {
                    *out = Quad::from_fn(|lane| columns.get(lane).map_or(0.0, |x| x[row])) * weight;
                }
                used.scatter(index, places, &rows, table);
            }
        }
    }
}

fn take_census(used: &UsedRows, places: &[Places], sums: &mut [EffectSums]) {
    #[inline(always)]
    fn plus(a: Census, b: Census) -> Census {
        std::array::from_fn(|lane| a[lane].wrapping_add(b[lane]))
    }
    let mut codes = [[0; 4]; BLOCK_ROWS];
    vectorized! {
        for group in 0..sums[0].census.len() {
            used.write_codes(group, &mut codes);
            for (index, (sums, places)) in sums.iter_mut().zip(places).enumerate() {
                // In its own lane a row counts as one, whatever its code.
                let own: Census = std::array::from_fn(|lane| u32::from(4 * group + lane == index));
                let (others, table) = (own.map(|one| one.wrapping_sub(1)), &mut sums.census[group][..]);
                places.scatter(
                    #[inline(always)] |row| std::array::from_fn(|lane| codes[row % BLOCK_ROWS][lane] & others[lane] | own[lane]),
                    plus,
                    #[inline(always)] |level, sum| table[level] = plus(table[level], sum),
                );
            }
        }
    }
}
