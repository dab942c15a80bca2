//! How many digits of a solution are right.
//!
//! An error `E` in the cross-products `G` moves a coefficient `l'b` by `g'E r`, its variance by
//! `g'E g` and the residual sum of squares by `r'E r`, where `g = G⁻¹ l` and `r` makes the
//! residual. Each entry of `E` is about a constant times the norms of its two columns.

use ndarray::{Array1, Array2, ArrayView1, s};

use super::aliasing::Sizes;
use super::gram::Norms;
use super::roots::Roots;
use crate::error::{Error, Result};
use crate::numeric::ROUNDOFF;
use crate::numeric::double::Double;
use crate::numeric::matrix::product;
use crate::numeric::real::Real;

/// Correct digits that the default settings promise.
pub const PROMISED_DIGITS: f64 = 10.0;
/// The relative error that leaves those digits.
pub(crate) const PROMISED_ERROR: f64 = 1e-10;
/// The error that a coefficient may have against its own size, however large its standard error.
pub(crate) const OWN_ERROR: f64 = 1e-7;
/// With fewer columns than this, finding the growth of each takes no time.
const FEW_COLUMNS: usize = 128;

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
    /// Of the residual sum of squares.
    pub rss: f64,
    /// Of a residual, against `σ`.
    pub residuals: f64,
    /// A bound on the condition number of the working columns' cross-products.
    pub condition: f64,
}

impl Errors {
    /// Of a row or a combination that is whitened in `f64`.
    pub fn of_whitening(&self) -> f64 {
        ROUNDOFF * self.condition.sqrt()
    }

    pub fn keep_the_promise(&self) -> bool {
        self.digits() >= PROMISED_DIGITS && self.own <= OWN_ERROR
    }

    pub fn digits(&self) -> f64 {
        if self.overall.is_nan() { 0.0 } else { (-self.overall.log10()).clamp(0.0, 15.0) }
    }
}

/// How much the errors of the pass and of elimination grow in one coefficient's variance.
#[derive(Clone, Copy)]
pub(super) struct Growth {
    summed: f64,
    working: f64,
}

/// What the errors are estimated from. All is in the working scale.
pub(super) struct ErrorModel<'a> {
    pub roots: &'a Roots,
    pub rss: f64,
    pub df_resid: u64,
    /// The relative rounding of the parts of a row's residual.
    pub row_error: f64,
    pub norms: &'a [Norms],
    pub pass_error: f64,
    pub residual: &'a Sizes,
    pub coefficients: &'a [f64],
}

