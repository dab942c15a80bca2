//! Cross-products that involve a factor: sums per cell, at a cost that ignores the levels.

use pulp::Simd;

use crate::design::{BLOCK_ROWS, Block, Group, Layout};
use crate::numeric::buffer::Buffer;
use crate::numeric::double::Double;
use crate::numeric::simd::{MAX_LANES, Pack, kernel, vectorized, vectors, vectors_mut};

/// Up to this many cells in a group, counting set bits beats visiting rows.
const FEW_CELLS: usize = 12;

type Members = [u64; BLOCK_ROWS / 64];

/// Adds blocks to the layout's tables. Sums are compensated even on the fast pass, because one
/// cell may take every row.
pub(super) struct CellSums {
    /// The number of values, padded to whole vectors.
    width: usize,
    /// The block by row: each row's `hi` values, then its `lo` values.
    rows: Buffer,
    /// For each group, cell and value of the group: sums with every value, `hi` then `lo`.
    with_values: Vec<Buffer>,
    /// For each group with few cells, a bit for each kept row of each cell.
    members: Vec<Vec<Members>>,
}

impl CellSums {
    pub fn new(layout: &Layout, stride: usize) -> Self {
        let width = layout.values().next_multiple_of(MAX_LANES);
        let sums = |group: &Group| Buffer::zeros(group.cells * group.values.len() * 2 * width);
        let rows = Buffer::zeros(if layout.groups.is_empty() { 0 } else { stride * 2 * width });
        let counts_bits = layout.design.weight.is_none() && layout.groups.len() > 2;
        let members = |group: &Group| {
            let is_counted = counts_bits && group.cells <= FEW_CELLS;
            vec![Members::default(); if is_counted { group.cells } else { 0 }]
        };
        let members = layout.groups.iter().map(members).collect();
        Self { width, rows, with_values: layout.groups.iter().map(sums).collect(), members }
    }

    pub fn add(&mut self, layout: &Layout, block: &Block, sums: &mut [Double]) {
        if layout.groups.is_empty() {
            return;
        }
        for value in 0..layout.values() {
            let mut transpose = |column: &[f64], at: usize| {
                let rows = self.rows.chunks_exact_mut(2 * self.width);
                rows.zip(column).for_each(|(row, &x)| row[at] = x);
            };
            transpose(block.hi(value), value);
            if block.is_precise() {
                transpose(block.lo(value), self.width + value);
            }
        }
        for (index, (group, sums)) in layout.groups.iter().zip(&mut self.with_values).enumerate() {
            let rows = ByRow { rows: &self.rows, width: self.width, cells: block.cells(index) };
            add_with_values(rows, &group.values, block.is_precise(), sums);
        }
        for (group, members) in self.members.iter_mut().enumerate() {
            mark_members(block, group, members);
        }
        for table in &layout.tables[layout.groups.len()..] {
            let right = table.right.expect("the table crosses two groups");
            let (sums, members) =
                (&mut sums[table.sums.clone()], [table.left, right].map(|g| &self.members[g][..]));
            let is_counted = members.iter().all(|members| !members.is_empty());
            if is_counted {
                count_shared(members, sums);
            }
            let has_values = [table.left, right].iter().any(|&g| layout.groups[g].values.len() > 1);
            if has_values || !is_counted {
                add_crossed(layout, [table.left, right], block, usize::from(is_counted), sums);
            }
        }
    }

    pub fn flush(&mut self, layout: &Layout, sums: &mut [Double]) {
        if let Some(crossed) = layout.tables.get(layout.groups.len()) {
            sums[crossed.sums.start..]
                .iter_mut()
                .for_each(|sum| *sum = Double::sum(sum.hi, sum.lo));
        }
        for (table, recent) in layout.tables.iter().zip(&mut self.with_values) {
            let sums = sums[table.sums.clone()].chunks_mut(layout.values());
            for (sums, recent) in sums.zip(recent.chunks_mut(2 * self.width)) {
                for (value, sum) in sums.iter_mut().enumerate() {
                    *sum = Double::sum(recent[value], recent[self.width + value]);
                }
                recent.fill(0.0);
            }
        }
    }
}

#[derive(Clone, Copy)]
struct ByRow<'a> {
    rows: &'a [f64],
    width: usize,
    cells: &'a [u32],
}

