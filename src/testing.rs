//! Small problems for the unit tests.

use std::sync::Arc;

use ndarray::aview1;

use crate::numeric::scramble;
use crate::{Column, Design, Layout, Moments, Precision};

/// Repeatable whole numbers from -500 to 499, whose sums and products are exact.
pub fn whole_numbers(count: usize, seed: u64) -> Vec<f64> {
    (0..count as u64)
        .map(|row| (scramble(scramble(row + (seed << 32))) % 1000) as f64 - 500.0)
        .collect()
}

pub fn borrowed<'a>(columns: &[&'a [f64]]) -> Vec<Column<'a>> {
    columns.iter().map(|column| aview1(column).into()).collect()
}

/// The moments of the last column on an intercept and the others.
pub fn moments_of(columns: &[&[f64]], precision: Precision) -> Arc<Moments> {
    let layout = Layout::new(Design::plain(columns.len() - 1, true)).unwrap();
    Moments::new(&layout, &borrowed(columns), precision).unwrap().into()
}

/// Predictors that differ only by `1 / tilt` of their size, and a response whose exact coefficients
/// on them are 1, 2 and 3. The rows come in pairs with opposite residuals, which so cancel.
pub fn known_fit(tilt: f64, noise: f64) -> [Vec<f64>; 3] {
    let [a, b, e] = [1, 2, 3].map(|seed| whole_numbers(2000, seed));
    let column = |entry: &dyn Fn(usize, f64) -> f64| -> Vec<f64> {
        [1.0, -1.0].iter().flat_map(|&sign| (0..a.len()).map(move |i| entry(i, sign))).collect()
    };
    let (x, z) = (
        |i: usize| 1234567.0 * a[i],
        |i: usize| 1234567.0 * a[i] + (1234567.0 / tilt).round() * b[i],
    );
    let y = |i: usize, sign: f64| 1.0 + 2.0 * x(i) + 3.0 * z(i) + sign * noise * e[i];
    [column(&|i, _| x(i)), column(&|i, _| z(i)), column(&y)]
}
