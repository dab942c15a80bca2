//! From moments to coefficients: elimination, aliasing and the count of correct digits.

pub(crate) mod aliasing;
mod basis;
mod blocks;
mod clipping;
pub(crate) mod digits;
mod eliminate;
mod eliminated;
mod gram;
mod instruments;
mod inverse_roots;
mod order;
mod predictors;
mod refits;
mod root;
mod roots;
mod rounding;
mod sandwich;
mod semidefinite;
mod triangle;
mod units;
mod whitening;

use std::sync::Arc;

use aliasing::{Certainty, Sizes, is_perfect};
pub(crate) use basis::Basis;
pub use blocks::Arrangement;
pub(crate) use blocks::Blocks;
pub use clipping::without_negatives;
pub use digits::PROMISED_DIGITS;
use digits::{ErrorModel, Errors, PROMISED_ERROR};
pub(crate) use gram::gram;
use instruments::FirstStages;
pub use inverse_roots::{decorrelation, inverse_roots};
use predictors::{Predictors, Response};
pub use refits::{Refits, refits};
pub use root::Rows;
pub use sandwich::{combination_errors, folded_product};
pub use semidefinite::{semidefinite_root, turn};
use triangle::Triangle;
pub use units::Relation;
use units::{AliasedAnchor, Unshifter};
pub use whitening::Columns;

use crate::design::Model;
use crate::error::Result;
use crate::moments::{Moments, Precision};
use crate::numeric::ROUNDOFF;
use crate::numeric::double::{Double, dot};
use crate::numeric::real::Real;

/// Up to this many coefficients, elimination in double-double costs too little to avoid.
const NARROW: usize = 48;

/// What decides whether to eliminate in double-double.
#[derive(Clone, Copy, PartialEq)]
enum Width {
    Narrow,
    /// With blocks. The pass is exact for indicators, so double-double helps even fast moments.
    Sparse,
    Wide,
}

impl Width {
    fn of(basis: &Basis) -> Self {
        match &basis.blocks {
            _ if basis.width() <= NARROW => Self::Narrow,
            Some(_) => Self::Sparse,
            None => Self::Wide,
        }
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
    /// What is left of each column's sum of squares after those that were eliminated before it;
    /// zero where aliased.
    pub pivots: Vec<f64>,
    /// What each column adds to the explained sum of squares. The last local column also has the
    /// part of all those before it but the intercept.
    pub sequential: Vec<f64>,
    /// Zero if the fit is perfect to within rounding.
    pub rss: f64,
    /// What `rss` lacks of the double-double sum.
    pub rss_lo: f64,
    pub rank: usize,
    pub df_resid: u64,
    /// Row `k` combines the working columns into the `k`-th orthonormal one; zero where aliased.
    /// The roots and the anchors' relations are in the order of elimination.
    pub root: Triangle,
    /// What `root` lacks of the double-double one. Empty if elimination was in `f64`.
    root_lo: Triangle,
    /// The root for the user's columns, each times its scale.
    pub user_root: Triangle,
    /// The combination of working columns, the response last, that gives the residuals.
    pub residual: Vec<Double>,
    pub relations: Vec<Relation>,
    /// The relations of the aliased columns that anchor others.
    aliased_anchors: Vec<AliasedAnchor<Double>>,
    /// A combination of working columns that stays within ±1 on the rows that keep every relation.
    /// Empty if nothing is aliased.
    pub relation_check: Vec<Double>,
    /// Whether elimination was in double-double.
    pub is_double: bool,
    pub errors: Errors,
    /// Whether residuals in `f64` would lose too much to cancellation.
    pub needs_precise_rows: bool,
    /// For two-stage least squares. The root and the sequential sums are then the projected columns'.
    pub first_stages: Option<Box<FirstStages>>,
    guessed_aliasing: bool,
    guessed_perfection: bool,
}

impl Decomposition {
    /// The most accurate solution that the moments allow.
    pub fn new(moments: &Moments, model: &Model, response: usize) -> Result<Self> {
        moments.require_weight()?;
        Self::of_basis(moments, model, Basis::in_blocks(moments, model, response)?)
    }

