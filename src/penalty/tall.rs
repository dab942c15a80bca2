//! The cross-products of sparse rows, at a cost that ignores their zeros.

use super::Matrix;
use super::stored::{SUM_ERROR, Stored};
use crate::error::{Result, require};
use crate::gram::{Gram, recip_or_zero};
use crate::numeric::parallel;

/// Columns are turned into rows this many at a time.
const ROWS_AT_ONCE: usize = 4096;

impl Matrix {
    /// That of each fold that is asked for, given the code of each row's fold.
    pub fn grams(&self, codes: &[i32], asked: &[i32]) -> Result<Vec<Gram>> {
        require(codes.len() == self.weights().len(), "each row needs a fold")?;
        let cost = (asked.len() * self.stored()) as f64 * 5.0;
        parallel::map(asked.iter(), cost, || (), |(), &fold| self.gram(|row| codes[row] == fold))
    }

    fn gram(&self, is_in: impl Fn(usize) -> bool) -> Result<Gram> {
        let ((shares, scales), size) = (self.scales(is_in)?, self.columns.len());
        let mut upper = vec![0.0; size * size];
        let (mut rows, mut read) = (vec![Vec::new(); ROWS_AT_ONCE], vec![0; size]);
        for (first, shares) in (0..).step_by(ROWS_AT_ONCE).zip(shares.chunks(ROWS_AT_ONCE)) {
            parallel::check_interrupt()?;
            for (j, (column, at)) in self.columns.iter().zip(&mut read).enumerate() {
                while let Some(&value) = column.values.get(*at) {
                    let row = column.rows.as_ref().map_or(*at, |rows| rows[*at] as usize) - first;
                    let Some(&share) = shares.get(row) else { break };
                    if share > 0.0 {
                        rows[row].push((j, value));
                    }
                    *at += 1;
                }
            }
            for (row, share) in rows.iter_mut().zip(shares) {
                for (at, &(i, x)) in row.iter().enumerate() {
                    let (sums, weighted) = (&mut upper[i * size..][..size], share * x);
                    row[at..].iter().for_each(|&(j, y)| sums[j] += weighted * y);
                }
                row.clear();
            }
        }
        let standardize = |(j, column): (usize, &Stored)| {
            let inverse = recip_or_zero(scales.spreads[j]);
            (column.unit * inverse, (scales.means[j] - column.shift.into()).hi * inverse)
        };
        let standard: Vec<(f64, f64)> = self.columns.iter().enumerate().map(standardize).collect();
        for (row, own) in upper.chunks_mut(size).zip(&standard) {
            for (sum, other) in row.iter_mut().zip(&standard) {
                *sum = *sum * own.0 * other.0 - own.1 * other.1;
            }
        }
        let noise = self.columns.iter().zip(&scales.means);
        let noise =
            noise.map(|(column, mean)| SUM_ERROR * (mean.hi - column.shift).abs()).collect();
        Ok(Gram::from_upper(scales, noise, upper))
    }
}
