//! Loops over plain slices, written so that the compiler vectorises them inside `vectorized!`.

/// The dot product, over the shorter slice. Its order of summation is the same on any processor.
#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    const LANES: usize = 16;
    let len = a.len().min(b.len());
    let ((a, a_rest), (b, b_rest)) = (a[..len].as_chunks::<LANES>(), b[..len].as_chunks::<LANES>());
    let rest: f64 = a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum();
    if a.is_empty() {
        return rest;
    }
    let mut sums = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    // Kept apart from the loop, whose vectors the compiler would otherwise narrow to suit it.
    let sums = std::hint::black_box(sums);
    let four: [f64; 4] =
        std::array::from_fn(|i| (sums[i] + sums[i + 4]) + (sums[i + 8] + sums[i + 12]));
    (four[0] + four[2]) + (four[1] + four[3]) + rest
}

/// Givens' rotation of two vectors, which moves all of `extra`'s first entry into `row`'s. One of
/// those must not be zero.
#[inline(always)]
pub fn rotate(row: &mut [f64], extra: &mut [f64]) {
    let inverse = (row[0] * row[0] + extra[0] * extra[0]).sqrt().recip();
    let (cos, sin) = (row[0] * inverse, extra[0] * inverse);
    for (a, b) in row.iter_mut().zip(extra) {
        (*a, *b) = (cos * *a + sin * *b, cos * *b - sin * *a);
    }
}
