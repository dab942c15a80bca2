//! One linear function of a block's rows, at a cost that ignores the number of levels.

use crate::design::{Block, Layout};
use crate::fit::Fit;
use crate::numeric::double::Double;
use crate::numeric::simd::{Pack, kernel, vectorized, vectors, vectors_mut};

/// One combination of the full columns.
pub(super) struct Combination(pub Vec<Double>);

impl Combination {
    pub fn new(fit: &Fit, multipliers: &[Double], scale: f64) -> Self {
        let mut full = fit.decomposition.basis.expand(multipliers, fit.moments.layout.columns);
        full.iter_mut().for_each(|x| *x = x.scaled(scale));
        Self(full)
    }

    /// The residuals, in the user's units.
    pub fn residual(fit: &Fit) -> Self {
        Self::new(fit, &fit.decomposition.residual, 1.0 / fit.response_scale())
    }

    /// The fitted values less the offset, in the user's units.
    pub fn fitted(fit: &Fit) -> Self {
        let (basis, scale) = (&fit.decomposition.basis, fit.response_scale());
        let mut fitted = Self::new(fit, &fit.decomposition.residual[..basis.width()], -1.0 / scale);
        let response = &basis.columns[basis.width()];
        if response.anchor.is_some() {
            fitted.0[0] += (response.lift / scale).into();
        }
        fitted
    }

    /// Writes its value for each row of the block, padding included. On a precise block the
    /// sum is in double-double, since large parts may cancel.
    pub fn apply(&self, layout: &Layout, block: &Block, out: &mut [f64], out_lo: &mut [f64]) {
        let (out, out_lo) = (&mut out[..block.padded], &mut out_lo[..block.padded]);
        add_values(&self.0[..layout.values()], block, out, out_lo);
        vectorized! {
            for (index, group) in layout.groups.iter().enumerate() {
                for (position, &value) in group.values.iter().enumerate() {
                    let table = &self.0[group.first_column + position..];
                    let multipliers = block.cells(index).iter().map(|&cell| table[cell as usize * group.values.len()]);
                    let rows = out.iter_mut().zip(block.hi(value)).zip(multipliers);
                    if !block.is_precise() {
                        rows.for_each(|((out, x), multiplier)| *out += multiplier.hi * x);
                        continue;
                    }
                    for (((out, &hi), multiplier), (out_lo, &lo)) in rows.zip(out_lo.iter_mut().zip(block.lo(value))) {
                        let sum = Double { hi: *out, lo: *out_lo } + multiplier * Double { hi, lo };
                        (*out, *out_lo) = (sum.hi, sum.lo);
                    }
                }
            }
        }
    }
}

kernel! {
    fn add_values<'a>(
        simd: S,
        multipliers: &'a [Double],
        block: &'a Block,
        out: &'a mut [f64],
        out_lo: &'a mut [f64],
    ) {
        out.fill(0.0);
        out_lo.fill(0.0);
        // The ones come last, since they carry the mean.
        for (value, x) in multipliers.iter().enumerate().rev().filter(|(_, x)| x.hi != 0.0) {
            let multiplier = Double { hi: Pack::splat(simd, x.hi), lo: Pack::splat(simd, x.lo) };
            let rows = vectors_mut::<S>(out).iter_mut().zip(vectors::<S>(block.hi(value)));
            if !block.is_precise() {
                for (out, &hi) in rows {
                    *out = multiplier.hi.mul_add(Pack(simd, hi), Pack(simd, *out)).1;
                }
                continue;
            }
            let errors = vectors_mut::<S>(out_lo).iter_mut().zip(vectors::<S>(block.lo(value)));
            for ((out, &hi), (out_lo, &lo)) in rows.zip(errors) {
                let (hi, lo) = (Pack(simd, hi), Pack(simd, lo));
                let product = Double::product(multiplier.hi, hi);
                let sum = Double::sum(Pack(simd, *out), product.hi);
                let small = multiplier.hi.mul_add(lo, multiplier.lo.mul_add(hi, product.lo));
                (*out, *out_lo) = (sum.hi.1, (Pack(simd, *out_lo) + (sum.lo + small)).1);
            }
        }
        if block.is_precise() {
            for (hi, lo) in vectors_mut::<S>(out).iter_mut().zip(vectors_mut::<S>(out_lo)) {
                let sum = Double::sum(Pack(simd, *hi), Pack(simd, *lo));
                (*hi, *lo) = (sum.hi.1, sum.lo.1);
            }
        }
    }
}
