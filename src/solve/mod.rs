//! From moments to coefficients: elimination, aliasing and the count of correct digits.

mod aliasing;
mod basis;
mod digits;
mod eliminate;
mod gram;
mod units;

use faer::Mat;

use aliasing::{AliasingRule, Sizes, add_to_check};
pub(crate) use basis::Basis;
pub use digits::PROMISED_DIGITS;
use digits::{Errors, Estimator};
use eliminate::eliminate;
use gram::Norms;
pub(crate) use gram::gram;
pub use units::Relation;
use units::Unshifter;

use crate::design::Model;
use crate::error::Result;
use crate::moments::{Moments, Precision};
use crate::numeric::double::Double;
use crate::numeric::real::Real;
use crate::numeric::simd::vectorized;
use crate::numeric::{ROUNDOFF, triangle};

/// Up to this many coefficients, elimination in double-double costs too little to avoid.
const NARROW: usize = 48;

/// A lower triangle, packed by rows.
#[derive(Clone, Debug, Default)]
pub(crate) struct Triangle {
    size: usize,
    entries: Vec<f64>,
}

impl Triangle {
    fn zeros(size: usize) -> Self {
        Self { size, entries: vec![0.0; triangle(size)] }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    #[inline(always)]
    pub fn rows(&self) -> impl Iterator<Item = &[f64]> {
        (0..self.size).map(|row| &self.entries[triangle(row)..][..=row])
    }

    #[inline(always)]
    fn row_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.entries[triangle(row)..][..=row]
    }

    pub fn to_mat(&self) -> Mat<f64> {
        let entry = |i, j| if j <= i { self.entries[triangle(i) + j] } else { 0.0 };
        Mat::from_fn(self.size, self.size, entry)
    }
}

/// One model's cross-products after elimination, with the coefficients that follow.
/// Sums of squares are in the response's working scale.
#[derive(Clone, Debug)]
pub(crate) struct Decomposition {
    pub basis: Basis,
    /// In the user's units; NaN where aliased.
    pub coefficients: Vec<f64>,
    /// Variances at unit error variance, of the user's columns times their scales.
    pub variances: Vec<f64>,
    /// What is left of each column's sum of squares after the earlier ones; zero where aliased.
    pub pivots: Vec<f64>,
    /// What each column adds to the explained sum of squares.
    pub sequential: Vec<f64>,
    /// Zero if the fit is perfect to within rounding.
    pub rss: f64,
    pub rank: usize,
    pub df_resid: u64,
    /// Row `k` combines the working columns into the `k`-th orthonormal one; zero where aliased.
    pub root: Triangle,
    /// The same for the user's columns, each times its scale.
    pub user_root: Triangle,
    /// The combination of working columns, the response last, that gives the residuals.
    pub residual: Vec<Double>,
    pub relations: Vec<Relation>,
    /// See [`add_to_check`]. Empty if nothing is aliased.
    pub relation_check: Vec<Double>,
    /// Whether elimination was in double-double.
    pub is_double: bool,
    errors: Errors,
    /// Whether residuals in `f64` would lose too much to cancellation.
    pub needs_precise_rows: bool,
    guessed_aliasing: bool,
    guessed_perfection: bool,
}

impl Decomposition {
    /// The most accurate solution that the moments allow.
    pub fn new(moments: &Moments, model: &Model, response: usize) -> Result<Self> {
        let decomposition = Self::attempt(moments, model, response, true)?;
        Ok(decomposition.expect("double-double elimination always rules"))
    }

    /// The solution of fast moments, unless its variances or its aliasing need the precise pass.
    pub fn if_sound(moments: &Moments, model: &Model, response: usize) -> Result<Option<Self>> {
        let is_sound = |decomposition: &Self| {
            !decomposition.guessed_aliasing && decomposition.errors.variances <= 1e-10
        };
        Ok(Self::attempt(moments, model, response, false)?.filter(is_sound))
    }

    fn attempt(
        moments: &Moments,
        model: &Model,
        response: usize,
        insist: bool,
    ) -> Result<Option<Self>> {
        moments.require_weight()?;
        let basis = Basis::new(moments, model, response)?;
        let is_narrow = basis.width() <= NARROW;
        if !is_narrow || moments.precision == Precision::Fast {
            let plain = Self::solve::<f64>(moments, basis.clone())?;
            let plain = plain.filter(|decomposition| decomposition.errors.elimination < 0.5e-10);
            if plain.is_some() || !(insist || is_narrow) {
                return Ok(plain);
            }
        }
        Self::solve::<Double>(moments, basis)
    }

    /// Whether the promised digits are there, and no ruling was a guess.
    pub fn is_accurate(&self) -> bool {
        self.errors.keep_the_promise() && !self.guessed_aliasing && !self.guessed_perfection
    }

    pub fn digits(&self) -> f64 {
        if self.guessed_aliasing || self.guessed_perfection { 0.0 } else { self.errors.digits() }
    }

