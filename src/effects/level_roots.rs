//! The cross-products of one effect's own columns: a small block for each level.

use crate::design::Effect;
use crate::moments::EffectSums;
use crate::numeric::ROUNDOFF;
use crate::numeric::quad::Quad;
use crate::numeric::sparse::Sparse;

/// Each level's columns made orthogonal in turn, which solves for that effect exactly.
pub(super) struct LevelRoots {
    width: usize,
    /// For each orthogonal column, one over its sum of squares; zero if nothing is left of it.
    pub inverses: Vec<f64>,
    /// For each column, the multiples of its level's earlier orthogonal columns that it held.
    multiples: Vec<f64>,
    /// The mean factor by which orthogonalising shrank a sum of squares. Errors grow with it.
    pub shrinkage: f64,
}

impl LevelRoots {
    /// `index` is the effect's place, and `error` the relative error of its sums.
    pub fn new(effect: &Effect, index: usize, sums: &EffectSums, error: f64) -> Self {
        let (width, size) = (effect.width(), effect.size());
        let invert = |squares: f64, noise: f64| if squares > noise { 1.0 / squares } else { 0.0 };
        if width == 1 {
            let squares = sums.grams()[0].iter();
            let inverses = squares.map(|x| invert(x[0], f64::MIN_POSITIVE)).collect();
            return Self { width, inverses, multiples: Vec::new(), shrinkage: 1.0 };
        }
        let (mut inverses, mut multiples) = (vec![0.0; size], vec![0.0; size * width]);
        // For each column of a level: its products with the orthogonal ones, and its parts' size.
        let (mut products, mut parts, mut shrinkage) = (vec![0.0; width], vec![0.0; width], 0.0);
        for (level, count) in sums.counts(index).enumerate() {
            let (first, mut kept) = (level * width, 0);
            let noise = 4.0 * error.min(ROUNDOFF * (16.0 + f64::from(count)));
            for position in 0..width {
                let at = first + position;
                let mut left = sums.gram(at, position);
                parts[position] = left;
                for earlier in 0..position {
                    let held = multiples[(first + earlier) * width..][..earlier].iter();
                    let shared: f64 = held.zip(&products).map(|(x, y)| x * y).sum();
                    products[earlier] = sums.gram(at, earlier) - shared;
                    let multiple = products[earlier] * inverses[first + earlier];
                    multiples[at * width + earlier] = multiple;
                    left -= multiple * products[earlier];
                    parts[position] += multiple * multiple * parts[earlier];
                }
                if kept < count {
                    inverses[at] = invert(left, f64::MIN_POSITIVE.max(noise * parts[position]));
                    kept += u32::from(inverses[at] > 0.0);
                    shrinkage += inverses[at] * parts[position];
                }
            }
        }
        let mut roots = Self { width, inverses, multiples, shrinkage };
        roots.shrinkage = (shrinkage / roots.rank() as f64).max(1.0);
        roots
    }

    pub fn rank(&self) -> usize {
        self.inverses.iter().filter(|&&inverse| inverse > 0.0).count()
    }

    /// Each column with an earlier one of its level, and the multiple of that which it held.
    fn steps(&self) -> impl DoubleEndedIterator<Item = (usize, f64, usize)> {
        (0..self.multiples.len() / self.width).flat_map(move |at| {
            let (position, multiples) = (at % self.width, &self.multiples[at * self.width..]);
            (0..position).map(move |earlier| (at, multiples[earlier], at - position + earlier))
        })
    }

    /// Turns cross-products with the effect's columns into those with the orthogonal ones.
    pub fn orthogonalize(&self, sums: &mut [Quad]) {
        self.steps().for_each(|(at, multiple, earlier)| sums[at] -= sums[earlier] * multiple);
    }

    /// The same for one row's values in the columns of a level, which start at `first`.
    pub fn orthogonalize_level(&self, first: usize, values: &mut [f64]) {
        for position in 1..self.width {
            let multiples = self.multiples[(first + position) * self.width..].iter();
            values[position] -= multiples.zip(&values[..position]).map(|(x, y)| x * y).sum::<f64>();
        }
    }

    /// The same for a matrix with a row for each column.
    pub fn orthogonalize_rows(&self, matrix: &mut Sparse) {
        self.steps().for_each(|(at, multiple, earlier)| matrix.subtract_row(at, multiple, earlier));
    }

    /// Turns coefficients of the orthogonal columns into those of the effect's own.
    pub fn restore(&self, coefficients: &mut [Quad]) {
        for (at, multiple, earlier) in self.steps().rev() {
            coefficients[earlier] -= coefficients[at] * multiple;
        }
    }
}
