//! How a factor's levels become columns.

/// A coding of a factor's levels, as in R: in one column fewer, unless the columns are given.
#[derive(Clone, Debug, PartialEq)]
pub enum Contrast {
    /// Each level against the one at this index.
    Treatment(usize),
    /// Each level against the mean of all levels.
    Sum,
    /// Each level against the mean of the earlier ones.
    Helmert,
    /// Orthonormal polynomials in the level's rank.
    Polynomial,
    /// These columns.
    Given(Vec<CodedColumn>),
}

/// The non-zero `(level, value)` entries of one column of a coding.
pub type CodedColumn = Vec<(usize, f64)>;

impl Contrast {
    /// How many columns there are.
    pub fn width(&self, levels: usize) -> usize {
        if let Self::Given(columns) = self { columns.len() } else { levels.saturating_sub(1) }
    }

    /// Whether it names only levels that exist.
    pub(crate) fn suits(&self, levels: usize) -> bool {
        let is_whole = |column: &CodedColumn| {
            !column.is_empty() && column.iter().all(|&(level, x)| level < levels && x.is_finite())
        };
        match self {
            Self::Treatment(base) => *base < levels,
            Self::Given(columns) => !columns.is_empty() && columns.iter().all(is_whole),
            _ => levels > 0,
        }
    }

    /// Follows the levels to their new codes. One that has none is in no row.
    pub(crate) fn recode(&mut self, codes: &[Option<usize>]) {
        match self {
            Self::Treatment(base @ 1..) => *base = codes[*base].unwrap_or(0),
            Self::Given(columns) => {
                for column in columns {
                    column
                        .retain_mut(|(level, _)| codes[*level].map(|code| *level = code).is_some());
                    if column.is_empty() {
                        column.push((0, 0.0));
                    }
                }
            }
            _ => {}
        }
    }

    /// The columns of the contrast matrix.
    pub fn columns(&self, levels: usize) -> Vec<CodedColumn> {
        let columns = 0..self.width(levels);
        match *self {
            Self::Given(ref columns) => columns.clone(),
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
