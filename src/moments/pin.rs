//! Correcting fast moments along one residual.
//!
//! A close fit leaves a residual far smaller than its parts, so small errors in the sums become
//! large ones in the coefficients. One more pass can find that residual's cross-products with
//! every column, at a cost linear in the columns. Changing only the response's sums to agree with
//! them *pins* the moments: their errors then scale with the distance from that residual.

use super::Moments;
use crate::numeric::double::Double;
use crate::numeric::simd::vectorized;
use crate::numeric::triangle;

impl Moments {
    /// The cross-products of every full column with a combination of them.
    pub(crate) fn times(&self, combination: &[Double]) -> Vec<Double> {
        let mut products = vec![Double::ZERO; self.layout.columns];
        vectorized! {
            for (column, &x) in combination.iter().enumerate() {
                if x.hi != 0.0 {
                    self.visit_row(column, #[inline(always)] |other, sum| products[other] += x * sum);
                }
            }
        }
        products
    }

    /// Pins the moments of one response to a combination of the full columns in which that
    /// response counts once, given its true cross-products with them and its sum of squares.
    pub(crate) fn pin(&mut self, residual: &[Double], products: &[Double], squares: Double) {
        let (layout, response) = (self.layout.clone(), self.layout.first_response());
        let with_values = layout.tables[..layout.groups.len()]
            .iter()
            .flat_map(|table| table.sums.clone().skip(response).step_by(layout.values()));
        // Where each full column's sum with the response is kept.
        let places = (triangle(response)..triangle(response + 1)).chain(with_values);
        let mut shortfall = squares;
        for (column, (place, summed)) in places.zip(self.times(residual)).enumerate() {
            shortfall -= residual[column] * summed;
            if column != response {
                let correction = products[column] - summed;
                self.sums[place] += correction;
                shortfall -= (residual[column] * correction).scaled(2.0);
            }
        }
        self.sums[triangle(response) + response] += shortfall;
        self.pinned = residual.iter().map(|x| x.hi).collect();
    }

    /// How much larger a value's sum of squares was as it was summed than it is now.
    pub(crate) fn inflation(&self, value: usize) -> f64 {
        let now = self.squares(value);
        if now > 0.0 { (self.magnitudes[value] / now).max(1.0) } else { 1.0 }
    }

    /// The squared size, as it was summed, of a combination's difference from the pinned one.
    pub(crate) fn distance_from_pin(&self, combination: &[Double]) -> f64 {
        let layout = &self.layout;
        let in_groups = layout.groups.iter().flat_map(|group| {
            group.values.iter().copied().cycle().take(group.cells * group.values.len())
        });
        let values =
            (0..layout.values()).chain(in_groups).enumerate().filter(|&(_, value)| value > 0);
        let part = |(column, value): (usize, usize)| {
            let gap = (combination[column] - self.pinned[column].into()).hi;
            gap * gap * self.squares(column) * self.inflation(value)
        };
        values.map(part).sum()
    }

    /// Gives up the pin, whose corrections then count as errors of the response.
    pub(super) fn unpin(&mut self) {
        if !self.pinned.is_empty() {
            let size = self.distance_from_pin(&vec![Double::ZERO; self.pinned.len()]);
            self.magnitudes[self.layout.first_response()] += size;
            self.pinned.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{borrowed, known_fit, moments_of};
    use crate::{Fit, Precision};

    #[test]
    fn pinning_gives_a_close_fit_its_digits_and_merging_gives_them_up() {
        let [x, z, y] = known_fit(1.0, 10.0);
        let rough = Fit::from_moments(moments_of(&[&x, &z, &y], Precision::Fast)).unwrap();
        let pinned = rough.pinned_moments(&borrowed(&[&x, &z, &y])).unwrap();
        let fit = Fit::from_moments(pinned.clone()).unwrap();
        let residuals = (0..y.len()).map(|i| y[i] - (1.0 + 2.0 * x[i] + 3.0 * z[i]));
        let exact: f64 = residuals.map(|e| e * e).sum();
        assert!(rough.digits() < 10.0 && fit.digits() >= 10.0);
        assert!((fit.statistics().ss_resid / exact - 1.0).abs() < 1e-10);

        let mut merged = super::Moments::clone(&pinned);
        merged.merge(merged.clone()).unwrap();
        assert!(merged.pinned.is_empty());
        assert!(Fit::from_moments(merged.into()).unwrap().digits() < 10.0);
    }
}
