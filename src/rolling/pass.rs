//! One pass over every window, shared among threads.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::Measure;
use super::columns::ModelColumns;
use super::history::History;
use super::runs::{MOST_WINDOWS, Run};
use super::slide::Slider;
use super::tape::{Recorder, Tape};
use super::track::{Place, Track};
use super::windows::Windows;
use crate::design::{Column, Layout};
use crate::error::Result;
use crate::groups::{Grouping, Scattered};
use crate::numeric::double::Double;
use crate::numeric::parallel;
use crate::numeric::simd::{MAX_LANES, Pack, run_on};

/// Roughly the most windows in a task. No run crosses from one task to the next.
const TASK_ROWS: usize = 8192;

/// What every thread of a pass reads.
pub(super) struct WindowPass<'a> {
    pub layout: &'a Layout,
    pub columns: &'a ModelColumns,
    /// The columns other than the ones that anchor some column.
    pub inner_anchors: Vec<usize>,
    /// Whether some column has margins, whose coefficients a window's levels can displace.
    pub has_margins: bool,
    pub groups: &'a Grouping,
    pub windows: Windows<'a>,
    pub history: History,
    /// The input columns in sorted order, and their length.
    pub inputs: &'a [Column<'a>],
    pub rows: usize,
    pub wanted: &'a [Measure],
    /// Whether anything that is wanted rests on the residual sum of squares.
    pub needs_residuals: bool,
    /// Whether each window's fit is applied to the row whose window it is.
    pub needs_own_rows: bool,
    pub forecasts: bool,
    pub outputs: Vec<Output<'a>>,
}

/// One column of results.
pub(super) struct Output<'a> {
    pub values: Scattered<'a>,
    pub measure: Measure,
    /// What brings a result back to the user's units.
    pub unit: f64,
}

impl WindowPass<'_> {
    /// For each task, its first group and its rows: part of a long group, or some short ones.
    fn tasks(&self) -> Vec<(usize, Range<usize>)> {
        // Whole tapes of whole runs, however many lanes there are.
        let most = TASK_ROWS.next_multiple_of(MAX_LANES * self.windows.longest_run());
        let mut tasks: Vec<(usize, Range<usize>)> = Vec::new();
        for (group, rows) in self.groups.ranges().enumerate() {
            for start in rows.clone().step_by(most) {
                let end = rows.end.min(start + most);
                match tasks.last_mut() {
                    Some((_, last)) if end - last.start <= most => last.end = end,
                    _ => tasks.push((group, start..end)),
                }
            }
        }
        tasks
    }

    /// Finds a task's runs, and writes the rows that have no fit.
    fn plan(&self, first_group: usize, task: Range<usize>, runs: &mut Vec<Run>) {
        runs.clear();
        let groups = (first_group..).zip(self.groups.ranges_from(first_group));
        for (group, rows) in groups.take_while(|(_, rows)| rows.start < task.end) {
            let (mut row, end) = (rows.start.max(task.start), rows.end.min(task.end));
            while row < end {
                let has_fit =
                    |&row: &usize| self.windows.has_fit(&self.windows.of(rows.start, row));
                let next = (row..end).find(has_fit).unwrap_or(end);
                self.write_unfitted(rows.start, row..next);
                row = next;
                if row < end {
                    let run = Run::starting(&self.windows, group, rows.start, row..end);
                    row = run.rows.end;
                    runs.push(run);
                }
            }
        }
        // The runs of a tape all take as long as the longest.
        runs.sort_by_key(|run| std::cmp::Reverse(run.rows.len() / 64));
    }

    /// Writes rows with no fit, of the group that starts at row `first`.
    fn write_unfitted(&self, first: usize, rows: Range<usize>) {
        for Output { values, measure, .. } in self.outputs.iter().filter(|_| !rows.is_empty()) {
            let count = |row| self.windows.n(&self.windows.of(first, row)) as f64;
            match measure {
                Measure::Count => values.write(rows.clone(), rows.clone().map(count)),
                _ => values.write(rows.clone(), std::iter::repeat(f64::NAN)),
            }
        }
    }

    fn write_results(&self, runs: &[Run], tape: &Tape, results: &Track, staged: &mut [f64]) {
        let windows = &self.windows;
        for (index, output) in self.outputs.iter().enumerate() {
            for (lane, (run, schedule)) in runs.iter().zip(&tape.schedules).enumerate() {
                let values = &mut staged[..run.rows.len()];
                results.get(
                    1 + index,
                    &Place { lane, steps: &schedule.windows, skipped: 0 },
                    values,
                );
                match output.measure {
                    Measure::Count => {
                        windows.write_counts(run.first, run.rows.clone(), values, false)
                    }
                    Measure::EffectiveCount => {
                        for (row, value) in run.rows.clone().zip(&mut *values) {
                            if !value.is_nan() {
                                *value = windows.effective_n(run.first, row);
                            }
                        }
                    }
                    // The weights were those at the run's origin.
                    Measure::Sigma if windows.window.half_life.is_some() => {
                        for (row, value) in run.rows.clone().zip(&mut *values) {
                            *value *= (windows.half_lives(run.origin, row) / 2.0).exp2();
                        }
                    }
                    _ => {}
                }
                if output.unit != 1.0 {
                    values.iter_mut().for_each(|value| *value *= output.unit);
                }
                output.values.write(run.rows.clone(), values.iter().copied());
            }
        }
    }
}

