//! The rows of several runs, as the kernel takes them.

use std::ops::Range;

use super::WindowPass;
use super::runs::{MOST_WINDOWS, Run, Schedule, Steps};
use super::track::{Place, Track};
use crate::design::{BLOCK_ROWS, Reader};
use crate::error::{Error, Result};
use crate::numeric::double::Double;
use crate::numeric::simd::vectorized;
use crate::numeric::triangle;

/// What the kernels need of some runs.
#[derive(Default)]
pub(super) struct Tape {
    /// The weights, in place of the ones, and the other columns less their shifts.
    pub head: Track,
    pub tail: Track,
    /// The rows to find residuals or forecasts of, with the offset in place of the ones.
    pub own: Track,
    /// The rows in each window's fit; zero where there is none.
    pub counts: Track,
    /// Each column's shift, as the steps of one column.
    pub shifts: Track,
    /// The cross-products of the core, likewise.
    pub core: Track,
    /// The steps that have a window, and the number of steps that have a row of a tail.
    pub solved: Range<usize>,
    pub tail_steps: usize,
    pub schedules: Vec<Schedule>,
}

/// Fills tapes. Each end of the window has its own reader, so that neither jumps back and forth.
pub(super) struct Recorder<'a> {
    pass: &'a WindowPass<'a>,
    lanes: usize,
    readers: [Reader<'a>; 2],
    shifts: Vec<Double>,
    is_precise: bool,
    /// Whether the weights and the counts were written for all the lanes at once.
    are_alike: bool,
    staged: [[f64; MOST_WINDOWS]; 2],
}

/// The rows of a track.
#[derive(Clone, Copy, PartialEq)]
enum TrackRows {
    Tail,
    Head,
    Own,
}

impl<'a> Recorder<'a> {
    pub fn new(pass: &'a WindowPass<'a>, lanes: usize) -> Self {
        let layout = pass.layout;
        let reader = || Reader::new(&layout.nodes, &layout.plan, pass.inputs, pass.rows, true);
        let (readers, staged) = ([reader(), reader()], [[0.0; MOST_WINDOWS]; 2]);
        Self {
            pass,
            lanes,
            readers,
            shifts: Vec::new(),
            is_precise: false,
            are_alike: false,
            staged,
        }
    }

    /// Records runs, of which the tape must have the schedules.
    pub fn record(&mut self, tape: &mut Tape, runs: &[Run], is_precise: bool) -> Result<()> {
        let (pass, size) = (self.pass, self.pass.columns.all.len());
        let entries = triangle(size);
        (tape.solved.start, tape.solved.end, tape.tail_steps) = (usize::MAX, 0, 0);
        for (run, schedule) in runs.iter().zip(&tape.schedules) {
            let solved = schedule.windows.covering(run.rows.len());
            tape.solved = tape.solved.start.min(solved.start)..tape.solved.end.max(solved.end);
            tape.tail_steps = tape.tail_steps.max(schedule.tail.covering(run.tail.len()).end);
        }
        let (lanes, steps) = (self.lanes, tape.solved.end);
        tape.head.reset(size, steps, lanes, is_precise);
        tape.tail.reset(size, tape.tail_steps, lanes, is_precise);
        tape.own.reset(size, if pass.needs_own_rows { steps } else { 0 }, lanes, is_precise);
        tape.counts.reset(1, steps, lanes, false);
        tape.shifts.reset(1, size, lanes, true);
        tape.core.reset(1, entries, lanes, true);
        self.is_precise = is_precise;
        self.are_alike = runs.len() == lanes && fill_if_alike(pass, tape, runs);
        vectorized! {
            for (lane, (run, schedule)) in runs.iter().zip(&tape.schedules).enumerate() {
                self.take_shifts(run.origin)?;
                tape.shifts.put_all(lane, &self.shifts);
                self.record_rows(&mut tape.tail, lane, run, &schedule.tail, TrackRows::Tail)?;
                self.record_rows(&mut tape.head, lane, run, &schedule.head, TrackRows::Head)?;
                if pass.needs_own_rows {
                    self.record_rows(&mut tape.own, lane, run, &schedule.windows, TrackRows::Own)?;
                }
                if !run.core().is_empty() {
                    tape.core.put_all(lane, &pass.history.core(pass, run, &self.shifts));
                }
                if !self.are_alike {
                    let counts = &mut self.staged[0][..run.rows.len()];
                    pass.windows.write_counts(run.first, run.rows.clone(), counts, true);
                    let place = Place { lane, steps: &schedule.windows, skipped: 0 };
                    tape.counts.put(0, &place, counts, &[]);
                }
            }
            Ok(())
        }
    }

