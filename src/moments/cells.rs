//! Cross-products that involve a factor: sums per cell, at a cost that ignores the levels.

use pulp::Simd;

use crate::design::{Block, Layout, Table};
use crate::numeric::double::Double;
use crate::numeric::simd::{Buffer, MAX_LANES, Pack, kernel, vectorized, vectors, vectors_mut};

/// Adds blocks to the layout's tables. Sums are compensated even on the fast pass, because one
/// cell may take every row.
pub(super) struct CellSums {
    /// The number of values, padded to whole vectors.
    width: usize,
    /// The block by row: each row's `hi` values, then its `lo` values.
    rows: Buffer,
    /// For each group, cell and value of the group: sums with every value, `hi` then `lo`.
    with_values: Vec<Buffer>,
}

impl CellSums {
    pub fn new(layout: &Layout, stride: usize) -> Self {
        let width = layout.values().next_multiple_of(MAX_LANES);
        let sums = |group: &crate::design::Group| {
            Buffer::zeros(group.cells * group.values.len() * 2 * width)
        };
        let rows = Buffer::zeros(if layout.groups.is_empty() { 0 } else { stride * 2 * width });
        Self { width, rows, with_values: layout.groups.iter().map(sums).collect() }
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
        for table in &layout.tables[layout.groups.len()..] {
            add_crossed(layout, table, block, &mut sums[table.sums.clone()]);
        }
    }

    pub fn flush(&mut self, layout: &Layout, sums: &mut [Double]) {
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

fn add_crossed(layout: &Layout, table: &Table, block: &Block, sums: &mut [Double]) {
    let right_index = table.right.expect("the table crosses two groups");
    let (left, right) = (&layout.groups[table.left], &layout.groups[right_index]);
    let size = left.values.len() * right.values.len();
    let pairs = left.values.iter().flat_map(|&a| right.values.iter().map(move |&b| (a, b)));
    vectorized! {
        for (position, (a, b)) in pairs.enumerate() {
            let cells = block.cells(table.left).iter().zip(block.cells(right_index));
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
                rows.for_each(|(at, (x, y))| sums[at] += (x * y).into());
            }
        }
    }
}
