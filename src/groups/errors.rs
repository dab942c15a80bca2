//! Robust standard errors for each of many fits.
//!
//! A table of fits needs only each coefficient's own variance. That is a sum of squares of the
//! rows' *pulls* on the coefficient, their entries of `(X'WX)⁻¹ X'W` times their residuals, so no
//! covariance matrix is formed and nothing cancels.

use foldhash::HashMap;
use ndarray::Array2;

use crate::design::Column;
use crate::error::{Result, require};
use crate::fit::Fit;
use crate::numeric::double::Double;
use crate::numeric::matrix::{MatrixView, entries, zeros};
use crate::rows::{Quantity, Role};

/// A pull under this share of the classical error may be only rounding.
const STRAY: f64 = 1e-7;
/// Errors under this share of the classical ones are found again in double-double.
const QUIET: f64 = 1e-3;

/// A kind of robust standard error.
#[derive(Clone, Copy, Debug)]
pub enum Sandwich<'a> {
    /// HC0 to HC3, by its number.
    Heteroscedastic(u8),
    /// By a code for each row, in sorted order. The small-sample factor is `G / (G - 1)`, and
    /// with `counts_rows` also `(n - 1) / (n - K)`.
    #[allow(missing_docs)]
    Clustered { codes: &'a Column<'a>, counts_rows: bool },
    /// With this many lags, or else by Newey and West's rule of thumb.
    NeweyWest(Option<usize>),
}

/// Standard errors, and the degrees of freedom of their tests.
pub struct RobustErrors {
    /// NaN where they are undefined.
    pub errors: Vec<f64>,
    /// The residuals' own, or one less than the clusters.
    pub df: f64,
}

impl Fit {
    /// The errors of the fit of `columns`, whose rows start at place `first` of the sorted order.
    pub fn robust_errors(
        &self,
        columns: &[Column],
        first: usize,
        kind: Sandwich,
    ) -> Result<RobustErrors> {
        let rough = self.errors_at(self.is_ill_conditioned(), columns, first, kind)?;
        let mut pairs = rough.errors.iter().zip(self.standard_errors());
        if !self.is_ill_conditioned()
            && pairs.all(|(&own, classical)| own >= QUIET * classical || own.is_nan())
        {
            return Ok(rough);
        }
        self.refined(self.precise_moments(columns, Role::Fitted)?)?
            .errors_at(true, columns, first, kind)
    }

    fn errors_at(
        &self,
        is_precise: bool,
        columns: &[Column],
        first: usize,
        kind: Sandwich,
    ) -> Result<RobustErrors> {
        let (statistics, classical) = (self.statistics(), self.standard_errors());
        let (n, df) = (statistics.n as f64, statistics.df_resid as f64);
        let weights = self.values(columns, Role::Fitted, Quantity::Weight)?;
        let used: Vec<usize> = (0..weights.len()).filter(|&row| weights[row] > 0.0).collect();
        let mut scores = self.values(columns, Role::Fitted, Quantity::Residual)?;
        scores
            .iter_mut()
            .zip(&weights)
            .for_each(|(score, weight)| *score *= weight * self.per_sigma());

        let (mut factor, mut df_tests, mut clusters, mut undefined) =
            (1.0, df, Vec::new(), Vec::new());
        match kind {
            Sandwich::Heteroscedastic(0) | Sandwich::NeweyWest(_) => {}
            Sandwich::Heteroscedastic(1) => factor = n / df,
            Sandwich::Heteroscedastic(number) => {
                let shares = self.values(columns, Role::Fitted, Quantity::ResidualShare)?;
                undefined.extend(used.iter().filter(|&&row| shares[row] == 0.0));
                for (score, &share) in scores.iter_mut().zip(&shares) {
                    let divisor = if number == 2 { share.sqrt() } else { share };
                    *score = if share > 0.0 { *score / divisor } else { 0.0 };
                }
            }
            Sandwich::Clustered { codes, counts_rows } => {
                clusters = number_clusters(codes, first, weights.len(), &used)?;
                let count = clusters.iter().max().map_or(0, |last| last + 1) as f64;
                df_tests = if count > 1.0 { count - 1.0 } else { f64::NAN };
                factor = count / df_tests * if counts_rows { (n - 1.0) / df } else { 1.0 };
            }
        }

        let mut errors = Vec::with_capacity(classical.len());
        for (directions, classical) in
            self.directions(is_precise, columns)?.rows().into_iter().zip(classical)
        {
            let pulls = used.iter().map(|&row| directions[row] * scores[row]);
            let squares = match kind {
                Sandwich::Heteroscedastic(_) => pulls.map(|pull| pull * pull).sum(),
                Sandwich::Clustered { .. } => {
                    let mut totals = vec![Double::ZERO; clusters.len()];
                    pulls
                        .zip(&clusters)
                        .for_each(|(pull, &cluster)| totals[cluster] += pull.into());
                    totals.iter().map(|total| total.hi * total.hi).sum()
                }
                Sandwich::NeweyWest(lags) => {
                    let lags = lags.unwrap_or((4.0 * (n / 100.0).powf(2.0 / 9.0)) as usize);
                    bartlett(&pulls.collect::<Vec<_>>(), lags)
                }
            };
            let rests_on = |&row: &usize| directions[row].abs() * weights[row].sqrt() > STRAY;
            let share: f64 =
                if undefined.iter().any(rests_on) { f64::NAN } else { factor * squares };
            errors.push(classical * share.sqrt());
        }
        Ok(RobustErrors { errors, df: df_tests })
    }

