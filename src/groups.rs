//! One fit for each group of rows, across threads.

use std::sync::Arc;

use crate::design::{Column, Layout, Rows};
use crate::error::{Error, Result, require};
use crate::fit::Fit;
use crate::moments::Moments;
use crate::numeric::parallel;

/// Roughly the nanoseconds that a fit takes besides its rows.
const COST_OF_A_FIT: f64 = 3_000.0;

/// The rows of each group, in ascending order.
#[derive(Clone, Debug)]
pub struct Grouping {
    /// Every grouped row, by group.
    pub rows: Vec<usize>,
    /// Where each group starts in `rows`, and where the last ends.
    pub starts: Vec<usize>,
}

impl Grouping {
    /// Groups rows by their codes, which are below `count`. A negative code is in no group.
    pub fn new(codes: &[i32], count: usize) -> Result<Self> {
        let grouped = || {
            codes
                .iter()
                .enumerate()
                .filter_map(|(row, &code)| Some((row, usize::try_from(code).ok()?)))
        };
        require(grouped().all(|(_, group)| group < count), "a group's code is out of range")?;
        let mut starts = vec![0; count + 1];
        grouped().for_each(|(_, group)| starts[group + 1] += 1);
        (0..count).for_each(|group| starts[group + 1] += starts[group]);
        let (mut next, mut rows) = (starts.clone(), vec![0; starts[count]]);
        for (row, group) in grouped() {
            rows[next[group]] = row;
            next[group] += 1;
        }
        Ok(Self { rows, starts })
    }

    /// Fits each group as [`Fit::new`] would fit its rows alone, less the levels that it lacks.
    /// `keep` gets the outcome and, if levels were dropped, which ones the group has.
    pub fn fit<R: Send>(
        &self,
        layout: &Arc<Layout>,
        columns: &[Column],
        keep: impl Fn(Result<Fit>, Option<Vec<Vec<bool>>>) -> R + Sync,
    ) -> Result<Vec<R>> {
        let length = layout.count_rows(columns)?;
        require(
            self.rows.iter().all(|&row| row < length),
            "a group has a row that the columns lack",
        )?;
        let count = self.starts.len() - 1;
        let cost = 4.0 * layout.row_cost() * self.rows.len() as f64 + COST_OF_A_FIT * count as f64;
        let batch = (count as f64 * parallel::WORK_PER_THREAD / cost) as usize;
        // Each thread has its own copy, or they would all contend for one reference count.
        let own_layout = || Arc::new(Layout::clone(layout));
        let batches =
            parallel::map(parallel::split(count, batch, 1), cost, own_layout, |layout, groups| {
                let fit_group = |group: usize| {
                    let rows = Rows::Picked(&self.rows[self.starts[group]..self.starts[group + 1]]);
                    let mut levels = None;
                    let drop_levels = |moments: Moments| {
                        levels =
                            (!moments.has_every_level()).then(|| moments.levels_seen().to_vec());
                        moments.without_unused_levels()
                    };
                    match Fit::of_rows(layout, columns, &rows, drop_levels) {
                        Err(Error::Interrupted) => Err(Error::Interrupted),
                        outcome => Ok(keep(outcome, levels)),
                    }
                };
                groups.map(fit_group).collect::<Result<Vec<R>>>()
            })?;
        Ok(batches.into_iter().flatten().collect())
    }
}
