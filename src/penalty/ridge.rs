//! Ridge from cross-products: a Cholesky factor for each penalty, or one spectrum for all.

use faer::{Col, Mat, Side};

use super::cholesky::Cholesky;
use super::problem::{Objective, Standardized};
use crate::error::{Error, Result};
use crate::numeric::parallel::check_interrupt;

/// A spectrum costs about as much as this many factors.
const FEW_PENALTIES: usize = 12;
/// A smaller pivot may be that of a dependent column, which only the spectrum can leave out.
const LEAST_PIVOT: f64 = 1e-9;
/// Units within this ratio of each other cost the eigenvalues under three digits.
const SIMILAR_UNITS: f64 = 30.0;

pub(super) fn from_products(
    problem: &Standardized,
    objective: &Objective,
    penalties: &[f64],
) -> Result<Vec<Vec<f64>>> {
    let Objective { with_response, units, .. } = objective;
    let products = Mat::from_fn(units.len(), units.len(), |i, j| problem.row(j)[i]);
    let by_factor = |penalty: &f64| {
        let mut matrix = products.clone();
        for (j, unit) in units.iter().enumerate() {
            // One on the diagonal of a column of zeros changes no slope.
            matrix[(j, j)] = 1.0 + penalty * unit * unit;
        }
        let factor = Cholesky::new(&matrix).filter(|factor| factor.least_pivot() > LEAST_PIVOT)?;
        let mut slopes = with_response.clone();
        factor.solve(&mut slopes);
        Some(slopes)
    };
    if (penalties.len() <= FEW_PENALTIES || units.is_empty())
        && let Some(slopes) = penalties.iter().map(by_factor).collect()
    {
        return Ok(slopes);
    }
    let spectrum = Spectrum::new(problem, objective)?;
    let (directions, variances) = (&spectrum.directions, &spectrum.variances);
    let mut slopes = directions * spectrum.shrunk_effects(penalties);
    // Refinement gives back the digits that unequal units cost: first in each column that the
    // penalty rules, and then along the components.
    let gradient = |slopes: &Mat<f64>| {
        let explained = &products * slopes;
        Mat::from_fn(units.len(), penalties.len(), |j, at| {
            with_response[j]
                - explained[(j, at)]
                - penalties[at] * units[j].powi(2) * slopes[(j, at)]
        })
    };
    let first = gradient(&slopes);
    slopes += Mat::from_fn(units.len(), penalties.len(), |j, at| {
        let ridge = penalties[at] * units[j].powi(2);
        if ridge > units.len() as f64 { first[(j, at)] / (1.0 + ridge) } else { 0.0 }
    });
    let pulls = directions.transpose() * gradient(&slopes);
    slopes += directions
        * Mat::from_fn(variances.len(), penalties.len(), |k, at| {
            pulls[(k, at)] / (variances[k] + penalties[at])
        });
    Ok(slopes.col_iter().map(|column| column.iter().copied().collect()).collect())
}

/// The principal components of the columns, in the penalty's units. Those of no variance are
/// left out, so a penalty of zero gives the shortest solution.
pub(super) struct Spectrum {
    /// Each component, as a combination of the standardised columns.
    pub directions: Mat<f64>,
    pub variances: Vec<f64>,
    /// Each component's mean product with the standardised response.
    effects: Col<f64>,
}

impl Spectrum {
    pub fn new(problem: &Standardized, objective: &Objective) -> Result<Self> {
        let Objective { with_response, units, .. } = objective;
        let varying: Vec<usize> = (0..units.len()).filter(|&j| problem.row(j)[j] > 0.0).collect();
        let size = varying.len();
        if size == 0 {
            let directions = Mat::zeros(units.len(), 0);
            return Ok(Self { directions, variances: Vec::new(), effects: Col::zeros(0) });
        }
        let own_units = || varying.iter().map(|&j| units[j]);
        let are_similar = own_units().fold(0.0, f64::max)
            <= SIMILAR_UNITS * own_units().fold(f64::INFINITY, f64::min);
        // Very unequal units wait until a root is taken, where they cost half the digits.
        let scales: Vec<f64> =
            own_units().map(|u| if are_similar { 1.0 / u } else { 1.0 }).collect();
        let entry =
            |i: usize, j: usize| problem.row(varying[j])[varying[i]] * scales[i] * scales[j];
        let eigen = Mat::from_fn(size, size, entry).self_adjoint_eigen(Side::Lower);
        let eigen = eigen.map_err(|_| Error::Overflow)?;
        check_interrupt()?;
        let values = eigen.S().column_vector();
        let noise = 16.0 * f64::EPSILON * values[size - 1];
        let first = values.iter().take_while(|&&value| value <= noise).count();
        let mut variances: Vec<f64> = values.iter().skip(first).copied().collect();
        let mut vectors = eigen.U().subcols(first, size - first).to_owned();
        let mut effects =
            vectors.transpose() * Col::from_fn(size, |i| with_response[varying[i]] * scales[i]);
        if !are_similar {
            let entry =
                |i: usize, k: usize| vectors[(i, k)] * variances[k].sqrt() / units[varying[i]];
            let svd = Mat::from_fn(size, variances.len(), entry).thin_svd();
            let svd = svd.map_err(|_| Error::Overflow)?;
            let whitened = Col::from_fn(variances.len(), |k| effects[k] / variances[k].sqrt());
            effects = svd.S() * (svd.V().transpose() * whitened);
            variances = svd.S().column_vector().iter().map(|s| s * s).collect();
            vectors = svd.U().to_owned();
        }
        let mut directions = Mat::zeros(units.len(), variances.len());
        for (i, &j) in varying.iter().enumerate() {
            (0..variances.len()).for_each(|k| directions[(j, k)] = vectors[(i, k)] / units[j]);
        }
        Ok(Self { directions, variances, effects })
    }

    /// Each component's slope, with a column for each penalty.
    pub fn shrunk_effects(&self, penalties: &[f64]) -> Mat<f64> {
        let slope = |k: usize, at: usize| self.effects[k] / (self.variances[k] + penalties[at]);
        Mat::from_fn(self.variances.len(), penalties.len(), slope)
    }
}
