//! Predictions with their standard errors and limits.

use std::sync::Mutex;

use super::evaluator::Evaluator;
use super::{Quantity, Role, Sweep, blank_dropped_rows};
use crate::design::{Column, Reader};
use crate::error::{Result, require};
use crate::fit::Fit;
use crate::numeric::matrix::MatrixView;
use crate::numeric::simd::vectorized;

/// How wide intervals are.
#[derive(Clone, Copy, Debug)]
pub struct IntervalWidth<'a> {
    /// How many standard errors an interval reaches to either side.
    pub multiplier: f64,
    /// A new observation's own variance over `σ²`: one number, or one for each row. Zero gives
    /// confidence intervals.
    pub noise: &'a [f64],
    /// For a robust covariance, a matrix `M` with `M'M` the covariance in whitened coordinates.
    pub meat_root: Option<MatrixView<'a>>,
}

impl Fit {
    /// Writes four outputs: the predictions, their standard errors, and the lower and upper limits.
    /// Returns, in no order, the rows where a numeric input lies outside its fitted range.
    pub fn intervals(
        &self,
        columns: &[Column],
        role: Role,
        width: IntervalWidth,
        outputs: Vec<&mut [f64]>,
    ) -> Result<Vec<usize>> {
        let evaluator =
            Evaluator::new(self, &[Quantity::Fitted, Quantity::Spread], width.meat_root)?;
        let sweep = Sweep::new(self, columns, role)?.with(&evaluator);
        require(outputs.len() == 4, "intervals need four outputs")?;
        require([1, sweep.rows].contains(&width.noise.len()), "each row needs a variance")?;
        let (sigma, ranges, outside) = (self.sigma(), self.fitted_ranges(), Mutex::new(Vec::new()));
        let scratch = || evaluator.scratch(sweep.rows);
        sweep.write(outputs, evaluator.row_cost(), scratch, |scratch, reader, block, outputs| {
            evaluator.evaluate(reader, block, scratch)?;
            let [fit, se, lower, upper] = [(); 4].map(|()| outputs.next().expect("there are four"));
            vectorized! {
                // Until the limits are written, the upper one holds the noise.
                match width.noise {
                    &[noise] => upper.fill(noise),
                    noise => upper.copy_from_slice(&noise[reader.rows.clone()]),
                }
                let results = fit.iter_mut().zip(&mut *se).zip(lower.iter_mut().zip(&mut *upper));
                for (((fit, se), (lower, upper)), (&value, &variance)) in results.zip(scratch.fitted.iter().zip(&*scratch.variance)) {
                    let half = width.multiplier * sigma * (variance + *upper).sqrt();
                    (*fit, *se, *lower, *upper) = (value, sigma * variance.sqrt(), value - half, value + half);
                }
                [fit, se, lower, upper].into_iter().for_each(|out| blank_dropped_rows(reader, out));
            }
            let rows = extrapolated(reader, &ranges);
            if !rows.is_empty() {
                outside.lock().expect("no holder panics").extend(rows);
            }
            Ok(())
        })?;
        Ok(outside.into_inner().expect("no holder panics"))
    }

    /// The node and the range of each numeric input that a prediction reads.
    fn fitted_ranges(&self) -> Vec<(usize, f64, f64)> {
        let layout = &*self.moments.layout;
        let factors = layout.design.factors.iter().map(|factor| factor.node);
        let codes = factors.chain(layout.design.effects.iter().map(|effect| effect.node));
        let is_code = |node: usize| codes.clone().any(|code| code == node);
        let inputs = layout.input_nodes().zip(&self.moments.survey.inputs);
        inputs
            .filter(|&(node, _)| layout.plan_for_new_rows().needs(node) && !is_code(node))
            .map(|(node, range)| (node, range.min, range.max))
            .collect()
    }
}

fn extrapolated(reader: &Reader, ranges: &[(usize, f64, f64)]) -> Vec<usize> {
    let mut is_outside = Vec::new();
    for &(node, min, max) in ranges {
        let (least, greatest) = reader.range(node);
        if least < min || greatest > max {
            is_outside.resize(reader.rows.len(), false);
            for ((is_outside, &x), &keep) in
                is_outside.iter_mut().zip(reader.value(node)).zip(reader.keep())
            {
                *is_outside |= ((x < min) | (x > max)) & (keep > 0.0);
            }
        }
    }
    reader
        .rows
        .clone()
        .zip(is_outside)
        .filter_map(|(row, is_outside)| is_outside.then_some(row))
        .collect()
}
