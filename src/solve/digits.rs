//! How many digits of a solution are right.
//!
//! An error `E` in the cross-products `G` moves a coefficient `l'b` by `g'E r`, its variance by
//! `g'E g` and the residual sum of squares by `r'E r`, where `g = G⁻¹ l` and `r` makes the
//! residual. Each entry of `E` is about a constant times the norms of its two columns.

use faer::Mat;

use super::aliasing::Sizes;
use super::gram::Norms;
use super::{Decomposition, Triangle};
use crate::numeric::double::Double;
use crate::numeric::real::Real;

/// Correct digits that the default settings promise.
pub const PROMISED_DIGITS: f64 = 10.0;
/// The error that a coefficient may have against its own size, however large its standard error.
const OWN_ERROR: f64 = 1e-7;

/// Relative errors, each the worst over the coefficients.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Errors {
    /// Of sums of squares, standard errors, and coefficients against the larger of their size and
    /// their standard error.
    pub overall: f64,
    /// Of coefficients against their own size.
    pub own: f64,
    /// Of the variances alone, which do not depend on the response.
    pub variances: f64,
    /// The part that more precise elimination would remove.
    pub elimination: f64,
}

impl Errors {
    pub fn keep_the_promise(&self) -> bool {
        self.digits() >= PROMISED_DIGITS && self.own <= OWN_ERROR
    }

    pub fn digits(&self) -> f64 {
        if self.overall.is_nan() { 0.0 } else { (-self.overall.log10()).clamp(0.0, 15.0) }
    }
}

/// How much the errors of the pass and of elimination grow in one coefficient's variance.
#[derive(Clone, Copy)]
struct Growth {
    summed: f64,
    working: f64,
}

/// What the estimate needs besides the solution. All is in the working scale.
pub(super) struct Estimator<'a> {
    pub norms: &'a [Norms],
    pub pass_error: f64,
    pub residual: &'a Sizes,
    /// The coefficients, and their variances at unit error variance.
    pub coefficients: &'a [f64],
    pub variances: &'a [f64],
}

impl Estimator<'_> {
    pub fn estimate<T: Real>(&self, decomposition: &Decomposition) -> Errors {
        // A trace bounds the growth for every coefficient at once, and usually suffices.
        let mut bound = Growth { summed: 0.0, working: 0.0 };
        for row in decomposition.root.rows() {
            for (x, norms) in row.iter().zip(self.norms) {
                bound.summed += (x * norms.summed).powi(2);
                bound.working += (x * norms.working).powi(2);
            }
        }
        let rough = self.errors::<T>(decomposition, bound, |_| bound);
        if rough.keep_the_promise() {
            return rough;
        }
        let directions = transposed_product(&decomposition.root, &decomposition.user_root);
        self.errors::<T>(decomposition, bound, |column| {
            let size = |norm: fn(&Norms) -> f64| {
                let parts = directions.col(column).iter().zip(self.norms);
                parts.map(|(x, norms)| (x * norm(norms)).powi(2)).sum::<f64>()
                    / self.variances[column]
            };
            Growth { summed: size(|norms| norms.summed), working: size(|norms| norms.working) }
        })
    }

    fn errors<T: Real>(
        &self,
        decomposition: &Decomposition,
        bound: Growth,
        growth: impl Fn(usize) -> Growth,
    ) -> Errors {
        let (residual, rss) = (self.residual, decomposition.rss);
        // What is left of elimination's error in the coefficients after they are refined.
        let refined = Double::ERROR + T::ERROR * T::ERROR * bound.working;
        let summed = residual.summed.max(rss);
        let mut errors = Errors::default();
        if rss > 0.0 {
            errors.elimination = refined * residual.working / rss;
            errors.overall = self.pass_error * summed / rss + errors.elimination;
        }
        // Without residuals, the response's own rounding stands in for the standard error.
        let noise = if rss > 0.0 {
            (rss / decomposition.df_resid as f64).sqrt()
        } else {
            residual.working.sqrt() * 1e-6
        };
        for (column, &variance) in self.variances.iter().enumerate().filter(|&(_, &v)| v > 0.0) {
            let growth = growth(column);
            let grown = growth.summed.max(1.0);
            let of_variance = T::ERROR * growth.working;
            let by_pass = self.pass_error * (grown * summed).sqrt();
            let by_elimination = refined * (growth.working * residual.working).sqrt();
            let size = self.coefficients[column].abs() / variance.sqrt();
            let against = size.max(noise).max(f64::MIN_POSITIVE);
            errors.elimination = errors.elimination.max(of_variance).max(by_elimination / against);
            errors.variances = errors.variances.max(of_variance + self.pass_error * grown);
            errors.overall =
                errors.overall.max(errors.variances).max((by_pass + by_elimination) / against);
            errors.own = errors.own.max((by_pass + by_elimination) / size);
        }
        errors
    }
}

fn transposed_product(left: &Triangle, right: &Triangle) -> Mat<f64> {
    use faer::linalg::matmul::triangular::{BlockStructure, matmul};
    let mut product = Mat::zeros(left.size(), left.size());
    matmul(
        &mut product,
        BlockStructure::Rectangular,
        faer::Accum::Replace,
        left.to_mat().transpose(),
        BlockStructure::TriangularUpper,
        right.to_mat(),
        BlockStructure::TriangularLower,
        1.0,
        faer::Par::Seq,
    );
    product
}
