//! One fit for each group, across threads, and what each says of its rows.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::coding::{CommonCoding, Lack, Levels};
use super::{Grouping, Scattered};
use crate::design::{Column, Layout};
use crate::error::{Error, Result, require};
use crate::fit::Fit;
use crate::numeric::parallel;
use crate::rows::{Quantity, Role};

/// Roughly the nanoseconds that a fit takes besides its rows.
const COST_OF_A_FIT: f64 = 3_000.0;
/// The most layouts that a thread keeps for further groups with the same levels.
const MOST_LAYOUTS: usize = 64;

/// One group, and its fit under the common coding.
pub struct Member<'a> {
    /// The group's number.
    pub group: usize,
    /// Where its rows are, in sorted order.
    pub places: Range<usize>,
    /// Its part of each column.
    pub columns: Vec<Column<'a>>,
    /// The levels that it was coded with.
    pub levels: Arc<Levels>,
    /// What its rows lack.
    pub lack: Lack,
    /// Its fit, or why it has none. Errors count rows as the unsorted columns do.
    pub fit: Result<Fit>,
}

impl Member<'_> {
    /// The coefficients; NaN where the common coding cannot estimate them. Empty with no fit.
    pub fn coefficients(&self) -> Vec<f64> {
        let Ok(fit) = &self.fit else { return Vec::new() };
        let mut coefficients = fit.coefficients().to_vec();
        fit.displaced_coefficients(self.lack).into_iter().for_each(|j| coefficients[j] = f64::NAN);
        coefficients
    }

    /// The checksum of the fitted rows; zero with no fit.
    pub fn checksum(&self) -> u64 {
        self.fit.as_ref().map_or(0, |fit| fit.moments.survey.checksum)
    }
}

/// Groups of rows under one design. It keeps no fits, whose size would grow with the groups, and
/// makes them again for each request.
#[derive(Clone, Copy)]
pub struct GroupedRows<'a> {
    /// The design.
    pub coding: &'a CommonCoding,
    /// The groups.
    pub groups: &'a Grouping,
    /// A column for each input node, after [`Grouping::sort`].
    pub sorted: &'a [Column<'a>],
}

