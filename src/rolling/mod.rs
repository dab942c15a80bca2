//! A fit for each row, on the window of rows that ends there.
//!
//! Consecutive windows make up *runs*, whose rows are written on a *tape*, one run in
//! each lane of a vector. The kernel sums along the tape and solves each step.
//! Long windows take most of their sums from the *history* of whole blocks.

mod columns;
mod history;
mod number;
mod pass;
mod runs;
mod slide;
mod solve;
mod tape;
mod track;
mod windows;
mod work;

use std::sync::Arc;

pub use columns::MAX_ROLLING_COEFFICIENTS;
use columns::ModelColumns;
use history::History;
use pass::{Output, WindowPass};
use windows::Windows;
pub use windows::{HalfLife, Span, Window};

use crate::design::Column;
use crate::error::{Error, Result, require};
use crate::groups::Grouping;
use crate::moments::{Moments, Precision};
use crate::numeric::simd::dispatch;

/// What to find for each row's window. All but the count are NaN if it has too few rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measure {
    /// One output for each coefficient; NaN where it is aliased in the window, or is measured from
    /// a level or a cell that the window lacks.
    Coefficients,
    /// Their classical standard errors, likewise.
    StandardErrors,
    /// The residual standard error.
    Sigma,
    /// R², as in [`Statistics`](crate::Statistics).
    R2,
    /// The complete rows with a positive weight.
    Count,
    /// Kish's count of the equal rows that those are worth, once they have faded.
    EffectiveCount,
    /// The columns that are not aliased.
    Rank,
    /// The row's residual under its own window's fit.
    Residual,
    /// The row's prediction by the window before its own; NaN if it breaks an aliasing relation of
    /// that window. It takes a pass of its own.
    Forecast,
}

/// Rolling fits of one design. It holds the order of the rows, and none of their values.
#[derive(Clone, Debug)]
pub struct Rolling {
    moments: Arc<Moments>,
    columns: ModelColumns,
    groups: Grouping,
    /// In sorted order. Empty if the window has no use for them.
    times: Vec<i64>,
    window: Window,
}

impl Rolling {
    /// Plans windows within each group, in the order of `times` or else of the rows. `moments` are
    /// those of all the rows, whose pass has checked them.
    pub fn new(
        moments: Arc<Moments>,
        mut groups: Grouping,
        times: Option<&[i64]>,
        window: Window,
    ) -> Result<Self> {
        require(times.is_some() || !window.measures_time(), "a timed window needs times")?;
        require(!matches!(window.span, Span::Rows(0) | Span::Time(0)), "the window is empty")?;
        let (HalfLife::Rows(half_life) | HalfLife::Time(half_life)) =
            window.half_life.unwrap_or(HalfLife::Rows(1.0));
        require(half_life > 0.0, "a half-life must be positive")?;
        require(moments.layout.design.responses.len() == 1, "rolling fits take one response")?;
        moments.require_solvable()?;
        if let Some(factor) = moments.layout.design.factors.iter().position(|f| f.levels < 2) {
            return Err(Error::OneLevel { factor });
        }
        let columns = ModelColumns::new(&moments)?;
        if let Some(times) = times {
            groups.sort_by(times)?;
        }
        let times = times.filter(|_| window.measures_time() || !window.counts_rows());
        let times = match (times, groups.order()) {
            (None, _) => Vec::new(),
            (Some(times), None) => times.to_vec(),
            (Some(times), Some(order)) => order.iter().map(|&row| times[row as usize]).collect(),
        };
        Ok(Self { moments, columns, groups, times, window })
    }

    /// The rows of each group, in the order that windows pass over them.
    pub fn groups(&self) -> &Grouping {
        &self.groups
    }

    /// Fails unless the columns still hold the values that the moments were made from.
    pub fn check(&self, columns: &[Column]) -> Result<()> {
        match Moments::new(&self.moments.layout, columns, Precision::Fast) {
            Ok(now) if now.survey.checksum == self.moments.survey.checksum => Ok(()),
            Err(Error::Interrupted) => Err(Error::Interrupted),
            _ => Err(Error::DataChanged),
        }
    }

    /// How many outputs some measures take.
    pub fn count_outputs(&self, wanted: &[Measure]) -> usize {
        wanted.iter().map(|&measure| self.units(measure).len()).sum()
    }

    /// For each output of a measure, what undoes the columns' scales.
    fn units(&self, measure: Measure) -> Vec<f64> {
        let columns = &self.columns.all;
        let response = columns[columns.len() - 1].scale;
        match measure {
            Measure::Coefficients | Measure::StandardErrors => {
                self.columns.with_coefficients().map(|j| columns[j].scale / response).collect()
            }
            Measure::R2 | Measure::Count | Measure::EffectiveCount | Measure::Rank => vec![1.0],
            _ => vec![1.0 / response],
        }
    }

    /// Writes each wanted measure into its outputs, which have an entry for every row. `sorted`
    /// are the columns that the moments were made from, after [`Grouping::sort`].
    pub fn measure(
        &self,
        sorted: &[Column],
        wanted: &[Measure],
        outputs: Vec<&mut [f64]>,
    ) -> Result<()> {
        let (moments, layout) = (&*self.moments, &*self.moments.layout);
        let (rows, forecasts) = (self.groups.len(), wanted.contains(&Measure::Forecast));
        require(layout.count_rows(sorted)? == rows, "each row needs a group")?;
        require(!forecasts || wanted.len() == 1, "forecasts take a pass of their own")?;
        let outputs = self.groups.scattered(outputs, self.count_outputs(wanted))?;

        let mut windows = Windows::new(self.window, &self.groups, &self.times, forecasts);
        if moments.n() < rows as u64 {
            windows.tally(layout, sorted)?;
        }
        if wanted.contains(&Measure::EffectiveCount) {
            windows.sum_fades(&self.groups);
        }
        let units = wanted
            .iter()
            .flat_map(|&measure| self.units(measure).into_iter().map(move |unit| (measure, unit)));
        let output = |(values, (measure, unit))| Output { values, measure, unit };
        let anchors =
            |column: &usize| self.columns.all.iter().any(|other| other.anchor == Some(*column));
        let mut pass = WindowPass {
            layout,
            columns: &self.columns,
            inner_anchors: (1..self.columns.all.len()).filter(anchors).collect(),
            has_margins: self.columns.all.iter().any(|column| !column.margins.is_empty()),
            groups: &self.groups,
            windows,
            history: History::default(),
            inputs: sorted,
            rows,
            wanted,
            needs_residuals: wanted.iter().any(|measure| {
                matches!(measure, Measure::StandardErrors | Measure::Sigma | Measure::R2)
            }),
            needs_own_rows: forecasts || wanted.contains(&Measure::Residual),
            forecasts,
            outputs: outputs.into_iter().zip(units).map(output).collect(),
        };
        pass.history = History::new(&pass)?;
        for output in pass.outputs.iter().filter(|output| output.measure == Measure::Count) {
            output.values.write(self.groups.ungrouped(), std::iter::repeat(0.0));
        }
        dispatch(&pass)
    }
}