    fn solve<T: Real>(moments: &Moments, basis: Basis) -> Result<Option<Self>> {
        let (width, size) = (basis.width(), basis.columns.len());
        let (mut matrix, norms) = gram::<T>(moments, &basis);
        let mut rule = AliasingRule::new(moments, &norms);
        let Some(inverses) = eliminate(&mut matrix, size, |row| rule.apply(row))? else {
            return Ok(None);
        };
        let rank = inverses.iter().filter(|inverse| inverse.approx() != 0.0).count();
        let (rows, last) = matrix.split_at(width * size);
        let mut decomposition = Self {
            coefficients: Vec::new(),
            variances: vec![0.0; width],
            pivots: vec![0.0; width],
            sequential: vec![0.0; width],
            rss: last[width].approx(),
            rank,
            df_resid: moments.n() - rank as u64,
            root: Triangle::zeros(width),
            user_root: Triangle::zeros(width),
            residual: last[..width].iter().map(|x| x.widened()).chain([1.0.into()]).collect(),
            relations: Vec::new(),
            relation_check: vec![Double::ZERO; if rank < width { width } else { 0 }],
            is_double: T::ERROR == Double::ERROR,
            errors: Errors::default(),
            needs_precise_rows: moments.precision == Precision::Precise,
            guessed_aliasing: rule.has_guessed,
            guessed_perfection: false,
            basis: Basis::default(),
        };
        let mut unshifter = Unshifter::new(&basis);
        decomposition.take_roots(rows, &inverses, &mut unshifter, &norms, moments.total_weight());
        if !decomposition.is_double {
            decomposition.refine(moments, &basis);
        }
        decomposition.take_sequential(rows, &inverses);
        let mut sizes = Sizes::new(&decomposition.residual[..width], &norms, ROUNDOFF);
        if !moments.pinned.is_empty() {
            let residual = basis.expand(&decomposition.residual, moments.layout.columns);
            sizes.summed = moments.distance_from_pin(&residual) + decomposition.rss.max(0.0);
            decomposition.needs_precise_rows = sizes.rounding.powi(2) > 1e-22 * decomposition.rss;
        }
        decomposition.settle_perfect_fit(moments, &sizes, &norms);

        let combination = unshifter.coefficients(&decomposition.residual[..width]);
        let estimator = Estimator {
            norms: &norms,
            pass_error: moments.error(),
            residual: &sizes,
            coefficients: &combination,
            variances: &decomposition.variances,
        };
        decomposition.errors = estimator.estimate::<T>(&decomposition);
        decomposition.coefficients = combination;
        for ((x, column), &pivot) in
            decomposition.coefficients.iter_mut().zip(&basis.columns).zip(&decomposition.pivots)
        {
            // Adding zero turns -0 into 0.
            *x = if pivot > 0.0 {
                *x * (column.scale / basis.columns[width].scale) + 0.0
            } else {
                f64::NAN
            };
        }
        decomposition.basis = basis;
        Ok(Some(decomposition))
    }

    fn take_roots<T: Real>(
        &mut self,
        rows: &[T],
        inverses: &[T],
        unshifter: &mut Unshifter<T>,
        norms: &[Norms],
        total_weight: f64,
    ) {
        vectorized! {
            for (k, (row, inverse)) in rows.chunks(norms.len()).zip(inverses).enumerate() {
                let multipliers = &row[..k];
                if inverse.approx() == 0.0 {
                    self.relations.push(unshifter.relation(multipliers, norms));
                    add_to_check(&mut self.relation_check, multipliers, norms, total_weight);
                    continue;
                }
                self.pivots[k] = row[k].approx();
                let normalizer = inverse.approx().sqrt();
                let root = self.root.row_mut(k);
                root.iter_mut().zip(multipliers).for_each(|(entry, x)| *entry = x.approx() * normalizer);
                root[k] = normalizer;
                let entries = self.user_root.row_mut(k).iter_mut().zip(&mut self.variances);
                for ((entry, variance), x) in entries.zip(unshifter.unshift(multipliers)) {
                    *entry = x.approx() * normalizer;
                    *variance += *entry * *entry;
                }
            }
        }
    }

    /// One step of refinement against the double-double sums, which takes the errors of `f64`
    /// elimination out of the coefficients and the residual sum of squares.
    fn refine(&mut self, moments: &Moments, basis: &Basis) {
        let gradient = gram::times(moments, basis, &self.residual);
        let mut rss = Double::ZERO;
        let mut correction = vec![0.0; basis.width()];
        vectorized! {
            for (&x, &slope) in self.residual.iter().zip(&gradient) {
                rss += x * slope;
            }
            for row in self.root.rows() {
                let effect: f64 = row.iter().zip(&gradient).map(|(x, slope)| x * slope.hi).sum();
                correction.iter_mut().zip(row).for_each(|(sum, x)| *sum += effect * x);
                rss -= (effect * effect).into();
            }
        }
        self.residual.iter_mut().zip(correction).for_each(|(x, step)| *x -= step.into());
        self.rss = rss.hi;
    }

    fn take_sequential<T: Real>(&mut self, rows: &[T], inverses: &[T]) {
        let width = self.sequential.len();
        vectorized! {
            for (k, (row, inverse)) in rows.chunks(width + 1).zip(inverses).enumerate() {
                let mut effect = T::default();
                for (&entry, &x) in row[k..width].iter().zip(&self.residual[k..]) {
                    effect = effect + entry * T::rounded(x);
                }
                self.sequential[k] = effect.approx() * (effect.approx() * inverse.approx());
            }
        }
    }

    /// Reports a residual at the level of rounding as zero, and likewise what the predictors
    /// explain of a constant.
    fn settle_perfect_fit(&mut self, moments: &Moments, sizes: &Sizes, norms: &[Norms]) {
        let unavoidable = sizes.rounding.powi(2).max(Double::ERROR * sizes.working);
        let by_pass = moments.error() * sizes.summed;
        if self.df_resid > 0 && self.rss > unavoidable + by_pass {
            return;
        }
        self.guessed_perfection =
            self.df_resid > 0 && moments.precision == Precision::Fast && by_pass > unavoidable;
        self.rss = 0.0;
        let response = norms[norms.len() - 1];
        for squares in &mut self.sequential {
            if squares.sqrt() <= 2.0 * ROUNDOFF * response.stored {
                *squares = 0.0;
            }
        }
    }
}
