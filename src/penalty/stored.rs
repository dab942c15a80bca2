//! One column of a [`Matrix`](super::Matrix): every value, or only those that are not zero.

use crate::gram::recip_or_zero;
use crate::numeric::power_of_two_below;
use crate::numeric::real::subtract_multiple;
use crate::numeric::simd::vectorized;
use crate::numeric::vector::dot;

/// The relative error of a plain sum over the rows: about a thousand roundings.
pub(super) const SUM_ERROR: f64 = 1e-13;

/// The user's values are `shift + unit * values`, so that neither a large mean nor extreme
/// units cost digits.
#[derive(Clone, Debug, Default)]
pub(super) struct Stored {
    /// The rows of the values, in ascending order; `None` if every row has one.
    pub rows: Option<Vec<u32>>,
    pub values: Vec<f64>,
    pub shift: f64,
    pub unit: f64,
}

/// The rows' weights, and a few rows at even steps of their running total.
pub(super) struct Weighting {
    pub weights: Vec<f64>,
    sample: Vec<usize>,
}

impl Weighting {
    pub fn new(weights: Vec<f64>) -> Self {
        const SAMPLED: usize = 9;
        let (step, mut passed) = (weights.iter().sum::<f64>() / SAMPLED as f64, 0.0);
        let mut sample = Vec::with_capacity(SAMPLED);
        for (row, weight) in weights.iter().enumerate() {
            passed += weight;
            while sample.len() < SAMPLED && passed > (sample.len() as f64 + 0.5) * step {
                sample.push(row);
            }
        }
        Self { weights, sample }
    }
}

impl Stored {
    /// Rows of zero weight may hold any number, so they sway neither the shift nor the unit.
    pub fn dense(mut values: Vec<f64>, Weighting { weights, sample }: &Weighting) -> Self {
        // The median of a few, since one outlier would drag the mean far from all the rest.
        let mut few: Vec<f64> = sample.iter().map(|&row| values[row]).collect();
        few.sort_by(f64::total_cmp);
        let shift = few.get(few.len() / 2).copied().unwrap_or(0.0);
        values.iter_mut().zip(weights).for_each(|(x, &w)| *x = if_counted(*x - shift, w));
        Self::scaled(None, values, shift)
    }

    /// A column that is mostly filled takes no more room with its zeros, and can then be shifted.
    pub fn sparse(rows: Vec<u32>, mut values: Vec<f64>, weighting: &Weighting) -> Self {
        let weights = &weighting.weights;
        if 3 * values.len() <= 2 * weights.len() {
            let entries = values.iter_mut().zip(&rows);
            entries.for_each(|(x, &row)| *x = if_counted(*x, weights[row as usize]));
            return Self::scaled(Some(rows), values, 0.0);
        }
        let mut all = vec![0.0; weights.len()];
        rows.iter().zip(values).for_each(|(&row, value)| all[row as usize] = value);
        Self::dense(all, weighting)
    }

    fn scaled(rows: Option<Vec<u32>>, mut values: Vec<f64>, shift: f64) -> Self {
        let unit = power_of_two_below(values.iter().fold(0.0, |most, x| x.abs().max(most)));
        let inverse = recip_or_zero(unit);
        values.iter_mut().for_each(|x| *x *= inverse);
        Self { rows, values, shift, unit }
    }

    #[inline(always)]
    pub fn dot(&self, other: &[f64]) -> f64 {
        match &self.rows {
            None => dot(&self.values, other),
            Some(rows) => rows.iter().zip(&self.values).map(|(&i, x)| other[i as usize] * x).sum(),
        }
    }

    #[inline(always)]
    pub fn add_to(&self, multiple: f64, out: &mut [f64]) {
        match &self.rows {
            None => subtract_multiple(out, -multiple, &self.values),
            Some(rows) => {
                rows.iter().zip(&self.values).for_each(|(&i, x)| out[i as usize] += multiple * x);
            }
        }
    }

    /// The mean and standard deviation of the values, given each row's share of the weight.
    pub fn mean_and_spread(&self, shares: &[f64], scratch: &mut Vec<f64>) -> (f64, f64) {
        vectorized! {
            let mean = self.dot(shares);
            scratch.clear();
            scratch.extend(self.values.iter().map(|x| (x - mean) * (x - mean)));
            let variance = match &self.rows {
                None => dot(scratch, shares),
                Some(rows) => {
                    let excess = |(&i, squared): (&u32, &f64)| shares[i as usize] * (squared - mean * mean);
                    mean * mean + rows.iter().zip(&*scratch).map(excess).sum::<f64>()
                }
            };
            // A constant's variance is the rounding of its mean's square.
            (mean, if variance > SUM_ERROR * mean * mean { variance.sqrt() } else { 0.0 })
        }
    }
}

/// Zero in a row of zero weight. A value that is not finite stays so, to be refused.
fn if_counted(value: f64, weight: f64) -> f64 {
    value * f64::from(weight > 0.0)
}