    /// Moves a reader to the block that holds a row, unless one is there, and says which that is.
    #[inline(always)]
    fn seek(&mut self, row: usize, spare: usize) -> Result<usize> {
        if let Some(found) = self.readers.iter().position(|reader| reader.rows.contains(&row)) {
            return Ok(found);
        }
        let (reader, start) = (&mut self.readers[spare], row - row % BLOCK_ROWS);
        reader.read(start..self.pass.rows.min(start + BLOCK_ROWS), None)?;
        match self.pass.columns.all.iter().any(|column| column.underflows(reader)) {
            true => Err(Error::Overflow),
            false => Ok(spare),
        }
    }

    #[inline(always)]
    fn take_shifts(&mut self, origin: usize) -> Result<()> {
        let found = self.seek(origin, 1)?;
        let (reader, columns) = (&self.readers[found], &self.pass.columns.all);
        self.shifts.clear();
        self.shifts
            .extend(columns.iter().map(|column| column.shift_at(reader, origin % BLOCK_ROWS)));
        Ok(())
    }

    #[inline(always)]
    fn record_rows(
        &mut self,
        track: &mut Track,
        lane: usize,
        run: &Run,
        steps: &Steps,
        kind: TrackRows,
    ) -> Result<()> {
        let all = match kind {
            TrackRows::Tail => &run.tail,
            TrackRows::Head => &run.head,
            TrackRows::Own => &run.rows,
        };
        let (pass, mut to) = (self.pass, Place { lane, steps, skipped: 0 });
        while to.skipped < all.len() {
            let start = all.start + to.skipped;
            let found = self.seek(start, usize::from(kind != TrackRows::Tail))?;
            let reader = &self.readers[found];
            let rows = start - reader.rows.start..all.end.min(reader.rows.end) - reader.rows.start;
            let [hi, lo] = &mut self.staged;
            let (hi, lo) =
                (&mut hi[..rows.len()], &mut lo[..rows.len() * usize::from(self.is_precise)]);
            if kind == TrackRows::Own {
                pass.write_offsets(reader, rows.clone(), hi);
                track.put(0, &to, hi, &[]);
            } else if !self.are_alike {
                pass.write_weights(reader, rows.clone(), run.origin, hi);
                track.put(0, &to, hi, &[]);
            }
            for (index, column) in pass.columns.all.iter().enumerate().skip(1) {
                column.write(reader, rows.clone(), self.shifts[index], hi, lo);
                if kind == TrackRows::Own && index + 1 == self.shifts.len() {
                    // A row that lacks only its weight has no residual either.
                    let kept = hi.iter_mut().zip(&reader.keep()[rows.clone()]);
                    kept.for_each(|(y, &keep)| *y = if keep > 0.0 { *y } else { f64::NAN });
                }
                track.put(index, &to, hi, lo);
            }
            to.skipped += rows.len();
        }
        Ok(())
    }
}

/// Writes the weights and the counts if they are the same in every lane, as most are in a series of
/// full windows with no gaps, and says whether they are.
fn fill_if_alike(pass: &WindowPass, tape: &mut Tape, runs: &[Run]) -> bool {
    let Some(span) = pass.windows.plain_span().filter(|_| pass.layout.design.weight.is_none())
    else {
        return false;
    };
    let shape = |run: &Run| (run.rows.len(), run.head.len(), run.tail.len());
    let is_full = |run: &Run| pass.windows.of(run.first, run.rows.start).len() == span;
    if !runs.iter().all(|run| shape(run) == shape(&runs[0]) && is_full(run)) {
        return false;
    }
    let (run, schedule) = (&runs[0], &tape.schedules[0]);
    tape.head.fill(schedule.head.covering(run.head.len()), 1.0);
    tape.tail.fill(schedule.tail.covering(run.tail.len()), 1.0);
    tape.counts.fill(schedule.windows.covering(run.rows.len()), span as f64);
    true
}

impl WindowPass<'_> {
    /// Writes the weights of some rows of the reader's block, as they are at the row `origin`.
    #[inline(always)]
    fn write_weights(&self, reader: &Reader, rows: Range<usize>, origin: usize, out: &mut [f64]) {
        out.copy_from_slice(&reader.keep()[rows.clone()]);
        if let Some(node) = self.layout.design.weight {
            for (out, &weight) in out.iter_mut().zip(&reader.value(node)[rows.clone()]) {
                *out = if *out > 0.0 { weight } else { 0.0 };
            }
        }
        if self.windows.window.half_life.is_some() {
            for (out, index) in out.iter_mut().zip(rows).filter(|(out, _)| **out > 0.0) {
                *out *= self.windows.decay(reader.rows.start + index, origin);
            }
        }
    }

    /// Writes the offsets, in the response's scale.
    #[inline(always)]
    fn write_offsets(&self, reader: &Reader, rows: Range<usize>, out: &mut [f64]) {
        let Some(node) = self.layout.design.offset else { return out.fill(0.0) };
        let scale = self.columns.all[self.columns.all.len() - 1].scale;
        out.iter_mut().zip(&reader.value(node)[rows]).for_each(|(out, x)| *out = x * scale);
    }
}