impl<'a> GroupedRows<'a> {
    /// Fits each group, and keeps what `keep` makes of it. With `needs_every_level`, a level that
    /// is in no group is an error, since the coding should do without it.
    pub fn fit<R: Send>(
        &self,
        needs_every_level: bool,
        keep: impl Fn(Member<'a>) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.fit_some(&(0..self.groups.ranges().len()).collect::<Vec<_>>(), needs_every_level, keep)
    }

    fn fit_some<R: Send>(
        &self,
        chosen: &[usize],
        needs_every_level: bool,
        keep: impl Fn(Member<'a>) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let (Self { coding, groups, sorted }, template) = (*self, self.coding.template());
        require(template.count_rows(sorted)? == groups.len(), "each row needs a group")?;
        let cost =
            3.0 * template.row_cost() * groups.len() as f64 + COST_OF_A_FIT * chosen.len() as f64;
        let least = (chosen.len() as f64 * parallel::WORK_PER_THREAD / cost) as usize;
        let batches = || parallel::split(chosen.len(), least, 1);

        let mut present = Vec::new();
        if !template.design.factors.is_empty() {
            let survey = |&group: &usize| coding.levels_in(&rows_of(sorted, &groups.places(group)));
            let survey = |(): &mut (), batch: Range<usize>| {
                Ok(chosen[batch].iter().map(survey).collect::<Vec<_>>())
            };
            present = parallel::map(batches(), cost / 4.0, || (), survey)?.concat();
        }
        let unseen = needs_every_level.then(|| coding.unless_all_seen(present.iter().flatten()));
        if let Some(seen) = unseen.flatten() {
            return Err(Error::UnusedLevels(seen));
        }

        // Each thread has its own layouts, or they would all contend for one reference count.
        let layouts = HashMap::<Arc<Levels>, Result<Arc<Layout>>>::default;
        let kept = parallel::map(batches(), cost, layouts, |layouts, batch| {
            let fit_group = |index: usize| {
                let (group, present) = (chosen[index], present.get(index));
                let (levels, lack) = match present {
                    Some(Ok(present)) => coding.levels_to_code(present),
                    _ => coding.levels_to_code(&vec![Vec::new(); template.design.factors.len()]),
                };
                if !layouts.contains_key(&levels) {
                    if layouts.len() == MOST_LAYOUTS {
                        layouts.clear();
                    }
                    layouts.insert(Arc::new(levels.clone()), coding.layout_with(&levels));
                }
                let (levels, layout) = layouts.get_key_value(&levels).expect("it was just added");
                let places = groups.places(group);
                let columns = rows_of(sorted, &places);
                let fit = match (present, layout) {
                    (Some(Err(error)), _) | (_, Err(error)) => Err(error.clone()),
                    (_, Ok(layout)) => Fit::new(layout, &columns),
                };
                if matches!(fit, Err(Error::Interrupted)) {
                    return Err(Error::Interrupted);
                }
                let fit = fit.map_err(|error| groups.at_own_row(error, places.start));
                keep(Member { group, places, columns, levels: levels.clone(), lack, fit })
            };
            batch.map(fit_group).collect::<Result<Vec<R>>>()
        })?;
        Ok(kept.into_iter().flatten().collect())
    }

    /// Writes each wanted quantity of every row, under its own group's fit, in the unsorted order.
    /// It fails unless the groups still have the `checksums` of an earlier fit.
    pub fn per_row(
        &self,
        checksums: &[u64],
        wanted: &[Quantity],
        outputs: Vec<&mut [f64]>,
    ) -> Result<()> {
        let outputs = self.groups.scattered(outputs, wanted.len())?;
        self.fit(false, |member| {
            let values = member.per_row(
                checksums,
                &member.columns,
                member.places.len(),
                Role::Fitted,
                wanted,
            )?;
            write(&outputs, &member.places, &values);
            Ok(())
        })?;
        Ok(())
    }

    /// Writes two outputs for new rows that are grouped as these are: each row's prediction, and 1
    /// where its group cannot estimate that. Both are NaN for a row in no group.
    pub fn predict(
        &self,
        checksums: &[u64],
        (groups, sorted): (&Grouping, &[Column]),
        outputs: Vec<&mut [f64]>,
    ) -> Result<()> {
        require(groups.ranges().len() == self.groups.ranges().len(), "the groups do not match")?;
        let outputs = groups.scattered(outputs, 2)?;
        let chosen: Vec<_> =
            (0..groups.ranges().len()).filter(|&group| !groups.places(group).is_empty()).collect();
        self.fit_some(&chosen, false, |member| {
            let (places, wanted) =
                (groups.places(member.group), [Quantity::Fitted, Quantity::Inestimable]);
            let new = rows_of(sorted, &places);
            let values = member.per_row(checksums, &new, places.len(), Role::New, &wanted);
            let mut values = values.map_err(|error| groups.at_own_row(error, places.start))?;
            self.coding.flag_others(&member.levels, &new, &mut values[places.len()..])?;
            write(&outputs, &places, &values);
            Ok(())
        })?;
        Ok(())
    }
}

impl Member<'_> {
    /// The wanted quantities of some rows, end to end; NaN if the group has no fit.
    fn per_row(
        &self,
        checksums: &[u64],
        columns: &[Column],
        rows: usize,
        role: Role,
        wanted: &[Quantity],
    ) -> Result<Vec<f64>> {
        if checksums.get(self.group) != Some(&self.checksum()) {
            return Err(Error::DataChanged);
        }
        let mut values = vec![f64::NAN; wanted.len() * rows];
        if let Ok(fit) = &self.fit {
            fit.per_row(columns, role, wanted, values.chunks_mut(rows).collect())?;
        }
        Ok(values)
    }
}

fn rows_of<'a>(sorted: &[Column<'a>], places: &Range<usize>) -> Vec<Column<'a>> {
    sorted.iter().map(|column| column.slice(places)).collect()
}

fn write(outputs: &[Scattered], places: &Range<usize>, values: &[f64]) {
    for (output, values) in outputs.iter().zip(values.chunks(places.len().max(1))) {
        output.write(places.clone(), values.iter().copied());
    }
}
