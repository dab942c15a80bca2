//! The elimination of a model's predictors, which all its responses share.

use super::aliasing::AliasingRule;
use super::basis::Basis;
use super::eliminate::eliminate;
use super::gram::{Norms, gram, last_column};
use super::instruments::FirstStages;
use super::roots::Roots;
use super::units::Unshifter;
use super::{Decomposition, NARROW};
use crate::design::Model;
use crate::error::Result;
use crate::moments::{Moments, Precision};
use crate::numeric::double::Double;
use crate::numeric::parallel;
use crate::numeric::real::{Real, subtract_multiple};
use crate::numeric::simd::vectorized;

/// The predictors' rows of an eliminated matrix, and what follows from them.
pub(super) struct Predictors<T> {
    pub rows: Vec<T>,
    pub inverses: Vec<T>,
    pub roots: Roots,
    /// The relations of the aliased columns that anchor others.
    pub aliased_anchors: Vec<Vec<Double>>,
    pub guessed_aliasing: bool,
}

/// A response's row of the eliminated matrix, with the norms of the predictors and then its own.
pub(super) struct Response<T> {
    pub row: Vec<T>,
    pub norms: Vec<Norms>,
}

impl<T: Real> Predictors<T> {
    /// Eliminates in `T`, with the basis's own response. `None` if that cannot tell what is aliased.
    pub fn new(
        moments: &Moments,
        basis: &Basis,
        first_stages: Option<&FirstStages>,
    ) -> Result<Option<(Self, Response<T>)>> {
        let (width, size) = (basis.width(), basis.columns.len());
        let (mut rows, norms) =
            gram::<T>(moments, first_stages.map_or(basis, |first| &first.projected));
        let norms = first_stages.map_or(norms, |first| first.norms(moments, basis));
        let mut rule = AliasingRule::new(moments, &norms);
        let Some(inverses) = eliminate(&mut rows, size, |row| rule.apply(row))? else {
            return Ok(None);
        };
        let (row, guessed_aliasing) = (rows.split_off(width * size), rule.has_guessed);
        let mut unshifter = Unshifter::new(basis);
        let roots = Roots::new(&rows, &inverses, &mut unshifter, &norms, moments.total_weight());
        let aliased_anchors = unshifter.into_aliased_anchors();
        let predictors = Self { rows, inverses, roots, aliased_anchors, guessed_aliasing };
        Ok(Some((predictors, Response { row, norms })))
    }

    /// Takes the predictors out of the response of another basis, at the square of their number.
    fn response(&self, moments: &Moments, basis: &Basis, norms: &[Norms]) -> Response<T> {
        let (products, norms) = last_column::<T>(moments, basis, norms);
        let width = basis.width();
        let mut row = vec![T::default(); width + 1];
        row[width] = products[width];
        vectorized! {
            for (k, (own, &inverse)) in self.rows.chunks(width + 1).zip(&self.inverses).enumerate() {
                let left = own[..k].iter().zip(&products).fold(products[k], |sum, (&a, &b)| sum + a * b);
                subtract_multiple(&mut row[..k], left * inverse, own);
                row[k] = -(left * inverse);
                row[width] = row[width] - left * inverse * left;
            }
        }
        Response { row, norms }
    }
}

impl Decomposition {
    /// Solves several responses with one elimination. As in [`Self::if_sound`], fast moments give
    /// `None` where the variances or the aliasing need the precise pass.
    pub fn each(
        moments: &Moments,
        model: &Model,
        responses: &[usize],
    ) -> Result<Vec<Option<Self>>> {
        let is_precise = moments.precision == Precision::Precise;
        let is_narrow = Basis::new(moments, model, 0)?.width() <= NARROW;
        let mut solved = vec![None; responses.len()];
        if !(is_precise && is_narrow) {
            Self::fill::<f64>(moments, model, responses, &mut solved)?;
        }
        if is_precise || is_narrow {
            Self::fill::<Double>(moments, model, responses, &mut solved)?;
        }
        Ok(solved.into_iter().map(|own| own.filter(|own| is_precise || own.is_sound())).collect())
    }

    /// Fills in those of the gaps that elimination in `T` is precise enough for.
    fn fill<T: Real>(
        moments: &Moments,
        model: &Model,
        responses: &[usize],
        solved: &mut [Option<Self>],
    ) -> Result<()> {
        let gaps: Vec<_> = responses.iter().zip(solved).filter(|(_, own)| own.is_none()).collect();
        let Some(&(&first, _)) = gaps.first() else { return Ok(()) };
        let basis = Basis::new(moments, model, first)?;
        // With instruments, the first stages are solved anew for each response.
        let shared = match model.instruments {
            Some(_) => None,
            None => match Predictors::<T>::new(moments, &basis, None)? {
                None => return Ok(()),
                shared => shared,
            },
        };
        let cost = gaps.len() as f64 * (3e3 + 5.0 * basis.width().pow(2) as f64);
        let solve = |(): &mut (), (&response, out): (&usize, &mut Option<Self>)| {
            let basis = Basis::new(moments, model, response)?;
            let own = match &shared {
                Some((predictors, Response { norms, .. })) => {
                    let response = predictors.response(moments, &basis, norms);
                    Some(Self::of_response(moments, basis, predictors, &response, None))
                }
                None => Self::of_model::<T>(moments, model, basis)?,
            };
            *out = own.filter(Self::has_enough_arithmetic);
            Ok(())
        };
        parallel::map(gaps.into_iter(), cost, || (), solve).map(drop)
    }
}