impl ErrorModel<'_> {
    pub fn estimate<T: Real>(&self) -> Result<Errors> {
        // A trace bounds the growth for every coefficient at once, and usually suffices.
        let bound = *self.roots.growth_bound.get_or_init(|| self.bound());
        let rough = self.errors::<T>(bound, |_| bound);
        if rough.keep_the_promise() {
            return Ok(rough);
        }
        let width = self.roots.variances.len();
        let is_doubtful = |&column: &usize| {
            let own = self.of_coefficient::<T>(column, bound, bound);
            own.overall > PROMISED_ERROR / 2.0 || own.own > OWN_ERROR
        };
        let doubtful: Vec<usize> = (0..width).filter(is_doubtful).collect();
        // All the growths take as long as the elimination, but then serve any other response.
        if width < FEW_COLUMNS || 8 * doubtful.len() > width {
            let all = self.roots.growths.get_or_init(|| self.growths(&Vec::from_iter(0..width)));
            let all = all.as_ref().map_err(Error::clone)?;
            return Ok(self.errors::<T>(bound, |column| all[column]));
        }
        let some = self.growths(&doubtful)?;
        let growth = |column| doubtful.binary_search(&column).map_or(bound, |at| some[at]);
        Ok(self.errors::<T>(bound, growth))
    }

    fn bound(&self) -> Growth {
        let mut bound = Growth { summed: 0.0, working: 0.0 };
        for (start, row) in self.roots.root.rows() {
            for (x, norms) in row.iter().zip(&self.norms[start..]) {
                bound.summed += (x * norms.summed).powi(2);
                bound.working += (x * norms.working).powi(2);
            }
        }
        bound
    }

    fn growths(&self, columns: &[usize]) -> Result<Vec<Growth>> {
        let root = self.roots.root.shared_rows(0..self.roots.variances.len());
        let user_root = self.roots.user_root.shared_rows(columns.iter().copied());
        let local = root.ncols() - root.nrows();
        // What the shared rows give to each coefficient's `g`, along the shared columns.
        let directions = product(user_root.t(), root.slice(s![.., local..]))?;
        let sizes = |norm: fn(&Norms) -> f64| -> Result<Vec<f64>> {
            let norms: Array1<f64> = self.norms.iter().map(norm).collect();
            let size = |g: ArrayView1<f64>| {
                g.iter().zip(norms.slice(s![local..])).map(|(x, norm)| (x * norm).powi(2)).sum()
            };
            let mut sizes: Vec<f64> = directions.outer_iter().map(size).collect();
            if local > 0 {
                self.add_local_sizes([&root, &user_root], columns, &norms, &mut sizes)?;
            }
            Ok(sizes)
        };
        let both = sizes(|norms| norms.summed)?.into_iter().zip(sizes(|norms| norms.working)?);
        let growth = |((summed, working), &column): ((f64, f64), &usize)| {
            let variance = self.roots.variances[column];
            Growth { summed: summed / variance, working: working / variance }
        };
        Ok(both.zip(columns).map(growth).collect())
    }

    /// Adds a bound on the squared size of each coefficient's `g` along the local columns.
    fn add_local_sizes(
        &self,
        [root, user_root]: [&Array2<f64>; 2],
        columns: &[usize],
        norms: &Array1<f64>,
        sizes: &mut [f64],
    ) -> Result<()> {
        let (roots, locals) = (self.roots, self.roots.root.order().locals());
        let scaled = &root.slice(s![.., ..locals.len()]) * &norms.slice(s![..locals.len()]);
        let images = product(user_root.t(), product(scaled.view(), scaled.t())?.view())?;
        let mut g = Vec::new();
        for (at, (&column, size)) in columns.iter().zip(sizes).enumerate() {
            let places = locals.get(column).map_or(0..0, |own| own.places.clone());
            g.clear();
            g.resize(places.len(), 0.0);
            for row in column..places.end {
                let share = roots.user_root.row(row).1[column - places.start];
                g.iter_mut().zip(roots.root.row(row).1).for_each(|(sum, x)| *sum += share * x);
            }
            let within: f64 =
                g.iter().zip(norms.slice(s![places])).map(|(x, norm)| (x * norm).powi(2)).sum();
            let across = images.row(at).dot(&user_root.column(at));
            *size += (within.sqrt() + across.abs().sqrt()).powi(2);
        }
        Ok(())
    }

    fn errors<T: Real>(&self, bound: Growth, growth: impl Fn(usize) -> Growth) -> Errors {
        let (residual, rss) = (self.residual, self.rss);
        let summed = residual.summed.max(rss);
        let mut errors = Errors { condition: bound.working, ..Errors::default() };
        if rss > 0.0 {
            errors.elimination = refined::<T>(bound) * residual.working / rss;
            errors.rss = self.pass_error * summed / rss + errors.elimination;
            errors.overall = errors.rss;
            errors.residuals = self.pass_error * (bound.summed.max(1.0) * summed / rss).sqrt()
                + self.row_error * (residual.working / rss).sqrt();
        }
        for column in 0..self.roots.variances.len() {
            let own = self.of_coefficient::<T>(column, bound, growth(column));
            errors.elimination = errors.elimination.max(own.elimination);
            errors.variances = errors.variances.max(own.variances);
            errors.overall = errors.overall.max(own.overall);
            errors.own = errors.own.max(own.own);
        }
        errors
    }

    /// The errors of one coefficient and its variance; zero if it is aliased.
    #[inline(always)]
    fn of_coefficient<T: Real>(&self, column: usize, bound: Growth, growth: Growth) -> Errors {
        let (residual, rss, variance) = (self.residual, self.rss, self.roots.variances[column]);
        if variance == 0.0 {
            return Errors::default();
        }
        // A perfect fit has no standard error. A millionth of the residual's parts stands in for it,
        // so that the promised digits reach down to their rounding.
        let noise = match rss > 0.0 {
            true => (rss / self.df_resid as f64).sqrt(),
            false => residual.working.sqrt() * 1e-6,
        };
        let (grown, of_variance) = (growth.summed.max(1.0), T::ERROR * growth.working);
        let by_pass = self.pass_error * (grown * residual.summed.max(rss)).sqrt();
        let by_elimination = refined::<T>(bound) * (growth.working * residual.working).sqrt();
        let size = self.coefficients[column].abs() / variance.sqrt();
        let against = size.max(noise).max(f64::MIN_POSITIVE);
        let variances = of_variance + self.pass_error * grown;
        Errors {
            elimination: of_variance.max(by_elimination / against),
            variances,
            overall: variances.max((by_pass + by_elimination) / against),
            own: (by_pass + by_elimination) / size,
            ..Errors::default()
        }
    }
}

/// What is left of elimination's error in the coefficients after they are refined.
fn refined<T: Real>(bound: Growth) -> f64 {
    Double::ERROR + T::ERROR * T::ERROR * bound.working
}

#[cfg(test)]
mod tests {
    use crate::testing::{known_fit, moments_of};
    use crate::{Fit, Precision};

    #[test]
    fn the_count_never_claims_more_digits_than_are_right() {
        for (tilt, noise) in [(1.0, 1e6), (1.0, 1e3), (1e2, 1e6), (1e4, 1e6), (1e6, 1e4)] {
            for precision in [Precision::Fast, Precision::Precise] {
                let [x, z, y] = known_fit(tilt, noise);
                let fit = Fit::from_moments(moments_of(&[&x, &z, &y], precision)).unwrap();
                for ((b, se), exact) in
                    fit.coefficients().iter().zip(fit.standard_errors()).zip([1.0, 2.0, 3.0])
                {
                    let error = (b - exact).abs() / se.max(exact);
                    assert!(error <= 10f64.powf(-fit.digits()), "{tilt} {noise} {precision:?}");
                }
                assert!(precision == Precision::Fast || fit.is_accurate());
            }
        }
    }

    #[test]
    fn fast_sums_fall_short_only_on_hard_problems() {
        let digits = |tilt| {
            let [x, z, y] = known_fit(tilt, 1e6);
            Fit::from_moments(moments_of(&[&x, &z, &y], Precision::Fast)).unwrap().digits()
        };
        assert!(digits(1.0) > 12.0 && digits(1e4) < 10.0);
    }
}
