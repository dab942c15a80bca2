//! A model's columns as their means, standard deviations and correlations.

use ndarray::{Array2, ArrayView2};

use crate::design::Model;
use crate::error::{Result, require};
use crate::moments::Moments;
use crate::numeric::ROUNDOFF;
use crate::numeric::double::Double;
use crate::numeric::simd::vectorized;
use crate::solve::{Basis, gram};

/// The centred cross-products of a model's coded columns and, last, its response. The intercept
/// is not among the columns.
///
/// They are held as correlations, so no units overflow. Those of different rows merge.
#[derive(Clone, Debug)]
pub struct Gram {
    pub(crate) scales: Scales,
    /// For each column, a standard deviation that rounding alone could give it.
    noise: Vec<f64>,
    correlations: Array2<f64>,
}

/// Where some rows' columns lie and how widely they vary. The response is last.
#[derive(Clone, Debug)]
pub(crate) struct Scales {
    pub intercept: bool,
    pub weight: f64,
    pub means: Vec<Double>,
    /// Standard deviations over the total weight; zero for a constant.
    pub spreads: Vec<f64>,
}

impl Scales {
    /// The number of predictors, which is also the response's index.
    pub fn width(&self) -> usize {
        self.means.len() - 1
    }

    /// What the model takes from a column before it fits: the mean, or nothing.
    pub fn centre(&self, column: usize) -> Double {
        if self.intercept { self.means[column] } else { Double::ZERO }
    }

    /// A column's root mean square about its centre.
    pub fn norm(&self, column: usize) -> f64 {
        let spread = self.spreads[column];
        if self.intercept { spread } else { spread.hypot(self.means[column].hi) }
    }
}

/// `1 / x`, but zero for zero, so that a constant column stays a column of zeros.
pub(crate) fn recip_or_zero(x: f64) -> f64 {
    if x > 0.0 { x.recip() } else { 0.0 }
}

/// The cross-products of a model's columns about their means, before they are rounded. Each
/// column is in the units of the moments.
pub(crate) struct CentredProducts {
    /// Of the model with an intercept, which is the first column here.
    pub basis: Basis,
    /// The upper triangle of the working columns' cross-products.
    working: Vec<Double>,
    /// Each column's weighted mean, less the shift that the intercept takes.
    offsets: Vec<Double>,
    /// For each column, the error that the pass may have left in its sum of squares.
    errors: Vec<f64>,
}

impl CentredProducts {
    pub fn new(moments: &Moments, model: &Model, response: usize) -> Result<Self> {
        moments.layout.design.check_model(model)?;
        moments.require_weight()?;
        let basis = Basis::new(moments, &Model { intercept: true, ..model.clone() }, response)?;
        let (working, norms) = gram::<Double>(moments, &basis)?;
        let errors = norms.iter().map(|norms| {
            moments.error() * norms.summed.powi(2) + (8.0 * ROUNDOFF * norms.working).powi(2)
        });
        let mut products = Self { basis, working, offsets: Vec::new(), errors: errors.collect() };
        let per_weight = products.working[0].recip();
        products.offsets = (0..norms.len()).map(|j| products.shifted(0, j) * per_weight).collect();
        Ok(products)
    }

    /// The cross-product of two columns, less only the shifts that the intercept takes.
    #[inline(always)]
    fn shifted(&self, i: usize, j: usize) -> Double {
        let columns = &self.basis.columns;
        let entry = |a: usize, b: usize| self.working[a.min(b) * columns.len() + a.max(b)];
        let anchor = |column: usize| columns[column].anchor.filter(|&anchor| anchor > 0);
        let mut sum = entry(i, j);
        if let Some(a) = anchor(i) {
            sum += entry(a, j) * columns[i].lift.into();
        }
        if let Some(b) = anchor(j) {
            sum += entry(i, b) * columns[j].lift.into();
            if let Some(a) = anchor(i) {
                sum += entry(a, b) * Double::product(columns[i].lift, columns[j].lift);
            }
        }
        sum
    }

    pub fn weight(&self) -> Double {
        self.working[0]
    }

    #[inline(always)]
    pub fn get(&self, i: usize, j: usize) -> Double {
        self.shifted(i, j) - self.offsets[i] * self.offsets[j] * self.weight()
    }

    pub fn mean(&self, column: usize) -> Double {
        let own = &self.basis.columns[column];
        self.offsets[column] + if own.anchor == Some(0) { own.lift } else { 0.0 }.into()
    }
}

