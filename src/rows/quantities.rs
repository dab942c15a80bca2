//! Fitted values, predictions, residuals and influence.

use ndarray::ArrayView2;

use super::influence::{Measures, measure, room};
use super::linear::{Combination, Projection, squared_norms};
use super::{Role, Sweep};
use crate::design::{Block, Column, Reader};
use crate::error::{Result, require};
use crate::fit::Fit;
use crate::numeric::simd::{Buffer, vectorized};

/// A number for each row. All are NaN in rows that are incomplete or outside the subset.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quantity {
    /// The fitted or predicted value, with the offset.
    Fitted,
    /// 1 where the row breaks an aliasing relation, so that its value cannot be estimated.
    Inestimable,
    /// 1 where a numeric input lies outside its fitted range.
    Extrapolated,
    /// The standard error of the fitted value, at unit error variance.
    Spread,
    /// The response less the fitted value.
    Residual,
    /// The weight.
    Weight,
    /// The diagonal of the hat matrix. This and those below are NaN at zero weight.
    Leverage,
    /// The residual over its standard error.
    StandardizedResidual,
    /// The same, with the error variance estimated without the row.
    StudentizedResidual,
    /// Cook's distance.
    CooksDistance,
    /// The change in the row's fitted value without it, in standard errors.
    Dffits,
}

impl Quantity {
    fn is_influence(self) -> bool {
        self as u8 >= Self::Leverage as u8
    }

    fn needs_observations(self) -> bool {
        self as u8 >= Self::Residual as u8
    }
}

/// What a pass computes for every block.
pub(super) struct Evaluator<'a> {
    fit: &'a Fit,
    fitted: Option<Combination>,
    residual: Option<Combination>,
    probe: Option<Combination>,
    whitening: Option<Projection>,
    wants_influence: bool,
}

/// One block's results, in the user's units.
pub(super) struct Scratch {
    fitted: Buffer,
    probe: Buffer,
    pub residual: Buffer,
    pub weight: Buffer,
    /// The squared spread.
    variance: Buffer,
    influence: Measures,
    errors: Buffer,
    projected: Buffer,
}

impl Scratch {
    pub fn new(rows: usize) -> Self {
        let buffer = || Buffer::zeros(rows.min(crate::design::BLOCK_ROWS) + 8);
        let [fitted, probe, residual, weight, variance, errors] = [(); 6].map(|()| buffer());
        Self {
            fitted,
            probe,
            residual,
            weight,
            variance,
            errors,
            influence: [(); 5].map(|()| buffer()),
            projected: Buffer::default(),
        }
    }

    /// Writes each row's squared score over a power of its room, and says if a row has no room.
    pub fn write_meat_weights(&self, per_sigma: f64, power: i32, out: &mut [f64]) -> bool {
        let rows = self.residual.iter().zip(&*self.weight).zip(&*self.variance);
        vectorized! {
            let mut is_undefined = false;
            for (out, ((residual, weight), variance)) in out.iter_mut().zip(rows) {
                let (score, room) = (weight * residual * per_sigma, room(weight * variance));
                let divisor = if power > 1 { room * room } else { room };
                *out = if room > 0.0 { score * score / divisor } else { 0.0 };
                is_undefined |= room == 0.0;
            }
            is_undefined
        }
    }

    /// One less the leverage of a row; zero where the leverage is one.
    #[inline(always)]
    pub fn room(&self, row: usize) -> f64 {
        room(self.weight[row] * self.variance[row])
    }
}

impl<'a> Evaluator<'a> {
    pub fn new(fit: &'a Fit, wanted: &[Quantity], mix: Option<ArrayView2<f64>>) -> Self {
        let influence = wanted.iter().any(|quantity| quantity.is_influence());
        let wants = |quantity| wanted.contains(&quantity);
        Self {
            fit,
            wants_influence: influence,
            fitted: wants(Quantity::Fitted).then(|| Combination::fitted(fit)),
            residual: (influence || wants(Quantity::Residual)).then(|| Combination::residual(fit)),
            probe: wants(Quantity::Inestimable)
                .then(|| Combination::new(fit, &fit.solution.probe, 1.0)),
            whitening: (influence || wants(Quantity::Spread))
                .then(|| Projection::whitening(fit, mix)),
        }
    }

    pub fn row_cost(&self) -> f64 {
        let layout = &self.fit.moments.layout;
        let whitening = self.whitening.as_ref().map_or(0.0, |whitening| whitening.row_cost(layout));
        0.5 * (layout.nodes.len() + 4 * layout.groups.len() + 2) as f64 + whitening
    }

    pub fn evaluate(&self, reader: &Reader, block: &Block, scratch: &mut Scratch) {
        let layout = &*self.fit.moments.layout;
        let combinations = [
            (&self.fitted, &mut scratch.fitted),
            (&self.residual, &mut scratch.residual),
            (&self.probe, &mut scratch.probe),
        ];
        for (combination, out) in combinations {
            if let Some(combination) = combination {
                combination.apply(layout, block, out, &mut scratch.errors);
            }
        }
        if let Some(offset) = layout.design.offset {
            scratch
                .fitted
                .iter_mut()
                .zip(reader.value(offset))
                .for_each(|(x, offset)| *x += offset);
        }
        match layout.design.weight {
            None => scratch.weight[..block.padded].copy_from_slice(reader.keep()),
            Some(weight) => vectorized! {
                let rows = reader.value(weight).iter().zip(reader.keep());
                for (out, (&weight, &keep)) in scratch.weight.iter_mut().zip(rows) {
                    *out = if keep > 0.0 { weight } else { 0.0 };
                }
            },
        }
        if let Some(whitening) = &self.whitening {
            let projected = whitening.apply(layout, block, &mut scratch.projected);
            squared_norms(projected, &mut scratch.variance[..block.padded]);
        }
        if self.wants_influence {
            let rows =
                [&scratch.residual, &scratch.weight, &scratch.variance].map(|x| &x[..block.padded]);
            measure(self.fit, rows, &mut scratch.influence);
        }
    }