    /// The same for some of a model's columns, or for all of them without blocks.
    pub fn of_basis(moments: &Moments, model: &Model, basis: Basis) -> Result<Self> {
        let decomposition = Self::attempt(moments, model, basis, true)?;
        Ok(decomposition.expect("double-double elimination always rules"))
    }

    /// The solution of fast moments, unless its variances or its aliasing need the precise pass.
    pub fn if_sound(moments: &Moments, model: &Model, response: usize) -> Result<Option<Self>> {
        moments.require_weight()?;
        let basis = Basis::in_blocks(moments, model, response)?;
        Ok(Self::attempt(moments, model, basis, false)?.filter(Self::is_sound))
    }

    fn is_sound(&self) -> bool {
        !self.guessed_aliasing && self.errors.variances <= PROMISED_ERROR
    }

    /// Whether more precise elimination is needless or impossible. Half the promised error is left
    /// for the pass.
    fn has_enough_arithmetic(&self) -> bool {
        self.is_double || self.errors.elimination < PROMISED_ERROR / 2.0
    }

    /// The solution by elimination in double-double, whether or not the coefficients need it.
    pub fn precise(
        moments: &Moments,
        model: &Model,
        response: usize,
        blocks: Option<Arc<Blocks>>,
    ) -> Result<Self> {
        moments.require_weight()?;
        let mut basis = Basis::new(moments, model, response)?;
        basis.blocks = blocks;
        let solved = Self::of_model::<Double>(moments, model, basis)?;
        Ok(solved.expect("double-double elimination always rules"))
    }

    fn attempt(
        moments: &Moments,
        model: &Model,
        basis: Basis,
        insist: bool,
    ) -> Result<Option<Self>> {
        let width = Width::of(&basis);
        if width != Width::Narrow || moments.precision == Precision::Fast {
            let plain = Self::of_model::<f64>(moments, model, basis.clone())?;
            let plain = plain.filter(Self::has_enough_arithmetic);
            if plain.is_some() || !insist && width == Width::Wide {
                return Ok(plain);
            }
        }
        Self::of_model::<Double>(moments, model, basis)
    }

    fn of_model<T: Real>(moments: &Moments, model: &Model, basis: Basis) -> Result<Option<Self>> {
        match &model.instruments {
            None => Self::solve::<T>(moments, basis, None),
            Some(instruments) => Self::of_stage::<T>(moments, model, instruments, basis),
        }
    }

    /// The last term with a local column. The terms after it were eliminated in their turn.
    pub fn last_local_term(&self) -> Option<usize> {
        let last = self.root.order().last_local()?;
        self.basis.terms.iter().position(|columns| columns.contains(&last))
    }

    /// Whether the promised digits are there, and no ruling was a guess.
    pub fn is_accurate(&self) -> bool {
        self.errors.keep_the_promise() && !self.guessed_aliasing && !self.guessed_perfection
    }

    pub fn digits(&self) -> f64 {
        if self.guessed_aliasing || self.guessed_perfection { 0.0 } else { self.errors.digits() }
    }

    /// Eliminates in `T`. Gives `None` if that cannot tell whether a column is aliased.
    fn solve<T: Real>(
        moments: &Moments,
        basis: Basis,
        first_stages: Option<FirstStages>,
    ) -> Result<Option<Self>> {
        let eliminated = Predictors::<T>::new(moments, &basis, first_stages.as_ref())?;
        let Some((predictors, response)) = eliminated else { return Ok(None) };
        Self::of_response(moments, basis, &predictors, &response, first_stages).map(Some)
    }

