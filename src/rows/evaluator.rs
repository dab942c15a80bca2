//! The per-row numbers of one block.

use ndarray::ArrayView2;

use super::influence::{Measures, measure, residual_share};
use super::linear::Combination;
use super::projection::Projection;
use super::{Quantity, blank_dropped_rows};
use crate::design::{Ahead, BLOCK_ROWS, Block, Reader};
use crate::error::Result;
use crate::fit::Fit;
use crate::numeric::buffer::Buffer;
use crate::numeric::simd::{MAX_LANES, vectorized};

/// What a pass computes for every block.
pub(super) struct Evaluator<'a> {
    fit: &'a Fit,
    fitted: Option<Combination>,
    residual: Option<Combination>,
    relation_check: Option<Combination>,
    whitening: Option<Projection>,
    wants_influence: bool,
}

/// One block's results, in the user's units.
pub(super) struct Scratch {
    pub fitted: Buffer,
    relation_check: Buffer,
    pub residual: Buffer,
    pub weight: Buffer,
    /// The squared spread.
    pub variance: Buffer,
    influence: Measures,
    errors: Buffer,
    projected: Buffer,
    ahead: Ahead,
}

impl Scratch {
    /// Writes each row's squared score over a power of one less its leverage, and says if a
    /// leverage is one.
    pub fn write_meat_weights(&self, per_sigma: f64, power: i32, out: &mut [f64]) -> bool {
        let rows = self.residual.iter().zip(&*self.weight).zip(&*self.variance);
        vectorized! {
            let mut is_undefined = false;
            for (out, ((residual, weight), variance)) in out.iter_mut().zip(rows) {
                let (score, share) = (weight * residual * per_sigma, residual_share(weight * variance));
                let divisor = if power > 1 { share * share } else { share };
                *out = if share > 0.0 { score * score / divisor } else { 0.0 };
                is_undefined |= share == 0.0;
            }
            is_undefined
        }
    }

    /// One less the leverage of a row; zero where the leverage is one.
    #[inline(always)]
    pub fn residual_share(&self, row: usize) -> f64 {
        residual_share(self.weight[row] * self.variance[row])
    }
}

impl<'a> Evaluator<'a> {
    pub fn new(
        fit: &'a Fit,
        wanted: &[Quantity],
        meat_root: Option<ArrayView2<f64>>,
    ) -> Result<Self> {
        let influence = wanted.iter().any(|quantity| quantity.is_influence());
        let wants = |quantity| wanted.contains(&quantity);
        Ok(Self {
            fit,
            wants_influence: influence,
            fitted: wants(Quantity::Fitted).then(|| Combination::fitted(fit)),
            residual: (influence || wants(Quantity::Residual)).then(|| Combination::residual(fit)),
            relation_check: wants(Quantity::Inestimable)
                .then(|| Combination::new(fit, &fit.decomposition.relation_check, 1.0)),
            whitening: (influence || wants(Quantity::Spread))
                .then(|| Projection::whitening(fit, meat_root))
                .transpose()?,
        })
    }

    /// Buffers for the results of a block of at most `rows` rows.
    pub fn scratch(&self, rows: usize) -> Scratch {
        // Kernels write a few whole vectors at a time.
        let len = rows.min(BLOCK_ROWS).next_multiple_of(4 * MAX_LANES);
        let [fitted, relation_check, residual, weight, variance, errors] =
            [len; 6].map(Buffer::zeros);
        Scratch {
            fitted,
            relation_check,
            residual,
            weight,
            variance,
            errors,
            influence: [if self.wants_influence { len } else { 0 }; 5].map(Buffer::zeros),
            projected: Buffer::default(),
            ahead: Ahead::default(),
        }
    }

    /// Whether there is enough arithmetic to fetch the next block behind.
    pub fn has_kernel(&self) -> bool {
        self.whitening.is_some()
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
            (&self.relation_check, &mut scratch.relation_check),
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
            reader.look_ahead(&mut scratch.ahead);
            whitening.squared_norms(
                layout,
                block,
                &scratch.ahead,
                &mut scratch.projected,
                &mut scratch.variance,
            );
        }
        if self.wants_influence {
            let rows =
                [&scratch.residual, &scratch.weight, &scratch.variance].map(|x| &x[..block.padded]);
            measure(self.fit, rows, &mut scratch.influence);
        }
    }

    pub fn write(&self, quantity: Quantity, reader: &Reader, scratch: &Scratch, out: &mut [f64]) {
        let len = out.len();
        vectorized! {
            match quantity {
                Quantity::Fitted => out.copy_from_slice(&scratch.fitted[..len]),
                Quantity::Residual => out.copy_from_slice(&scratch.residual[..len]),
                Quantity::Weight => out.copy_from_slice(&scratch.weight[..len]),
                Quantity::Inestimable => {
                    out.iter_mut().zip(&*scratch.relation_check).for_each(|(out, x)| *out = (x.abs() > 1.0).into());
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
}
