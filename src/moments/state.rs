//! Moments as plain numbers, to save or to send.

use std::sync::Arc;

use super::{Moments, Precision, Weights};
use crate::design::{Layout, Origin, Survey};
use crate::error::{Result, require};
use crate::numeric::double::Double;
use crate::numeric::power_of_two_below;

/// All of some [`Moments`] but their layout.
#[derive(Clone, Debug, PartialEq)]
pub struct MomentsState {
    /// The precision of the pass.
    pub precision: Precision,
    /// Each value was summed as `(x - shift) * scale`.
    pub shifts: Vec<f64>,
    /// Powers of two.
    pub scales: Vec<f64>,
    /// Each value's sum of squares as it was summed.
    pub magnitudes: Vec<f64>,
    /// The values' lower triangle by rows, then the tables of the groups.
    pub sums: Vec<Double>,
    /// The residual, as multiples of the full columns, along which fast sums were corrected.
    /// Usually empty.
    pub pinned: Vec<f64>,
    /// For each factor, which levels are in a complete row.
    pub seen: Vec<Vec<bool>>,
    /// The weights.
    pub weights: Weights,
    /// Counts and ranges.
    pub survey: Survey,
}

impl Moments {
    /// A copy of the numbers.
    pub fn state(&self) -> MomentsState {
        MomentsState {
            precision: self.precision,
            shifts: self.origins.iter().map(|origin| origin.shift).collect(),
            scales: self.origins.iter().map(|origin| origin.scale).collect(),
            magnitudes: self.magnitudes.clone(),
            sums: self.sums.clone(),
            pinned: self.pinned.clone(),
            seen: self.seen.clone(),
            weights: self.weights,
            survey: self.survey.clone(),
        }
    }

    /// Moments from their numbers, which are checked against the layout.
    pub fn from_state(layout: &Arc<Layout>, state: MomentsState) -> Result<Self> {
        let MomentsState {
            precision,
            shifts,
            scales,
            magnitudes,
            mut sums,
            mut pinned,
            seen,
            weights,
            survey,
        } = state;
        layout.take_unhosted(&mut sums, &mut pinned)?;
        let levels = layout.design.factors.iter().map(|factor| factor.levels);
        require(
            [shifts.len(), scales.len(), magnitudes.len()] == [layout.values(); 3]
                && sums.len() == layout.sums
                && (pinned.is_empty()
                    || pinned.len() == layout.columns && layout.design.responses.len() == 1)
                && seen.iter().map(Vec::len).eq(levels)
                && survey.inputs.len() == layout.input_nodes().count(),
            "the moments are not those of this design",
        )?;
        let numbers =
            sums.iter().flat_map(|sum| [&sum.hi, &sum.lo]).chain(&shifts).chain(&magnitudes);
        require(
            numbers.chain(&pinned).chain([&weights.sum_of_logs]).all(|number| number.is_finite())
                && scales.iter().all(|&scale| scale > 0.0 && power_of_two_below(scale) == scale)
                && weights.zeros <= survey.complete,
            "the moments hold impossible numbers",
        )?;
        let origins = shifts.into_iter().zip(scales).map(|(shift, scale)| Origin { shift, scale });
        let (layout, origins) = (layout.clone(), origins.collect());
        let moments = Self {
            layout,
            precision,
            origins,
            magnitudes,
            sums,
            pinned,
            seen,
            weights,
            survey,
            by_level: None,
        };
        // Centring can leave a constant's sum of squares below zero by the pass's error, which is
        // far less than this.
        let slack = |value: usize| 1e-12 * moments.magnitudes[value];
        let values = 0..moments.layout.values();
        require(
            values.into_iter().all(|value| moments.squares(value) >= -slack(value))
                && (moments.total_weight() > 0.0) == (moments.n() > 0),
            "the moments hold a negative sum of squares",
        )?;
        Ok(moments)
    }
}