kernel! {
    fn add_with_values<'a>(
        simd: S,
        rows: ByRow<'a>,
        values: &'a [usize],
        is_precise: bool,
        sums: &'a mut [f64],
    ) {
        // A literal width lets the compiler unroll the commonest case.
        match (is_precise, rows.width) {
            (true, _) => scatter::<S, true>(simd, rows, values, sums),
            (false, MAX_LANES) => {
                scatter::<S, false>(simd, ByRow { width: MAX_LANES, ..rows }, values, sums)
            }
            (false, _) => scatter::<S, false>(simd, rows, values, sums),
        }
    }
}

#[inline(always)]
fn scatter<S: Simd, const PRECISE: bool>(simd: S, rows: ByRow, values: &[usize], sums: &mut [f64]) {
    let width = rows.width;
    for (position, &value) in values.iter().enumerate() {
        for (row, &cell) in rows.rows.chunks_exact(2 * width).zip(rows.cells) {
            let at = (cell as usize * values.len() + position) * 2 * width;
            let (sums_hi, sums_lo) = sums[at..][..2 * width].split_at_mut(width);
            let sums = vectors_mut::<S>(sums_hi).iter_mut().zip(vectors_mut::<S>(sums_lo));
            let others = vectors::<S>(&row[..width]).iter().zip(vectors::<S>(&row[width..]));
            let own = Pack::splat(simd, row[value]);
            for ((sum_hi, sum_lo), (&other, &other_lo)) in sums.zip(others) {
                let mut sum = Double { hi: Pack(simd, *sum_hi), lo: Pack(simd, *sum_lo) };
                if PRECISE {
                    let own = Double { hi: own, lo: Pack::splat(simd, row[width + value]) };
                    sum += own * Double { hi: Pack(simd, other), lo: Pack(simd, other_lo) };
                } else {
                    let step = Double::sum(sum.hi, own * Pack(simd, other));
                    sum = Double { hi: step.hi, lo: sum.lo + step.lo };
                }
                (*sum_hi, *sum_lo) = (sum.hi.1, sum.lo.1);
            }
        }
    }
}

fn mark_members(block: &Block, group: usize, members: &mut [Members]) {
    vectorized! {
        for (cell, members) in (0..).zip(members) {
            *members = Members::default();
            for (word, (cells, ones)) in members.iter_mut().zip(block.cells(group).chunks(64).zip(block.hi(0).chunks(64))) {
                for (bit, (&own, &one)) in cells.iter().zip(ones).enumerate() {
                    *word |= u64::from((own == cell) & (one > 0.0)) << bit;
                }
            }
        }
    }
}

/// Adds the number of rows in each pair of cells to that pair's first sum.
fn count_shared([left, right]: [&[Members]; 2], sums: &mut [Double]) {
    let size = sums.len() / (left.len() * right.len());
    vectorized! {
        for (a, sums) in left.iter().zip(sums.chunks_mut(size * right.len())) {
            for (b, sums) in right.iter().zip(sums.chunks_mut(size)) {
                sums[0].hi += f64::from(a.iter().zip(b).map(|(a, b)| (a & b).count_ones()).sum::<u32>());
            }
        }
    }
}

/// Adds two groups' products of values, from the `first` pair on, row by row.
fn add_crossed(
    layout: &Layout,
    groups: [usize; 2],
    block: &Block,
    first: usize,
    sums: &mut [Double],
) {
    let [left, right] = groups.map(|group| &layout.groups[group]);
    let size = left.values.len() * right.values.len();
    let pairs = left.values.iter().flat_map(|&a| right.values.iter().map(move |&b| (a, b)));
    vectorized! {
        for (position, (a, b)) in pairs.enumerate().skip(first) {
            let cells = block.cells(groups[0]).iter().zip(block.cells(groups[1]));
            let places = cells.map(|(&i, &j)| (i as usize * right.cells + j as usize) * size + position);
            let rows = places.zip(block.hi(a).iter().zip(block.hi(b)));
            if a == 0 && b == 0 && layout.design.weight.is_none() {
                // Counts are exact.
                rows.for_each(|(at, (one, _))| sums[at].hi += one);
            } else if block.is_precise() {
                for ((at, (&x, &y)), (&dx, &dy)) in rows.zip(block.lo(a).iter().zip(block.lo(b))) {
                    sums[at] += Double { hi: x, lo: dx } * Double { hi: y, lo: dy };
                }
            } else {
                // Left unnormalised until the flush, so that a row waits only for one addition.
                rows.for_each(|(at, (x, y))| {
                    let step = Double::sum(sums[at].hi, x * y);
                    sums[at] = Double { hi: step.hi, lo: sums[at].lo + step.lo };
                });
            }
        }
    }
}
