//! What a fit needs to know of its weights, besides their sums.

use crate::design::Reader;
use crate::error::{Error, Result};
use crate::numeric::simd::{MAX_LANES, vectorized};

/// The weights of the complete rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Weights {
    /// How many are zero.
    pub zeros: u64,
    /// The least of the others.
    pub least: f64,
    /// The sum of the others' logarithms.
    pub sum_of_logs: f64,
}

impl Weights {
    /// Adds the kept rows of a block.
    pub(super) fn add(&mut self, reader: &Reader, node: usize) -> Result<()> {
        const MANTISSA: u64 = (1 << 52) - 1;
        let (weights, keep) = (reader.value(node), reader.keep());
        // One logarithm a block: exponents add, and a block's mantissas cannot overflow.
        let (mut mantissas, mut exponents) = ([1.0; MAX_LANES], [0; MAX_LANES]);
        let (mut least, mut positive) = ([f64::MAX; MAX_LANES], [0; MAX_LANES]);
        vectorized! {
            let lines = weights.as_chunks::<MAX_LANES>().0.iter().zip(keep.as_chunks::<MAX_LANES>().0);
            for (weights, keep) in lines {
                for lane in 0..MAX_LANES {
                    let (weight, counts) = (weights[lane], (keep[lane] > 0.0) & (weights[lane] > 0.0));
                    // A subnormal weight, as a kernel's far tail gives, is first made normal.
                    let is_tiny = counts & (weight < f64::MIN_POSITIVE);
                    let normal = if is_tiny { weight / f64::EPSILON } else { weight };
                    let bits = if counts { normal } else { 1.0 }.to_bits();
                    mantissas[lane] *= f64::from_bits(bits & MANTISSA | 1f64.to_bits());
                    exponents[lane] += (bits >> 52) as i64 - if is_tiny { 1023 + 52 } else { 1023 };
                    least[lane] = if counts & (weight < least[lane]) { weight } else { least[lane] };
                    positive[lane] += u64::from(counts);
                }
            }
        }
        if reader.range(node).0 < 0.0 {
            let mut rows = weights.iter().zip(keep);
            let index = rows.position(|(&weight, &keep)| keep > 0.0 && weight < 0.0).unwrap_or(0);
            return Err(Error::NegativeWeight {
                row: reader.rows.start + index,
                value: weights[index],
            });
        }
        self.zeros += reader.kept as u64 - positive.iter().sum::<u64>();
        self.least = least.into_iter().fold(self.least, f64::min);
        self.sum_of_logs += mantissas.iter().product::<f64>().ln()
            + exponents.iter().sum::<i64>() as f64 * std::f64::consts::LN_2;
        Ok(())
    }
}
