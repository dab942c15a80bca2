//! One fit for each group of rows, across threads.

use std::sync::{Arc, OnceLock};

use ndarray::aview1;

use crate::design::{Column, Layout, blocks};
use crate::error::{Error, Result, require};
use crate::fit::Fit;
use crate::moments::Moments;
use crate::numeric::parallel;

/// Roughly the nanoseconds that a fit takes besides its rows.
const COST_OF_A_FIT: f64 = 3_000.0;

/// Rows sorted into groups, each of which keeps its own order.
#[derive(Clone, Debug)]
pub struct Grouping {
    /// Where each row goes. Those in no group go last.
    places: Vec<u32>,
    /// Where each group starts, and where the last ends.
    starts: Vec<usize>,
    /// The row in each place.
    rows: OnceLock<Vec<u32>>,
}

impl Grouping {
    /// Groups rows by their codes, which are below `count`. A negative code is in no group.
    pub fn new(codes: &[i32], count: usize) -> Result<Self> {
        if codes.len() > u32::MAX as usize {
            return Err(Error::TooLarge { what: "rows in groups", limit: u32::MAX as usize });
        }
        let highest = codes.iter().copied().max().unwrap_or(-1);
        require(i64::from(highest) < count as i64, "a group's code is out of range")?;
        let groups = || codes.iter().map(|&code| usize::try_from(code).unwrap_or(count));
        let mut starts = vec![0; count + 2];
        groups().for_each(|group| starts[group + 1] += 1);
        (0..count).for_each(|group| starts[group + 1] += starts[group]);
        starts.pop();
        let mut next: Vec<u32> = starts.iter().map(|&start| start as u32).collect();
        let place = |group: usize| {
            next[group] += 1;
            next[group] - 1
        };
        Ok(Self { places: groups().map(place).collect(), starts, rows: OnceLock::new() })
    }

    /// The rows of a group, in ascending order, if there is such a group.
    pub fn rows(&self, group: usize) -> Option<&[u32]> {
        let &[start, end] = self.starts.get(group..)?.first_chunk()?;
        Some(&self.all_rows()[start..end])
    }

    fn all_rows(&self) -> &[u32] {
        self.rows.get_or_init(|| {
            let mut rows = vec![0; self.places.len()];
            (0..).zip(&self.places).for_each(|(row, &place)| rows[place as usize] = row);
            rows
        })
    }

    /// Fits each group as [`Fit::new`] would fit its rows alone, less the levels that it lacks.
    /// `keep` gets the outcome and, if levels were dropped, which ones the group has.
    ///
    /// Each column is first sorted into its own slice of `room`. Fetching a group's rows from
    /// where they lie would miss the cache on every value, which takes longer than the fits.
    pub fn fit<R: Send>(
        &self,
        layout: &Arc<Layout>,
        columns: &[Column],
        room: Vec<&mut [f64]>,
        keep: impl Fn(Result<Fit>, Option<Vec<Vec<bool>>>) -> R + Sync,
    ) -> Result<Vec<R>> {
        let length = self.places.len();
        require(layout.count_rows(columns)? == length, "each row needs a group")?;
        let has_room = room.len() == columns.len() && room.iter().all(|room| room.len() == length);
        require(has_room, "each column needs room for its rows")?;
        let columns = self.sort(columns, room)?;

        let count = self.starts.len() - 1;
        let cost = 3.0 * layout.row_cost() * length as f64 + COST_OF_A_FIT * count as f64;
        let batches =
            parallel::split(count, (count as f64 * parallel::WORK_PER_THREAD / cost) as usize, 1);
        // Each thread has its own copy, or they would all contend for one reference count.
        let own_layout = || Arc::new(Layout::clone(layout));
        let batches = parallel::map(batches, cost, own_layout, |layout, groups| {
            let fit_group = |group: usize| {
                let mut levels = None;
                let drop_levels = |moments: Moments| {
                    levels = (!moments.has_every_level()).then(|| moments.levels_seen().to_vec());
                    moments.without_unused_levels()
                };
                let places = self.starts[group]..self.starts[group + 1];
                match Fit::of_rows(layout, &columns, &places, drop_levels) {
                    Err(Error::Interrupted) => Err(Error::Interrupted),
                    outcome => Ok(keep(outcome.map_err(|error| self.at_own_row(error)), levels)),
                }
            };
            groups.map(fit_group).collect::<Result<Vec<R>>>()
        })?;
        Ok(batches.into_iter().flatten().collect())
    }

    fn sort<'a>(&self, columns: &[Column], room: Vec<&'a mut [f64]>) -> Result<Vec<Column<'a>>> {
        let cost = 2.0 * (self.places.len() * columns.len()) as f64;
        let scratch = || [0.0; crate::design::BLOCK_ROWS];
        parallel::map(columns.iter().zip(room), cost, scratch, |values, (column, sorted)| {
            for rows in blocks(0..column.len().min(self.places.len())) {
                column.read(&rows, values);
                for (&place, &value) in self.places[rows].iter().zip(&*values) {
                    sorted[place as usize] = value;
                }
            }
            Ok(Column::from(aview1(sorted)).copied_from(column))
        })
    }

    fn at_own_row(&self, mut error: Error) -> Error {
        if let Error::NotFinite { row, .. } | Error::NegativeWeight { row, .. } = &mut error {
            *row = self.all_rows()[*row] as usize;
        }
        error
    }
}
