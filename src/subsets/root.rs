//! The triangular root of some columns' cross-products, as columns leave or change places.

use faer::{Mat, MatRef, Side};

use crate::error::Result;
use crate::fit::Fit;
use crate::gram::{CentredProducts, recip_or_zero};
use crate::numeric::double::Double;
use crate::numeric::parallel::check_interrupt;
use crate::numeric::real::subtract_multiple;
use crate::numeric::simd::vectorized;
use crate::numeric::vector::{dot, rotate};

/// An aliased column comes back if dropping others frees more than this share of its norm.
const REVIVAL: f64 = 1e-7;

/// The upper-triangular R whose `R'R` holds the cross-products of some columns and, last, the
/// response. An aliased column's row is zero.
#[derive(Clone, Default)]
pub(super) struct Root {
    pub size: usize,
    entries: Vec<f64>,
    /// The size of an entry that cannot give a column a row of its own.
    noise: f64,
    response_norm: f64,
}

impl Root {
    /// That of a fit's columns, each with a norm of one, once any intercept is out of them.
    pub fn new(fit: &Fit) -> Result<Self> {
        let intercept = fit.model().intercept;
        let products = CentredProducts::new(&fit.moments, fit.model(), fit.response)?;
        let size = products.basis.width();
        let product = |i: usize, j: usize| match intercept {
            true => products.get(i, j),
            false => products.get(i, j) + products.mean(i) * products.mean(j) * products.weight(),
        };
        let mut left: Vec<Double> =
            (0..size * size).map(|at| product(at / size + 1, at % size + 1)).collect();
        let scales: Vec<f64> =
            (0..size).map(|j| recip_or_zero(left[j * size + j].hi.sqrt())).collect();
        let mut entries = vec![0.0; size * size];
        for k in 0..size {
            check_interrupt()?;
            let (row, later) = left[k * size..].split_at_mut(size);
            let is_aliased =
                fit.coefficients().get(k + usize::from(intercept)).is_some_and(|b| b.is_nan());
            if !is_aliased && row[k].hi > 0.0 {
                (k..size)
                    .for_each(|j| entries[k * size + j] = row[j].hi / row[k].hi.sqrt() * scales[j]);
                vectorized! {
                    for (i, other) in (k + 1..).zip(later.chunks_mut(size)) {
                        subtract_multiple(&mut other[i..], row[i] * row[k].recip(), &row[i..]);
                    }
                }
            }
        }
        // The fit's own sum of squares is refined, and is zero if it is only rounding.
        let response_norm = recip_or_zero(scales[size - 1]) / fit.response_scale();
        entries[size * size - 1] = fit.statistics().ss_resid.sqrt() * recip_or_zero(response_norm);
        let noise = if fit.relations().is_empty() { 0.0 } else { REVIVAL };
        Ok(Self { size, entries, noise, response_norm })
    }

    /// How many of the first columns are not aliased.
    pub fn rank(&self, columns: usize) -> usize {
        (0..columns).filter(|&column| self.row(column)[0] != 0.0).count()
    }

    /// A share of the response's squares as a sum of squares; zero if it is only rounding, as a
    /// norm under 1e-14 of the response's is after some rotations.
    pub fn in_data_units(&self, share: f64) -> f64 {
        if share > 1e-28 { share * self.response_norm * self.response_norm } else { 0.0 }
    }

    /// What a column adds to the explained share; for the response's own row, what is left.
    #[inline(always)]
    pub fn explained(&self, column: usize) -> f64 {
        self.entries[(column + 1) * self.size - 1].powi(2)
    }

    /// Becomes the root of some of another's columns, the response last, given that the columns
    /// before `first` stay in the model.
    #[inline(always)]
    pub fn take(&mut self, other: &Self, first: usize, columns: &[usize]) {
        let size = columns.len();
        (self.size, self.noise, self.response_norm) = (size, other.noise, other.response_norm);
        self.entries.clear();
        self.entries.resize(size * size + size, 0.0);
        let (entries, extra) = self.entries.split_at_mut(size * size);
        let is_in_order = columns.is_sorted();
        // From the bottom up, most rows fall straight into an empty place.
        for i in (first..other.size).rev() {
            let source = &other.entries[i * other.size..][..other.size];
            let start = if is_in_order { columns.partition_point(|&j| j < i) } else { 0 };
            extra[start..].iter_mut().zip(&columns[start..]).for_each(|(x, &j)| *x = source[j]);
            let mut is_rotated = false;
            for k in start..size {
                let (row, extra) = (&mut entries[k * size + k..(k + 1) * size], &mut extra[k..]);
                // A column's own pivot is real, however small.
                let is_exact = k + 1 == size || (columns[k] == i && !is_rotated);
                if row[0] != 0.0 && extra[0] != 0.0 {
                    rotate(row, extra);
                    is_rotated = true;
                } else if extra[0].abs() > if is_exact { 0.0 } else { self.noise } {
                    row.copy_from_slice(extra);
                    break;
                }
            }
        }
    }

    #[inline(always)]
    fn row(&self, column: usize) -> &[f64] {
        &self.entries[column * self.size..][column..self.size]
    }

    /// A diagonal D that the predictors' cross-products H exceed in every direction: their
    /// inverse VIFs, times as much as that allows. It is zero if some are aliased.
    pub fn diagonal_floor(&self) -> Vec<f64> {
        let width = self.size - 1;
        let mut inverse = Mat::<f64>::identity(width, width);
        let root = MatRef::from_row_major_slice(&self.entries, self.size, self.size);
        root.submatrix(0, 0, width, width).solve_upper_triangular_in_place(&mut inverse);
        let norms: Vec<f64> = inverse.row_iter().map(|row| row.norm_l2()).collect();
        let scaled = Mat::from_fn(width, width, |i, j| inverse[(i, j)] / norms[i]);
        let is_regular = width > 0 && scaled.is_all_finite();
        match is_regular
            .then(|| (&scaled * scaled.transpose()).self_adjoint_eigenvalues(Side::Lower))
        {
            Some(Ok(values)) => {
                // A little less, so that rounding cannot lift the floor above H.
                norms.iter().map(|norm| 0.999 / (values[width - 1] * norm * norm)).collect()
            }
            _ => vec![0.0; width],
        }
    }

    /// Writes each predictor's coefficient, and its cross-product with the response.
    #[inline(always)]
    pub fn slopes_and_products(&self, slopes: &mut Vec<f64>, products: &mut Vec<f64>) {
        let width = self.size - 1;
        for out in [&mut *slopes, &mut *products] {
            out.clear();
            out.resize(width, 0.0);
        }
        for k in (0..width).rev() {
            let (row, effect) = (self.row(k), self.row(k)[width - k]);
            slopes[k] = (effect - dot(&row[1..], &slopes[k + 1..])) * row[0].recip();
            subtract_multiple(&mut products[k..], -effect, row);
        }
    }
}