    /// A response's coefficients and sums of squares, with their errors.
    fn of_response<T: Real>(
        moments: &Moments,
        basis: Basis,
        predictors: &Predictors<T>,
        Response { row: last, norms }: &Response<T>,
        mut first_stages: Option<FirstStages>,
    ) -> Result<Self> {
        let (width, Predictors { eliminated, roots, .. }) = (basis.width(), predictors);
        let (order, ordered) = (&eliminated.order, eliminated.order.apply(&basis));
        let projected = first_stages.as_ref().map(|first| order.apply(&first.projected));
        let rank = width - roots.relations.len();
        let df_resid = moments.df() - rank as u64;

        let residual = last[..width].iter().map(|x| x.widened()).chain([1.0.into()]).collect();
        let (residual, mut rss) = match T::IS_PRECISE {
            true => (residual, last[width].widened()),
            false => roots.refine(residual, moments, projected.as_ref().unwrap_or(&ordered)),
        };
        let unexplained = rss;
        if let Some(first) = &mut first_stages {
            // The residuals are those of the real columns, not of the projected ones.
            first.unexplained = rss.hi;
            rss = dot(&residual, &gram::times(moments, &ordered, &residual));
        }
        let sizes = Sizes::of_residual(&residual, rss.hi, norms, moments, &ordered);
        let needs_precise_rows = moments.precision == Precision::Precise
            // A pinned fit is close, so `f64` residuals may keep under 11 digits.
            || !moments.pinned.is_empty() && ROUNDOFF * sizes.stored > 0.5e-11 * rss.hi.sqrt();
        let perfect = is_perfect(rss.hi, df_resid, &sizes, moments);
        let rss = if perfect.is_some() { Double::ZERO } else { rss };
        // A perfect fit to a constant explains nothing but rounding.
        let least_effect = perfect.map_or(0.0, |_| 2.0 * ROUNDOFF * norms[width].stored);

        let mut sequential = order.restored(roots::sequential(eliminated, &residual, least_effect));
        if let Some(last) = order.last_local() {
            let total = gram::total_squares(moments, &basis, basis.terms[0].start > 0);
            let squares = (total - unexplained).hi - sequential[last + 1..].iter().sum::<f64>();
            sequential[..last].fill(0.0);
            sequential[last] = if squares.sqrt() > least_effect { squares } else { 0.0 };
        }

        let mut unshifter = Unshifter::new(&ordered, predictors.aliased_anchors.clone());
        let scaled = unshifter.coefficients(&residual[..width]);
        let model = ErrorModel {
            roots,
            rss: rss.hi,
            df_resid,
            row_error: if needs_precise_rows { Double::ERROR } else { ROUNDOFF },
            norms,
            pass_error: moments.error(),
            residual: &sizes,
            coefficients: &scaled,
        };
        let mut errors = model.estimate::<T>()?;
        if let Some(first) = &first_stages {
            first.add_errors(&mut errors, sizes.summed, rss.hi);
        }
        let mut stages = first_stages.iter().flat_map(|first| &first.stages);
        Ok(Self {
            errors,
            coefficients: order.restored(in_user_units(scaled, &ordered, &roots.pivots)),
            sequential,
            variances: order.restored(roots.variances.clone()),
            pivots: order.restored(roots.pivots.clone()),
            rss: rss.hi,
            rss_lo: rss.lo,
            rank,
            df_resid,
            root: roots.root.clone(),
            root_lo: roots.root_lo.clone(),
            user_root: roots.user_root.clone(),
            residual: order.restored(residual),
            relations: roots.relations.clone(),
            aliased_anchors: unshifter.aliased_anchors,
            relation_check: order.restored(roots.relation_check.clone()),
            is_double: T::IS_PRECISE,
            needs_precise_rows,
            guessed_aliasing: predictors.guessed_aliasing
                || stages.any(|stage| stage.guessed_aliasing),
            first_stages: first_stages.map(Box::new),
            guessed_perfection: perfect == Some(Certainty::Guessed),
            basis,
        })
    }
}

/// Undoes the scales, and marks the aliased coefficients.
fn in_user_units(mut coefficients: Vec<f64>, basis: &Basis, pivots: &[f64]) -> Vec<f64> {
    let response = &basis.columns[basis.width()];
    for ((x, column), &pivot) in coefficients.iter_mut().zip(&basis.columns).zip(pivots) {
        // Adding zero turns -0 into 0.
        *x = if pivot > 0.0 { *x * (column.scale / response.scale) + 0.0 } else { f64::NAN };
    }
    coefficients
}