impl Gram {
    /// That of the design's own model and first response.
    pub fn new(moments: &Moments) -> Result<Self> {
        Self::of_model(moments, &moments.layout.design.model, 0)
    }

    /// That of some of the design's terms, in any order and coding, and one of its responses.
    pub fn of_model(moments: &Moments, model: &Model, response: usize) -> Result<Self> {
        let products = CentredProducts::new(moments, model, response)?;
        let (weight, size) = (products.weight().hi, products.basis.width());
        let (mut means, mut spreads, mut noise, mut inverses) = (vec![], vec![], vec![], vec![]);
        for (j, column) in products.basis.columns.iter().enumerate().skip(1) {
            let (squares, error) = (products.get(j, j).hi, products.errors[j]);
            let norm = if squares > error { squares.sqrt() } else { 0.0 };
            means.push(products.mean(j).scaled(column.scale.recip()));
            spreads.push(norm / weight.sqrt() / column.scale);
            noise.push(error.sqrt() / weight.sqrt() / column.scale);
            inverses.push(recip_or_zero(norm));
        }
        let mut upper = vec![0.0; size * size];
        vectorized! {
            for (i, row) in upper.chunks_mut(size).enumerate() {
                for j in i..size {
                    row[j] = products.get(i + 1, j + 1).hi * inverses[i] * inverses[j];
                }
            }
        }
        let scales = Scales { intercept: model.intercept, weight, means, spreads };
        Ok(Self::from_upper(scales, noise, upper))
    }

    /// From the upper triangle, by rows, of a square matrix of correlations.
    pub(crate) fn from_upper(scales: Scales, noise: Vec<f64>, mut upper: Vec<f64>) -> Self {
        let size = noise.len();
        for i in 0..size {
            upper[i * size + i] = f64::from(scales.spreads[i] > 0.0);
            (0..i).for_each(|j| upper[i * size + j] = upper[j * size + i]);
        }
        let correlations = Array2::from_shape_vec((size, size), upper).expect("it is square");
        Self { scales, noise, correlations }
    }

    /// From what the methods of the same names return.
    pub fn from_parts(
        intercept: bool,
        total_weight: f64,
        means: &[f64],
        standard_deviations: &[f64],
        correlations: ArrayView2<f64>,
    ) -> Result<Self> {
        let (size, spreads) = (means.len(), standard_deviations.to_vec());
        require(
            size > 0 && spreads.len() == size && correlations.dim() == (size, size),
            "the means, standard deviations and correlations differ in size",
        )?;
        require(
            total_weight > 0.0
                && means.iter().chain(&spreads).chain([&total_weight]).all(|x| x.is_finite())
                && spreads.iter().all(|&spread| spread >= 0.0)
                // Rounding can take a nearly constant column's correlations a little past one.
                && correlations.iter().all(|r| r.abs() <= 1.0 + 1e-6),
            "the cross-products hold impossible numbers",
        )?;
        let means = means.iter().map(|&mean| mean.into()).collect();
        let scales = Scales { intercept, weight: total_weight, means, spreads };
        Ok(Self::from_upper(scales, vec![0.0; size], correlations.iter().copied().collect()))
    }

    /// That of all the parts' rows together.
    pub fn merged(parts: &[&Self]) -> Result<Self> {
        let size = parts.first().map_or(0, |first| first.noise.len());
        let is_alike = |part: &&Self| part.noise.len() == size;
        require(size > 0 && parts.iter().all(is_alike), "only the same columns can merge")?;
        let weight: f64 = parts.iter().map(|part| part.scales.weight).sum();
        let shares: Vec<f64> = parts.iter().map(|part| part.scales.weight / weight).collect();
        let (mut means, mut spreads, mut noise) = (vec![], vec![], vec![]);
        // Each part's spread, and its mean's distance from the whole's, over the whole's spread.
        let mut within = vec![vec![0.0; size]; parts.len()];
        let mut between = within.clone();
        for j in 0..size {
            let origin = parts[0].scales.means[j];
            let gap = |part: &Self| (part.scales.means[j] - origin).hi;
            let offset: f64 =
                parts.iter().zip(&shares).map(|(part, share)| gap(part) * share).sum();
            let (mut spread, mut error) = (0.0f64, 0.0f64);
            for (k, part) in parts.iter().enumerate() {
                within[k][j] = shares[k].sqrt() * part.scales.spreads[j];
                between[k][j] = shares[k].sqrt() * (gap(part) - offset);
                spread = spread.hypot(within[k][j]).hypot(between[k][j]);
                error = error.max(shares[k].sqrt() * part.noise[j]);
            }
            let spread = if spread > error { spread } else { 0.0 };
            within.iter_mut().chain(&mut between).for_each(|x| x[j] *= recip_or_zero(spread));
            means.push(origin + offset.into());
            spreads.push(spread);
            noise.push(error);
        }
        let mut upper = vec![0.0; size * size];
        vectorized! {
            for (i, row) in upper.chunks_mut(size).enumerate() {
                for ((part, within), between) in parts.iter().zip(&within).zip(&between) {
                    let others = part.row(i)[i..].iter().zip(&within[i..]).zip(&between[i..]);
                    for (sum, ((r, a), d)) in row[i..].iter_mut().zip(others) {
                        *sum += within[i] * a * r + between[i] * d;
                    }
                }
            }
        }
        let scales = Scales { intercept: parts[0].scales.intercept, weight, means, spreads };
        Ok(Self::from_upper(scales, noise, upper))
    }

