//! How a factor's levels become columns.

/// A coding of `levels` levels in `levels - 1` columns, as in R.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Contrast {
    /// Each level against the one at this index.
    Treatment(usize),
    /// Each level against the mean of all levels.
    Sum,
    /// Each level against the mean of the earlier ones.
    Helmert,
    /// Orthonormal polynomials in the level's rank.
    Polynomial,
}

/// The non-zero `(level, value)` entries of one column of a coding.
pub type CodedColumn = Vec<(usize, f64)>;

impl Contrast {
    /// The columns of the contrast matrix.
    pub fn columns(self, levels: usize) -> Vec<CodedColumn> {
        let columns = 0..levels.saturating_sub(1);
        match self {
            Self::Treatment(base) => {
                columns.map(|j| vec![(j + usize::from(j >= base), 1.0)]).collect()
            }
            Self::Sum => columns.map(|j| vec![(j, 1.0), (levels - 1, -1.0)]).collect(),
            Self::Helmert => columns
                .map(|j| (0..=j).map(|i| (i, -1.0)).chain([(j + 1, (j + 1) as f64)]).collect())
                .collect(),
            Self::Polynomial => orthonormal_polynomials(levels)
                .into_iter()
                .skip(1)
                .map(|values| values.into_iter().enumerate().collect())
                .collect(),
        }
    }
}

/// Each polynomial is the last times the rank, made orthogonal to all the earlier ones. The
/// three-term recurrence alone loses orthogonality at high degrees.
fn orthonormal_polynomials(levels: usize) -> Vec<Vec<f64>> {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let middle = (levels as f64 - 1.0) / 2.0;
    let mut found: Vec<Vec<f64>> = Vec::with_capacity(levels);
    for _ in 0..levels {
        let mut next: Vec<f64> = match found.last() {
            Some(last) => last.iter().enumerate().map(|(i, x)| (i as f64 - middle) * x).collect(),
            None => vec![1.0; levels],
        };
        for earlier in found.iter().chain(&found) {
            let overlap = dot(&next, earlier);
            next.iter_mut().zip(earlier).for_each(|(x, earlier)| *x -= overlap * earlier);
        }
        let norm = dot(&next, &next).sqrt();
        found.push(next.iter().map(|x| x / norm).collect());
    }
    found
}