    fn write(&self, quantity: Quantity, reader: &Reader, scratch: &Scratch, out: &mut [f64]) {
        let len = out.len();
        vectorized! {
            match quantity {
                Quantity::Fitted => out.copy_from_slice(&scratch.fitted[..len]),
                Quantity::Residual => out.copy_from_slice(&scratch.residual[..len]),
                Quantity::Weight => out.copy_from_slice(&scratch.weight[..len]),
                Quantity::Extrapolated => self.flag_extrapolated(reader, out),
                Quantity::Inestimable => {
                    out.iter_mut().zip(&*scratch.probe).for_each(|(out, x)| *out = (x.abs() > 1.0).into());
                }
                Quantity::Spread => {
                    out.iter_mut().zip(&*scratch.variance).for_each(|(out, x)| *out = x.sqrt());
                }
                measure => {
                    let measure = &scratch.influence[measure as usize - Quantity::Leverage as usize];
                    out.copy_from_slice(&measure[..len]);
                }
            }
            blank_dropped_rows(reader, out);
        }
    }

    #[inline(always)]
    fn flag_extrapolated(&self, reader: &Reader, out: &mut [f64]) {
        let (moments, layout) = (&self.fit.moments, &*self.fit.moments.layout);
        out.fill(0.0);
        for (node, range) in layout.input_nodes().zip(&moments.survey.inputs) {
            let is_code = layout.design.factors.iter().any(|factor| factor.node == node);
            if layout.plan_for_new_rows().needs(node) && !is_code {
                for (out, &x) in out.iter_mut().zip(reader.value(node)) {
                    *out = if (x < range.min) | (x > range.max) { 1.0 } else { *out };
                }
            }
        }
    }
}

#[inline(always)]
fn blank_dropped_rows(reader: &Reader, out: &mut [f64]) {
    if let Some(keep) = reader.mask() {
        out.iter_mut()
            .zip(keep)
            .for_each(|(out, &keep)| *out = if keep > 0.0 { *out } else { f64::NAN });
    }
}

impl Fit {
    /// Writes each wanted quantity into its own output, which has an entry for every row.
    ///
    /// For a robust [`Quantity::Spread`], `mix` is a matrix `M` with `M'M` the [`Meat`](super::Meat).
    pub fn per_row(
        &self,
        columns: &[Column],
        role: Role,
        wanted: &[Quantity],
        mix: Option<ArrayView2<f64>>,
        outputs: Vec<&mut [f64]>,
    ) -> Result<()> {
        let needs_observations = wanted.iter().any(|quantity| quantity.needs_observations());
        require(!(role == Role::New && needs_observations), "new rows have no residuals")?;
        require(wanted.len() == outputs.len(), "each quantity needs one output")?;
        self.check_mix(mix)?;
        let (sweep, evaluator) =
            (Sweep::new(self, columns, role)?, Evaluator::new(self, wanted, mix));
        let scratch = || Scratch::new(sweep.rows);
        sweep.write(outputs, evaluator.row_cost(), scratch, |scratch, reader, block, outputs| {
            evaluator.evaluate(reader, block, scratch);
            outputs
                .zip(wanted)
                .for_each(|(out, &quantity)| evaluator.write(quantity, reader, scratch, out));
        })
    }

    /// One quantity for every row.
    pub fn values(&self, columns: &[Column], role: Role, quantity: Quantity) -> Result<Vec<f64>> {
        let mut values = vec![0.0; self.count_rows(columns, role)?];
        self.per_row(columns, role, &[quantity], None, vec![&mut values])?;
        Ok(values)
    }

    /// Writes the columns of `X K' M'`, where `K` is [`Self::inverse_root`] and `M` is `mix` or
    /// the identity. This keeps the digits that multiplying out `X` would lose.
    pub fn whitened_rows(
        &self,
        columns: &[Column],
        role: Role,
        mix: Option<ArrayView2<f64>>,
        outputs: Vec<&mut [f64]>,
    ) -> Result<()> {
        self.check_mix(mix)?;
        self.project(columns, role, &Projection::whitening(self, mix), outputs)
    }

    /// Writes the columns of the model matrix `X`.
    pub fn model_matrix(
        &self,
        columns: &[Column],
        role: Role,
        outputs: Vec<&mut [f64]>,
    ) -> Result<()> {
        self.project(columns, role, &Projection::model_matrix(self), outputs)
    }

    fn check_mix(&self, mix: Option<ArrayView2<f64>>) -> Result<()> {
        let fits = mix.is_none_or(|mix| mix.ncols() == self.coefficients().len());
        require(fits, "the mixing matrix needs a column for each coefficient")
    }

    fn project(
        &self,
        columns: &[Column],
        role: Role,
        onto: &Projection,
        outputs: Vec<&mut [f64]>,
    ) -> Result<()> {
        let layout = &*self.moments.layout;
        require(outputs.len() == onto.width, "each column needs one output")?;
        let cost = 2.0 * onto.row_cost(layout) + 1.0;
        Sweep::new(self, columns, role)?.write(
            outputs,
            cost,
            Buffer::default,
            |scratch, reader, block, outputs| {
                for (out, column) in outputs.zip(onto.apply(layout, block, scratch).col_iter()) {
                    out.iter_mut().zip(column.iter()).for_each(|(out, &x)| *out = x);
                    blank_dropped_rows(reader, out);
                }
            },
        )
    }
}