    /// Whether the model has an intercept.
    pub fn intercept(&self) -> bool {
        self.scales.intercept
    }

    /// The rows' total weight, which is their number if they have no weights.
    pub fn total_weight(&self) -> f64 {
        self.scales.weight
    }

    /// Each column's weighted mean.
    pub fn means(&self) -> Vec<f64> {
        self.scales.means.iter().map(|mean| mean.hi).collect()
    }

    /// Each column's standard deviation, over the total weight. It is zero for a constant.
    pub fn standard_deviations(&self) -> &[f64] {
        &self.scales.spreads
    }

    /// Pearson's correlations. A constant column has zeros, even on the diagonal.
    pub fn correlations(&self) -> ArrayView2<'_, f64> {
        self.correlations.view()
    }

    #[inline(always)]
    pub(crate) fn row(&self, column: usize) -> &[f64] {
        self.correlations.row(column).to_slice().expect("it is stored by rows")
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use ndarray::{Array2, Axis, s};

    use super::*;
    use crate::numeric::scramble;
    use crate::{Column, Design, Layout, Precision};

    /// Rows of correlated columns, each of which follows the one before.
    pub fn chain(rows: usize, columns: usize) -> Array2<f64> {
        let noise = |i, j| (scramble(scramble((i * 977 + j + 1) as u64)) % 2001) as f64 / 1e3 - 1.0;
        let mut data = Array2::from_shape_fn((rows, columns), |(i, j)| noise(i, j));
        data.accumulate_axis_inplace(Axis(1), |before, x| *x += 0.9 * before);
        data
    }

    /// That of a matrix whose last column is the response.
    pub fn gram_of(data: ArrayView2<f64>) -> Gram {
        let columns: Vec<Column> = data.axis_iter(Axis(1)).map(Column::from).collect();
        let layout = Layout::new(Design::plain(data.ncols() - 1, true)).unwrap();
        Gram::new(&Moments::new(&layout, &columns, Precision::Fast).unwrap()).unwrap()
    }

    #[test]
    fn merged_parts_have_the_correlations_of_the_whole() {
        let mut data = chain(90, 4).mapv(|x| (x * 1024.0).round());
        let centred = &data - &data.mean_axis(Axis(0)).unwrap();
        let products = centred.t().dot(&centred);
        data.column_mut(0).mapv_inplace(|x| x + 1e14);
        data.column_mut(1).mapv_inplace(|x| x * 1e200);
        let parts = [gram_of(data.slice(s![..20, ..])), gram_of(data.slice(s![20.., ..]))];
        let whole = Gram::merged(&[&parts[0], &parts[1]]).unwrap();
        for ((i, j), r) in whole.correlations().indexed_iter() {
            let expected = products[[i, j]] / (products[[i, i]] * products[[j, j]]).sqrt();
            assert!((r - expected).abs() < 1e-14, "{i} {j}");
        }
    }

    #[test]
    fn a_constant_stays_constant_through_a_merge() {
        let mut data = chain(50, 3);
        data.column_mut(1).fill(0.1);
        let parts = [gram_of(data.slice(s![..7, ..])), gram_of(data.slice(s![7.., ..]))];
        let whole = Gram::merged(&[&parts[0], &parts[1]]).unwrap();
        assert_eq!((whole.standard_deviations()[1], whole.row(1)), (0.0, &[0.0; 3][..]));
    }
}
