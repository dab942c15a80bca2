//! The middle of the sandwich covariances.
//!
//! With `K` the fit's inverse root and `σ` its residual standard error, each covariance is
//! `σ² K' B K`. The classical one has `B = I`. Those of different rows add.

use std::sync::Mutex;

use ndarray::Array2;

use super::evaluator::Evaluator;
use super::projection::Projection;
use super::{Quantity, Role, Sweep};
use crate::design::{BLOCK_ROWS, Column, Layout};
use crate::error::{Error, Result, require};
use crate::fit::Fit;
use crate::moments::Moments;
use crate::numeric::double::Double;
use crate::numeric::parallel;
use crate::numeric::real::Real;
use crate::solve::gram;

/// The most cluster totals to hold: 4 GB of them.
const MAX_TOTALS: usize = 500_000_000;

/// The `B` of a heteroscedasticity-consistent covariance.
#[derive(Clone, Debug)]
pub struct Meat {
    /// A square matrix with a row for each coefficient.
    pub matrix: Array2<f64>,
    /// Rows of leverage one, whose term is 0/0 and is left out.
    pub undefined_rows: Vec<usize>,
}

impl Fit {
    /// `1 / σ`, or zero for a perfect fit, whose residuals are only rounding.
    fn per_sigma(&self) -> f64 {
        if self.decomposition.rss > 0.0 { 1.0 / self.sigma() } else { 0.0 }
    }

    /// Sums each squared residual over `(1 - leverage)^power`: 0 for HC0, 1 for HC2, 2 for HC3.
    pub fn meat(&self, columns: &[Column], role: Role, power: i32) -> Result<Meat> {
        require(role != Role::New, "new rows have no residuals")?;
        let needed = [Quantity::Residual, Quantity::Spread];
        let needed = &needed[..if power == 0 { 1 } else { 2 }];
        let (evaluator, per_sigma) = (Evaluator::new(self, needed, None)?, self.per_sigma());
        let sweep = Sweep::new(self, columns, role)?.with(&evaluator);
        let (mut weights, undefined) = (vec![0.0; sweep.rows], Mutex::new(Vec::new()));
        let scratch = || evaluator.scratch(sweep.rows);
        sweep.write(
            vec![&mut weights],
            evaluator.row_cost(),
            scratch,
            |scratch, reader, block, outputs| {
                evaluator.evaluate(reader, block, scratch);
                let out = outputs.next().expect("there is one output");
                if scratch.write_meat_weights(per_sigma, power, out) {
                    let rows = (0..out.len()).filter(|&row| scratch.residual_share(row) == 0.0);
                    undefined
                        .lock()
                        .expect("no holder panics")
                        .extend(rows.map(|row| reader.rows.start + row));
                }
            },
        )?;
        let mut undefined_rows = undefined.into_inner().expect("no holder panics");
        undefined_rows.sort_unstable();

        // The meat is the moments under those weights.
        let layout = Layout::new(self.moments.layout.design.clone().weighted())?;
        let columns: Vec<Column> =
            columns.iter().cloned().chain([ndarray::aview1(&weights).into()]).collect();
        let mut moments = Moments::new(&layout, &columns, self.moments.precision)?;
        moments.move_to(&self.moments.origins);
        let matrix = match self.decomposition.is_double {
            true => self.whiten::<Double>(&moments),
            false => self.whiten::<f64>(&moments),
        };
        Ok(Meat { matrix, undefined_rows })
    }

    /// `K G K'`, for the cross-products `G` of the working columns under other moments.
    fn whiten<T: Real>(&self, moments: &Moments) -> Array2<f64> {
        let (size, width) =
            (self.decomposition.basis.columns.len(), self.decomposition.basis.width());
        let mut product = gram::<T>(moments, &self.decomposition.basis).0;
        let mut root = vec![T::default(); size * size];
        for (row, entries) in root.chunks_mut(size).zip(self.decomposition.root.rows()) {
            row.iter_mut().zip(entries).for_each(|(entry, &x)| *entry = x.into());
        }
        (0..size).for_each(|i| (0..i).for_each(|j| product[i * size + j] = product[j * size + i]));
        for _ in 0..2 {
            let mut half = vec![T::default(); size * size];
            T::subtract_product(&mut half, &root, &product, size, 0..size);
            product = (0..size * size).map(|at| half[at % size * size + at / size]).collect();
        }
        Array2::from_shape_fn((width, width), |(i, j)| product[i * size + j].approx())
    }

    /// The scores summed by cluster, a row for each: `B` is this matrix's cross-product.
    /// Every row that the fit uses needs a code below `count`.
    pub fn cluster_scores(
        &self,
        columns: &[Column],
        role: Role,
        codes: &[i32],
        count: usize,
    ) -> Result<Array2<f64>> {
        let (sweep, layout) = (Sweep::new(self, columns, role)?, &*self.moments.layout);
        require(
            role != Role::New && codes.len() == sweep.rows,
            "each observed row needs a cluster",
        )?;
        let (full, values) = (layout.columns, layout.first_response());
        if count.saturating_mul(full) > MAX_TOTALS {
            return Err(Error::TooLarge { what: "sums for its clusters", limit: MAX_TOTALS });
        }
        let (evaluator, per_sigma) =
            (Evaluator::new(self, &[Quantity::Residual], None)?, self.per_sigma());
        // Each chunk has its own totals, so many clusters mean few chunks.
        let least = (sweep.rows / 8).max(4 * count * full / values).max(64 * BLOCK_ROWS);
        let tasks = parallel::split(sweep.rows, least, BLOCK_ROWS)
            .map(|rows| (rows, vec![0.0; count * full]));
        let (cost, scratch) = (2.0 * evaluator.row_cost(), || evaluator.scratch(sweep.rows));
        let chunks = sweep.run(tasks, cost, scratch, |scratch, totals, reader, block| {
            evaluator.evaluate(reader, block, scratch);
            let (codes, data) = (&codes[reader.rows.start..][..reader.rows.len()], &*block.hi);
            for (row, &code) in
                codes.iter().enumerate().filter(|&(_, &code)| (code as usize) < count)
            {
                let score = scratch.weight[row] * scratch.residual[row] * per_sigma;
                let totals = &mut totals[code as usize * full..][..full];
                for (value, total) in totals[..values].iter_mut().enumerate() {
                    *total += score * data[value * block.stride + row];
                }
                block.visit_cells(layout, row, |column, x| totals[column] += score * x);
            }
        })?;
        let totals = chunks.into_iter().reduce(|mut sum, chunk| {
            sum.iter_mut().zip(chunk).for_each(|(sum, x)| *sum += x);
            sum
        });
        let (totals, whitening) = (totals.unwrap_or_default(), Projection::whitening(self, None)?);
        if whitening.width == 0 {
            return Ok(Array2::zeros((count, 0)));
        }
        let scores = faer::MatRef::from_row_major_slice(&totals, count, full) * whitening.matrix();
        Ok(Array2::from_shape_fn((count, whitening.width), |(i, j)| scores[(i, j)]))
    }
}
