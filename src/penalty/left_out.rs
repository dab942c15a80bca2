//! Ridge's leave-one-out errors at many penalties, from one more pass over the rows.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};

use super::Shrinkage;
use super::problem::{Objective, Standardized};
use super::ridge::Spectrum;
use crate::design::{BLOCK_ROWS, Column, blocks};
use crate::error::{Error, Result, require};
use crate::gram::{Gram, recip_or_zero};
use crate::numeric::parallel;
use crate::numeric::simd::vectorized;
use crate::numeric::vector::dot;

/// A matrix as the product of two, if that is quicker to apply. Neighbouring penalties shrink
/// the components almost alike, so a few combinations of them give all to within rounding.
struct LowRank(Option<Mat<f64>>, Mat<f64>);

impl LowRank {
    fn new(matrix: Mat<f64>) -> Result<Self> {
        let (rows, columns) = matrix.shape();
        if rows.min(columns) < 8 {
            return Ok(Self(None, matrix));
        }
        // With rows of one size, the small ones keep their digits.
        let sizes: Vec<f64> = matrix.row_iter().map(|row| row.norm_max()).collect();
        let even = Mat::from_fn(rows, columns, |i, j| matrix[(i, j)] * recip_or_zero(sizes[i]));
        let svd = even.thin_svd().map_err(|_| Error::Overflow)?;
        let values = svd.S().column_vector();
        // Smaller singular values are the decomposition's own rounding.
        let rank = values.iter().take_while(|&&value| value > 1e-14 * values[0]).count();
        if rank * (rows + columns) >= rows * columns {
            return Ok(Self(None, matrix));
        }
        let left = Mat::from_fn(rows, rank, |i, k| sizes[i] * svd.U()[(i, k)] * values[k]);
        Ok(Self(Some(left), svd.V().subcols(0, rank).transpose().to_owned()))
    }

    fn apply(&self, rows: &Mat<f64>, out: &mut Mat<f64>) {
        let inner = self.0.as_ref().map(|left| rows * left);
        matmul(out, Accum::Replace, inner.as_ref().unwrap_or(rows), &self.1, 1.0, Par::Seq);
    }
}

impl Gram {
    /// At each ridge penalty, the weighted mean squared error of predicting each row from the
    /// others. The scales and the penalty's weight against the sum of squares stay as they are.
    ///
    /// `columns` are the predictors and the response that were summed, with no missing value.
    pub fn ridge_left_out(
        &self,
        columns: &[Column],
        weights: Option<&Column>,
        standardize: bool,
        penalties: &[f64],
    ) -> Result<Vec<f64>> {
        let (scales, width, count) = (&self.scales, self.scales.width(), penalties.len());
        let shrinkage = Shrinkage { l1_ratio: 0.0, standardize };
        shrinkage.check(penalties)?;
        require(columns.len() == width + 1, "each input needs one column")?;
        let length = columns[width].len();
        require(
            columns.iter().chain(weights).all(|x| x.len() == length),
            "the columns differ in length",
        )?;
        let problem = Standardized::new(self);
        let spectrum = Spectrum::new(&problem, &Objective::new(&problem, shrinkage))?;
        let rank = spectrum.variances.len();
        let slopes = LowRank::new(spectrum.shrunk_effects(penalties))?;
        let inverse = |k: usize, at: usize| (spectrum.variances[k] + penalties[at]).recip();
        let inverses = LowRank::new(Mat::from_fn(rank, count, inverse))?;

        let scratch = || [width + 1, rank, count, count].map(|width| Mat::zeros(BLOCK_ROWS, width));
        let row_cost = 1.0 + (width * (width + 2 * count)) as f64 / 20.0;
        let sum_chunk = |[x, components, fitted, spreads]: &mut [Mat<f64>; 4], chunk| {
            let (mut sums, mut shares) = (vec![0.0; count], [1.0; BLOCK_ROWS]);
            for rows in blocks(chunk) {
                match weights {
                    Some(weights) => weights.read(&rows, &mut shares),
                    None => shares.fill(1.0),
                }
                shares[rows.len()..].fill(0.0);
                shares.iter_mut().for_each(|share| *share /= scales.weight);
                vectorized! {
                    for (j, column) in columns.iter().enumerate() {
                        let (centre, inverse) = (scales.centre(j), recip_or_zero(scales.norm(j)));
                        let values = &mut x.col_as_slice_mut(j)[..rows.len()];
                        column.read(&rows, values);
                        for (x, &share) in values.iter_mut().zip(&shares) {
                            *x = if share > 0.0 { (*x - centre.hi - centre.lo) * inverse } else { 0.0 };
                        }
                    }
                }
                let predictors = x.subcols(0, width);
                matmul(
                    &mut *components,
                    Accum::Replace,
                    predictors,
                    &spectrum.directions,
                    1.0,
                    Par::Seq,
                );
                slopes.apply(components, fitted);
                vectorized! {
                    for k in 0..rank {
                        components.col_as_slice_mut(k).iter_mut().for_each(|z| *z *= *z);
                    }
                }
                inverses.apply(components, spreads);
                let (y, of_mean) = (x.col_as_slice(width), f64::from(scales.intercept));
                vectorized! {
                    for (at, sum) in sums.iter_mut().enumerate() {
                        let errors = fitted.col_as_slice_mut(at);
                        let rows = y.iter().zip(spreads.col_as_slice(at)).zip(&shares);
                        for (error, ((y, spread), share)) in errors.iter_mut().zip(rows) {
                            *error = ((y - *error) / (1.0 - share * (of_mean + spread))).powi(2);
                        }
                        *sum += dot(errors, &shares);
                    }
                }
            }
            Ok(sums)
        };
        let sums = parallel::reduce(
            parallel::split(
                length,
                (10.0 * parallel::WORK_PER_THREAD / row_cost) as usize,
                BLOCK_ROWS,
            ),
            (row_cost * length as f64, size_of::<f64>() * count),
            scratch,
            sum_chunk,
            |sums, other| sums.iter_mut().zip(other).for_each(|(sum, other)| *sum += other),
        )?;
        Ok(sums.iter().map(|sum| sum * scales.norm(width).powi(2)).collect())
    }
}