    /// A row for each coefficient: its row of `(X'WX)⁻¹ X'`, over the root of its own variance.
    fn directions(&self, is_precise: bool, columns: &[Column]) -> Result<Array2<f64>> {
        let (width, rows) = (self.coefficients().len(), self.count_rows(columns, Role::Fitted)?);
        let mut directions = zeros(width, rows)?;
        let each = Array2::from_shape_fn((width, width), |(i, j)| Double::from(f64::from(i == j)));
        let mut whitened = self.combinations::<Double>(each.view())?.1.reversed_axes();
        for mut row in whitened.rows_mut() {
            let norm = row.fold(0.0, |norm: f64, x| norm.hypot(x.hi));
            row.mapv_inplace(|x| x * Double::from(if norm > 0.0 { 1.0 / norm } else { 0.0 }));
        }
        let rounded = whitened.mapv(|x| x.hi);
        let onto = if is_precise {
            MatrixView::Precise(whitened.view())
        } else {
            MatrixView::Plain(rounded.view())
        };
        let outputs = entries(&mut directions).chunks_mut(rows).collect();
        self.whitened_rows(columns, Role::Fitted, Some(onto), outputs)?;
        Ok(directions)
    }
}

/// The cluster of each row that is used, numbered from zero as they are met.
fn number_clusters(
    codes: &Column,
    first: usize,
    rows: usize,
    used: &[usize],
) -> Result<Vec<usize>> {
    require(first + rows <= codes.len(), "each row needs a cluster")?;
    let (mut own, mut numbers) = (vec![0.0; rows], HashMap::default());
    codes.read(&(first..first + rows), &mut own);
    let number = |&row: &usize| {
        let next = numbers.len();
        *numbers.entry(own[row].to_bits()).or_insert(next)
    };
    Ok(used.iter().map(number).collect())
}

/// The sum of lagged products under Bartlett's weights, which is that of the squared moving totals.
fn bartlett(pulls: &[f64], lags: usize) -> f64 {
    if lags >= pulls.len() {
        return f64::NAN;
    }
    let (mut total, mut squares) = (Double::ZERO, 0.0);
    for end in 0..pulls.len() + lags {
        total += pulls.get(end).copied().unwrap_or(0.0).into();
        squares += total.hi * total.hi;
        total -= end.checked_sub(lags).map_or(0.0, |start| pulls[start]).into();
    }
    squares / (lags + 1) as f64
}

#[cfg(test)]
mod tests {
    #[test]
    fn bartletts_weights_fall_in_a_line() {
        // 1 + 4 + 9, then twice (2 + 6) * 2/3, then twice 3 * 1/3.
        assert!((super::bartlett(&[1.0, 2.0, 3.0], 2) - (14.0 + 32.0 / 3.0 + 2.0)).abs() < 1e-14);
    }
}
