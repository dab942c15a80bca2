//! Seeded data for tests and benchmarks.

use ndarray::{Array2, ShapeBuilder};

/// Correlated predictors with a non-zero mean, then a noisy response, stored by column.
pub fn regression(rows: usize, predictors: usize, seed: u64) -> Array2<f64> {
    let mut state = seed.wrapping_mul(0x9E37_79B9_7F4A_7C15) | 1;
    let mut uniform = move || {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        (state >> 11) as f64 / (1u64 << 53) as f64 - 0.5
    };
    let mut data = Array2::zeros((rows, predictors + 1).f());
    for mut row in data.rows_mut() {
        let (shared, mut response) = (uniform(), uniform());
        for j in 0..predictors {
            row[j] = 3.0 + uniform() + 0.5 * shared;
            response += row[j] / (j + 1) as f64;
        }
        row[predictors] = response;
    }
    data
}
