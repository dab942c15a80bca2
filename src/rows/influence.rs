//! The influence measures, from each row's residual, weight and spread.

use crate::fit::Fit;
use crate::numeric::buffer::Buffer;
use crate::numeric::simd::{Pack, kernel, vectors, vectors_mut};

/// A leverage within this of one is one: the row decides its own fitted value.
const FULL_LEVERAGE_GAP: f64 = 1e-10;

/// Leverage, standardised and studentised residuals, Cook's distance and DFFITS.
pub(super) type Measures = [Buffer; 5];

/// One less a leverage; zero where the leverage is one.
#[inline(always)]
pub(super) fn residual_share(leverage: f64) -> f64 {
    if 1.0 - leverage > FULL_LEVERAGE_GAP { 1.0 - leverage } else { 0.0 }
}

kernel! {
    /// `rows` holds the residuals, the weights and the squared spreads.
    pub(super) fn measure<'a>(simd: S, fit: &'a Fit, rows: [&'a [f64]; 3], out: &'a mut Measures) {
        let splat = |value: f64| Pack::splat(simd, value);
        let (zero, one, undefined) = (splat(0.0), splat(1.0), splat(f64::NAN));
        let (df, rank) = (fit.decomposition.df_resid as f64, fit.decomposition.rank as f64);
        let per_sigma = splat(if fit.decomposition.rss > 0.0 { 1.0 / fit.sigma() } else { f64::NAN });
        let df_without = splat(if df > 1.0 { df - 1.0 } else { f64::NAN });
        let [residuals, weights, variances] = rows.map(vectors::<S>);
        let mut out = out.each_mut().map(|out| vectors_mut::<S>(out));
        for (at, ((&residual, &weight), &variance)) in residuals.iter().zip(weights).zip(variances).enumerate() {
            let (residual, weight) = (Pack(simd, residual), Pack(simd, weight));
            let leverage = weight * Pack(simd, variance);
            let is_below_one = one - leverage - splat(FULL_LEVERAGE_GAP);
            let per_share = (one / (one - leverage)).where_positive(is_below_one, undefined);
            let z = residual * per_sigma * (weight * per_share).sqrt();
            let rest = splat(df) - z * z;
            let student = z * (df_without / rest.where_positive(rest, zero)).sqrt();
            let odds = leverage * per_share;
            let cooks = z * z * odds * splat(1.0 / rank);
            let measures = [leverage.where_positive(is_below_one, one), z, student, cooks, student * odds.sqrt()];
            for (out, value) in out.iter_mut().zip(measures) {
                out[at] = value.where_positive(weight, undefined).1;
            }
        }
    }
}
