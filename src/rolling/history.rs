//! The cross-products of whole blocks, from which the cores of long windows are put together.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::WindowPass;
use super::number::Number;
use super::runs::{MOST_WINDOWS, Run, Schedule, Steps};
use super::slide::add_row;
use super::tape::{Recorder, Tape};
use super::windows::Span;
use crate::design::BLOCK_ROWS;
use crate::error::Result;
use crate::numeric::double::Double;
use crate::numeric::simd::{Pack, dispatch, run_on, vectorized};
use crate::numeric::{parallel, triangle};

/// The cross-products of some rows, measured from the last of them that is fitted.
#[derive(Clone)]
struct StretchSums {
    origin: usize,
    shifts: Vec<Double>,
    products: Vec<Double>,
}

impl StretchSums {
    /// Adds these to the cross-products of rows that are measured from a later origin.
    #[inline(always)]
    fn add_to(&self, pass: &WindowPass, origin: usize, shifts: &[Double], products: &mut [Double]) {
        let decay = Double::from(pass.windows.decay(self.origin, origin));
        let product = pass.columns.reshifted(&self.products, &self.shifts, shifts);
        for a in (0..shifts.len()).filter(|_| decay.hi > 0.0) {
            for (b, sum) in products[triangle(a)..][..=a].iter_mut().enumerate() {
                *sum += decay * product(a, b);
            }
        }
    }
}

/// For each group, the sums of its blocks, then of their pairs, and so on. A block with no fitted
/// row has none.
#[derive(Default)]
pub(super) struct History(Vec<Vec<Vec<Option<StretchSums>>>>);

impl History {
    pub fn new(pass: &WindowPass) -> Result<Self> {
        let is_long = |first: usize, row| pass.windows.of(first, row).len() > MOST_WINDOWS;
        // The last block of a group is never in a core.
        let blocks_of = |rows: Range<usize>| match pass.windows.window.span {
            Span::Rows(span) if span <= MOST_WINDOWS => 0,
            Span::Time(_) if !rows.clone().any(|row| is_long(rows.start, row)) => 0,
            _ => rows.len().saturating_sub(1) / BLOCK_ROWS,
        };
        let counts: Vec<usize> = pass.groups.ranges().map(blocks_of).collect();
        let starts = pass.groups.ranges().zip(&counts).flat_map(|(rows, &count)| {
            (0..count).map(move |block| rows.start + block * BLOCK_ROWS)
        });
        let starts: Vec<usize> = starts.collect();
        if starts.is_empty() {
            return Ok(Self::default());
        }
        let mut blocks = dispatch(SumBlocks { pass, starts: &starts })?.into_iter();
        let groups = counts.iter().map(|&count| blocks.by_ref().take(count).collect());
        let cost = (10 * starts.len() * triangle(pass.columns.all.len())) as f64;
        parallel::map(groups, cost, || (), |(), blocks| pair_up(pass, blocks)).map(Self)
    }

    /// The cross-products of a run's core, about the run's shifts.
    pub fn core(&self, pass: &WindowPass, run: &Run, shifts: &[Double]) -> Vec<Double> {
        let mut products = vec![Double::ZERO; triangle(shifts.len())];
        let Range { mut start, end } = run.core();
        vectorized! {
            while start < end {
                let level = start.trailing_zeros().min((end - start).ilog2());
                if let Some(sums) = &self.0[run.group][level as usize][start >> level] {
                    sums.add_to(pass, run.origin, shifts, &mut products);
                }
                start += 1 << level;
            }
        }
        products
    }
}

fn pair_up(
    pass: &WindowPass,
    blocks: Vec<Option<StretchSums>>,
) -> Result<Vec<Vec<Option<StretchSums>>>> {
    let mut levels = vec![blocks];
    while let Some(level) = levels.last().filter(|level| level.len() > 1) {
        parallel::check_interrupt()?;
        let merge = |pair: &[Option<StretchSums>]| {
            let [Some(earlier), Some(later)] = pair else {
                return pair.iter().find_map(Clone::clone);
            };
            let mut both = later.clone();
            vectorized! { earlier.add_to(pass, both.origin, &both.shifts, &mut both.products) };
            Some(both)
        };
        levels.push(level.chunks_exact(2).map(merge).collect());
    }
    Ok(levels)
}

/// Sums the blocks that start at some rows, one in each lane, in double-double.
struct SumBlocks<'a> {
    pass: &'a WindowPass<'a>,
    starts: &'a [usize],
}

impl WithSimd for SumBlocks<'_> {
    type Output = Result<Vec<Option<StretchSums>>>;

    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let Self { pass, starts } = self;
        let (size, lanes) = (pass.columns.all.len(), S::F64_LANES);
        let cost = (starts.len() * BLOCK_ROWS * triangle(size)) as f64;
        let scratch = || (Recorder::new(pass, lanes), Tape::default());
        let batches = parallel::map(starts.chunks(lanes), cost, scratch, |scratch, starts| {
            let (recorder, tape) = scratch;
            let as_run = |&first: &usize| {
                let head = first..first + BLOCK_ROWS;
                let origin = pass.windows.last_fitted(&head).unwrap_or(first);
                Run { group: 0, first, rows: first..first + 1, origin, tail: first..first, head }
            };
            let runs: Vec<Run> = starts.iter().map(as_run).collect();
            let [head, tail, windows] = [0, 0, BLOCK_ROWS - 1];
            let schedule = |_| Schedule {
                head: Steps::From(head),
                tail: Steps::From(tail),
                windows: Steps::From(windows),
            };
            tape.schedules = runs.iter().map(schedule).collect();
            recorder.record(tape, &runs, true)?;
            let zero = <Double<Pack<S>>>::splat(simd, 0.0);
            let (mut products, mut row) = (vec![zero; triangle(size)], vec![zero; size]);
            run_on(
                simd,
                #[inline(always)]
                || {
                    for step in 0..BLOCK_ROWS {
                        add_row(tape.head.view(simd), step, &mut row, None, &mut products);
                    }
                },
            );
            let shifts: Vec<_> =
                (0..size).map(|at| Number::read(tape.shifts.view(simd), 0, at)).collect();
            let sums = |(lane, run): (usize, &Run)| {
                let (shifts, products) = (in_lane(&shifts, lane), in_lane(&products, lane));
                (pass.windows.n(&run.head) > 0).then_some(StretchSums {
                    origin: run.origin,
                    shifts,
                    products,
                })
            };
            Ok(runs.iter().enumerate().map(sums).collect::<Vec<_>>())
        })?;
        Ok(batches.into_iter().flatten().collect())
    }
}

fn in_lane<S: Simd>(numbers: &[Double<Pack<S>>], lane: usize) -> Vec<Double> {
    let one = |pack: Pack<S>| bytemuck::cast_slice::<_, f64>(&[pack.1])[lane];
    numbers.iter().map(|number| Double { hi: one(number.hi), lo: one(number.lo) }).collect()
}