impl WithSimd for &WindowPass<'_> {
    type Output = Result<()>;

    fn with_simd<S: Simd>(self, simd: S) -> Result<()> {
        let size = self.columns.all.len();
        let cost = self.rows as f64 * (10.0 + size.pow(3) as f64 / 20.0);
        let worker = || (Worker::new(simd, self), Vec::new());
        parallel::map(self.tasks().into_iter(), cost, worker, |(worker, runs), (group, rows)| {
            self.plan(group, rows, runs);
            runs.chunks(S::F64_LANES).try_for_each(|runs| worker.fit(runs))
        })?;
        Ok(())
    }
}

/// One thread's buffers.
struct Worker<'a, S: Simd> {
    simd: S,
    pass: &'a WindowPass<'a>,
    recorder: Recorder<'a>,
    tape: Tape,
    results: Track,
    staged: [f64; MOST_WINDOWS],
    fast: Slider<S, Pack<S>>,
    precise: Slider<S, Double<Pack<S>>>,
}

impl<'a, S: Simd> Worker<'a, S> {
    fn new(simd: S, pass: &'a WindowPass<'a>) -> Self {
        let (recorder, (tape, results)) = (Recorder::new(pass, S::F64_LANES), Default::default());
        Self {
            simd,
            pass,
            recorder,
            tape,
            results,
            staged: [0.0; MOST_WINDOWS],
            fast: Slider::new(),
            precise: Slider::new(),
        }
    }

    /// Fits a run in each lane in `f64`, and then in double-double the windows that fall short.
    fn fit(&mut self, runs: &[Run]) -> Result<()> {
        let Self { simd, pass, recorder, tape, results, staged, fast, precise } = self;
        tape.schedules.clear();
        tape.schedules.extend(runs.iter().map(|run| run.schedule(&pass.windows)));
        recorder.record(tape, runs, false)?;
        results.reset(1 + pass.outputs.len(), tape.solved.end, S::F64_LANES, false);
        macro_rules! slide {
            ($slider:ident, $size:literal, $bare:literal) => {
                run_on(
                    *simd,
                    #[inline(always)]
                    || $slider.slide::<$size, $bare>(*simd, pass, tape, results),
                )?
            };
        }
        let is_bare = pass.columns.has_intercept && !pass.has_margins;
        let is_accurate = match pass.columns.all.len() {
            _ if !pass.inner_anchors.is_empty() => slide!(fast, 0, false),
            3 if is_bare && pass.wanted == [Measure::Coefficients] => slide!(fast, 3, true),
            3 => slide!(fast, 3, false),
            4 => slide!(fast, 4, false),
            5 => slide!(fast, 5, false),
            _ => slide!(fast, 0, false),
        };
        if !is_accurate {
            recorder.record(tape, runs, true)?;
            slide!(precise, 0, false);
        }
        pass.write_results(runs, tape, results, staged);
        Ok(())
    }
}
