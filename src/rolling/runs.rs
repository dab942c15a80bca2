//! Runs of consecutive windows that have a row in common, and the steps that slide through them.
//!
//! Each window of a run is the end of the run's *tail*, all of its *core*, and the start of its
//! *head*. The tail is summed backwards and the head forwards, so no row is ever subtracted.
//! How a window is summed depends on no row after its end, and so neither do its last bits.

use std::ops::Range;

use super::windows::{Span, Windows, first_where};
use crate::design::BLOCK_ROWS;

/// A run ends before its origin has faded by this many half-lives, since an outlier that has
/// faded would go on costing digits.
const MOST_HALF_LIVES: f64 = 12.0;

/// The most windows in a run.
pub(super) const MOST_WINDOWS: usize = 2 * BLOCK_ROWS;

/// Consecutive windows of one group, whose rows are all measured from the same one.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Run {
    /// The group's number, and its first row.
    pub group: usize,
    pub first: usize,
    /// The rows whose windows these are.
    pub rows: Range<usize>,
    /// The row that all are measured from. Every window fits it, so an offset costs no digits, a
    /// constant column is exactly zero, and an outlier leaves no trace in the windows without it.
    pub origin: usize,
    pub tail: Range<usize>,
    pub head: Range<usize>,
}

impl Run {
    /// The run that starts with the first of `rows`, whose window must have a fit.
    pub fn starting(windows: &Windows, group: usize, first: usize, rows: Range<usize>) -> Self {
        let Range { start, end } = windows.of(first, rows.start);
        let origin = windows.last_fitted(&(start..end)).expect("the window has a fit");
        let last_block = first + (end - 1 - first) / BLOCK_ROWS * BLOCK_ROWS;
        let core_start = match windows.window.span {
            Span::All => first,
            _ => first + (start - first).next_multiple_of(BLOCK_ROWS) + MOST_WINDOWS,
        };
        let (tail_end, head_start, furthest) = match core_start < last_block || core_start == first
        {
            true => (core_start, last_block, last_block + MOST_WINDOWS),
            false => (origin, origin, end + MOST_WINDOWS),
        };
        let is_beyond = |row| {
            let window = windows.of(first, row);
            let has_faded = |last| windows.half_lives(last, origin) > MOST_HALF_LIVES;
            window.start > tail_end.min(origin)
                || window.end > furthest
                || windows.last_fitted(&window).is_some_and(has_faded)
        };
        let latest = rows.end.min(rows.start + windows.longest_run());
        let beyond =
            if is_beyond(latest - 1) { first_where(rows.start..latest, is_beyond) } else { latest };
        let head = head_start..windows.of(first, beyond - 1).end;
        Self { group, first, rows: rows.start..beyond, origin, tail: start..tail_end, head }
    }

    /// The whole blocks between the tail and the head, counted within the group.
    pub fn core(&self) -> Range<usize> {
        (self.tail.end - self.first) / BLOCK_ROWS..(self.head.start - self.first) / BLOCK_ROWS
    }

    /// Lays the run out in steps, at each of which at most one row enters and one leaves.
    pub fn schedule(&self, windows: &Windows) -> Schedule {
        let mut last = windows.of(self.first, self.rows.start);
        let mut step = last.end - 1 - self.head.start;
        if windows.are_regular() {
            let still_to_come = match windows.window.span {
                Span::Rows(span) => span - last.len(),
                _ => 0,
            };
            // Rows that outstay the run may as well leave at its end.
            let tail = Steps::From(step + still_to_come.min(self.rows.len()));
            return Schedule { head: Steps::From(0), tail, windows: Steps::From(step) };
        }
        let mut head = Vec::with_capacity(self.head.len());
        let mut tail = Vec::with_capacity(self.tail.len());
        let mut solved = Vec::with_capacity(self.rows.len());
        head.extend(0..=step);
        solved.push(step);
        for row in self.rows.start + 1..self.rows.end {
            let window = windows.of(self.first, row);
            let (entering, leaving) = (window.end - last.end, window.start - last.start);
            (1..=entering).for_each(|later| head.push(step + later));
            (0..leaving).for_each(|later| tail.push(step + later));
            step += entering.max(leaving).max(1);
            solved.push(step);
            last = window;
        }
        tail.extend(step..step + self.tail.len() - tail.len());
        let [head, tail, windows] = [head, tail, solved].map(Steps::Listed);
        Schedule { head, tail, windows }
    }
}

/// The step at which each row of a head enters, the last at which each row of a tail is still
/// in, and that at which each window is whole.
pub(super) struct Schedule {
    pub head: Steps,
    pub tail: Steps,
    pub windows: Steps,
}

/// A step for each of some rows, in ascending order.
pub(super) enum Steps {
    From(usize),
    Listed(Vec<usize>),
}

impl Steps {
    #[inline(always)]
    pub fn at(&self, index: usize) -> usize {
        match self {
            Self::From(first) => first + index,
            Self::Listed(steps) => steps[index],
        }
    }

    /// The steps that the first `count` rows lie within.
    pub fn covering(&self, count: usize) -> Range<usize> {
        if count == 0 { 0..0 } else { self.at(0)..self.at(count - 1) + 1 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::groups::Grouping;
    use crate::rolling::Window;

    #[test]
    fn the_steps_of_a_run_hold_exactly_its_windows() {
        let times: Vec<i64> = (0..4000).map(|row| row - row % 3 + row / 1500 * 700).collect();
        let groups = Grouping::whole(times.len()).unwrap();
        for span in [Span::All, Span::Rows(7), Span::Rows(1100), Span::Time(40), Span::Time(900)] {
            let window = Window { span, half_life: None, min_rows: 1 };
            let windows = Windows::new(window, &groups, &times, false);
            let mut row = 0;
            while row < times.len() {
                let run = Run::starting(&windows, 0, 0, row..times.len());
                let schedule = run.schedule(&windows);
                for (index, row) in run.rows.clone().enumerate() {
                    let now = schedule.windows.at(index);
                    let tail = run
                        .tail
                        .clone()
                        .filter(|row| schedule.tail.at(row - run.tail.start) >= now);
                    let core = run.core().start * BLOCK_ROWS..run.core().end * BLOCK_ROWS;
                    let head = run
                        .head
                        .clone()
                        .filter(|row| schedule.head.at(row - run.head.start) <= now);
                    let held: Vec<usize> = tail.chain(core).chain(head).collect();
                    assert!(held.contains(&run.origin));
                    assert_eq!(held, windows.of(0, row).collect::<Vec<_>>(), "{span:?} at {row}");
                }
                row = run.rows.end;
            }
        }
    }
}
