//! A sparse Cholesky factor of the reduced system, built in stages as each comes to be worth it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::LltRegularization;
use faer::sparse::linalg::cholesky::{
    LltRef, SymbolicCholesky, SymbolicCholeskyRaw, SymmetricOrdering, factorize_symbolic_cholesky,
};
use faer::sparse::{SparseColMat, SymbolicSparseColMat, SymbolicSparseColMatRef};
use faer::{Conj, Mat, Par, Side};

use super::arbitrary;
use super::system::{Link, System};
use crate::error::Result;
use crate::numeric::quad::Quad;
use crate::numeric::simd::{prefetch, vectorized};
use crate::numeric::sparse::Sparse;
use crate::numeric::{ROUNDOFF, parallel};

/// The most entries of the reduced system, and of its factor: about 1 GB of each.
const MAX_ENTRIES: usize = 30_000_000;
const MAX_FACTOR_ENTRIES: usize = 120_000_000;
/// Takes the place of a pivot that is only rounding, which makes its coefficient zero.
const DROPPED_PIVOT: f64 = 1e120;
/// Roughly the nanoseconds that ordering takes for each entry.
pub(super) const ORDERING_COST: f64 = 40.0;

/// The lower triangle, with each coefficient scaled as if its column had a norm of one.
type Lower = SparseColMat<usize, f64>;

pub(super) enum Direct {
    /// Nothing is built. It holds the cost of forming the matrix.
    Unformed(f64),
    Formed(Lower),
    Ordered(Lower, SymbolicCholesky<usize>),
    Factored(Factorization),
    TooLarge,
}

pub(super) struct Factorization {
    symbolic: SymbolicCholesky<usize>,
    values: Vec<f64>,
    scales: Vec<f64>,
    /// Their squares.
    pub weights: Vec<f64>,
    /// How many coefficients turned out to follow from the others.
    pub dropped: usize,
    /// How much an arbitrary error in the sums grows in the shares.
    pub growth: f64,
}

impl Direct {
    pub fn new(system: &System) -> Self {
        Self::Unformed(system.products_of_pairs() + 3.0 * system.product_cost())
    }

    pub fn factor(&self) -> Option<&Factorization> {
        if let Self::Factored(factor) = self { Some(factor) } else { None }
    }

    /// Roughly the nanoseconds of the next stage.
    pub fn cost(&self) -> f64 {
        match self {
            Self::Unformed(cost) => *cost,
            Self::Formed(lower) => ORDERING_COST * lower.val().len() as f64,
            Self::Ordered(_, symbolic) => match symbolic.raw() {
                SymbolicCholeskyRaw::Simplicial(factor) => 40.0 * factor.len_val() as f64,
                SymbolicCholeskyRaw::Supernodal(factor) => {
                    let ends = factor.supernode_begin().iter().zip(factor.supernode_end());
                    let products = ends.enumerate().map(|(index, (begin, end))| {
                        let (width, below) =
                            ((end - begin) as f64, factor.supernode(index).pattern().len() as f64);
                        width * (width * width / 3.0 + below * (width + below))
                    });
                    products.sum::<f64>() / 20.0
                }
            },
            Self::Factored(_) | Self::TooLarge => f64::INFINITY,
        }
    }

    /// Takes every stage that costs no more than `budget` nanoseconds.
    pub fn advance(&mut self, system: &System, budget: f64) -> Result<()> {
        while self.cost() <= budget {
            parallel::check_interrupt()?;
            let next = match std::mem::replace(self, Self::TooLarge) {
                Self::Unformed(cost) => form(system, cost)?.map(Self::Formed),
                Self::Formed(lower) => factorize_symbolic_cholesky(
                    lower.symbolic(),
                    Side::Lower,
                    SymmetricOrdering::Amd,
                    Default::default(),
                )
                .ok()
                .filter(|symbolic| symbolic.len_val() <= MAX_FACTOR_ENTRIES)
                .map(|symbolic| Self::Ordered(lower, symbolic)),
                Self::Ordered(lower, symbolic) => {
                    Factorization::new(system, &lower, symbolic).map(Self::Factored)
                }
                Self::Factored(_) | Self::TooLarge => None,
            };
            *self = next.unwrap_or(Self::TooLarge);
        }
        Ok(())
    }
}

/// Zero for a spare coefficient, whose row is that of the identity.
fn scales(system: &System) -> Vec<f64> {
    let scale = |(squares, &is_spare): (&f64, _)| if is_spare { 0.0 } else { 1.0 / squares.sqrt() };
    system.squares.iter().zip(&system.is_spare).map(scale).collect()
}

/// Sums one column of the reduced system at a time.
struct ReducedColumn {
    sums: Vec<f64>,
    touched: Vec<usize>,
}

impl ReducedColumn {
    #[inline(always)]
    fn add(&mut self, first: usize, (columns, values): (&[u32], &[f64]), multiple: f64) {
        let sums = &mut self.sums[first..];
        for (&at, value) in columns.iter().zip(values) {
            let sum = &mut sums[at as usize];
            if sum.to_bits() == 0 {
                self.touched.push(first + at as usize);
            }
            *sum += multiple * value;
        }
    }

    /// Sums a column from its diagonal down, with some entries above that. `transposes` are those
    /// of the open links.
    fn fill(&mut self, system: &System, transposes: &[Sparse], at: usize) {
        const AHEAD: usize = 8;
        self.add(at, (&[0], &[1.0]), system.squares[at]);
        self.add(0, system.upper.row(at), 1.0);
        for (row, column) in (system.size() - system.folded.len()..).zip(&system.folded) {
            self.add(row, (&[0], &[1.0]), column[at]);
        }
        let links = system.open_links();
        let index = links.partition_point(|link| link.span.end <= at);
        let Some(transposed) = transposes.get(index) else { return };
        let (levels, values) = transposed.row(at - links[index].span.start);
        let inverses = &system.roots.inverses;
        for link in &links[index..] {
            for (place, (&level, value)) in levels.iter().zip(values).enumerate() {
                if let Some(&far) = levels.get(place + 2 * AHEAD) {
                    link.pairs.fetch(far as usize, levels[place + AHEAD] as usize);
                    prefetch(std::ptr::from_ref(&inverses[far as usize]).addr());
                }
                self.add(
                    link.span.start,
                    link.pairs.row(level as usize),
                    -value * inverses[level as usize],
                );
            }
        }
    }
}

/// The reduced system, unless it has too many entries.
fn form(system: &System, cost: f64) -> Result<Option<Lower>> {
    let (size, scales, entries) = (system.size(), scales(system), AtomicUsize::new(0));
    let transpose = |(): &mut (), link: &Link| Ok(link.pairs.transposed());
    let transposes =
        parallel::map(system.open_links().iter(), 3.0 * system.product_cost(), || (), transpose)?;
    let scratch = || ReducedColumn { sums: vec![0.0; size], touched: Vec::new() };
    let parts =
        parallel::map(parallel::split(size, size / 128, 1), cost, scratch, |column, range| {
            let (mut lengths, mut rows, mut values) = (Vec::new(), Vec::new(), Vec::new());
            for at in range.take_while(|_| entries.load(Relaxed) <= MAX_ENTRIES) {
                column.fill(system, &transposes, at);
                column.touched.sort_unstable();
                column.touched.dedup();
                let before = rows.len();
                for row in column.touched.drain(..) {
                    let value = std::mem::take(&mut column.sums[row]) * scales[row] * scales[at];
                    if row == at || (row > at && value != 0.0) {
                        rows.push(row);
                        values.push(if system.is_spare[at] { 1.0 } else { value });
                    }
                }
                lengths.push(rows.len() - before);
                entries.fetch_add(rows.len() - before, Relaxed);
            }
            Ok((lengths, rows, values))
        })?;
    if entries.into_inner() > MAX_ENTRIES {
        return Ok(None);
    }
    let (mut starts, mut rows, mut values) = (vec![0], Vec::new(), Vec::new());
    for part in parts {
        part.0.iter().for_each(|length| starts.push(starts[starts.len() - 1] + length));
        rows.extend(part.1);
        values.extend(part.2);
    }
    Ok(Some(Lower::new(SymbolicSparseColMat::new_checked(size, size, starts, None, rows), values)))
}

impl Factorization {
    fn new(system: &System, lower: &Lower, symbolic: SymbolicCholesky<usize>) -> Option<Self> {
        // If the columns are known to be independent, only a pivot of a few roundings is dropped.
        // Otherwise the dropped ones give the rank, so the limit lies well above the rounding of a
        // long elimination, and below the pivot of a weakly connected level.
        let noise = match system.is_rank_known {
            true => 1e-14,
            false => (100.0 * ROUNDOFF * system.roots.shrinkage).clamp(1e-10, 1e-6),
        };
        let regularization = LltRegularization {
            dynamic_regularization_delta: DROPPED_PIVOT,
            dynamic_regularization_epsilon: noise,
        };
        let mut values = vec![0.0; symbolic.len_val()];
        let scratch = symbolic.factorize_numeric_llt_scratch::<f64>(Par::Seq, Default::default());
        let mut scratch = MemBuffer::try_new(scratch).ok()?;
        let stack = MemStack::new(&mut scratch);
        symbolic
            .factorize_numeric_llt(
                &mut values,
                lower.as_ref(),
                Side::Lower,
                regularization,
                Par::Seq,
                stack,
                Default::default(),
            )
            .ok()?;
        // No other entry can be much over one.
        let dropped = values.iter().filter(|&&value| value > 0.5 * DROPPED_PIVOT.sqrt()).count();
        let scales = scales(system);
        let weights = scales.iter().map(|scale| scale * scale).collect();
        let mut factor = Self { symbolic, values, scales, weights, dropped, growth: 1.0 };

        let noise = |(at, squares): (usize, &f64)| {
            Quad::from_fn(|lane| arbitrary(4 * at + lane)) * squares.sqrt()
        };
        let noise: Vec<Quad> = system.squares.iter().enumerate().map(noise).collect();
        let shares = factor.solve(&noise);
        let squares = shares.iter().zip(&noise).fold(Quad::ZERO, |sum, (&a, &b)| sum + a * b);
        factor.growth = (squares.0.iter().sum::<f64>() / (4 * noise.len()) as f64).max(1.0).sqrt();
        Some(factor)
    }

    fn solve_scaled(&self, columns: &mut Mat<f64>) {
        let mut scratch =
            MemBuffer::new(self.symbolic.solve_in_place_scratch::<f64>(columns.ncols(), Par::Seq));
        LltRef::new(&self.symbolic, &self.values).solve_in_place_with_conj(
            Conj::No,
            columns.as_mut(),
            Par::Seq,
            MemStack::new(&mut scratch),
        );
    }

    pub fn solve(&self, sums: &[Quad]) -> Vec<Quad> {
        if let (SymbolicCholeskyRaw::Simplicial(factor), Some(order)) =
            (self.symbolic.raw(), self.symbolic.perm())
        {
            return self.solve_sparsely(factor.factor(), order.arrays(), sums);
        }
        let mut columns =
            Mat::from_fn(sums.len(), Quad::LANES, |at, lane| sums[at][lane] * self.scales[at]);
        self.solve_scaled(&mut columns);
        (0..sums.len())
            .map(|at| Quad::from_fn(|lane| columns[(at, lane)]) * self.scales[at])
            .collect()
    }

    /// With a very sparse factor, taking the four columns together is ten times as fast as faer.
    fn solve_sparsely(
        &self,
        factor: SymbolicSparseColMatRef<usize>,
        (order, places): (&[usize], &[usize]),
        sums: &[Quad],
    ) -> Vec<Quad> {
        // Each column starts with its diagonal.
        let column = |at: usize| {
            let span = factor.col_range(at);
            let below = factor.row_idx()[span.clone()].iter().zip(&self.values[span.clone()]);
            (1.0 / self.values[span.start], below.skip(1))
        };
        vectorized! {
            let mut x: Vec<Quad> = order.iter().map(|&at| sums[at] * self.scales[at]).collect();
            for at in 0..x.len() {
                let (inverse, below) = column(at);
                let own = x[at] * inverse;
                x[at] = own;
                below.for_each(|(&row, &value)| x[row] -= own * value);
            }
            for at in (0..x.len()).rev() {
                let (inverse, below) = column(at);
                x[at] = below.fold(x[at], |left, (&row, &value)| left - x[row] * value) * inverse;
            }
            places.iter().zip(&self.scales).map(|(&at, &scale)| x[at] * scale).collect()
        }
    }

    /// The columns of the inverse, with zeros for the coefficients that are spare or dropped.
    pub fn inverse(&self) -> Result<Vec<Vec<f64>>> {
        let (size, scales) = (self.scales.len(), &self.scales);
        let cost = (size * self.values.len()) as f64 / 5.0;
        let parts = parallel::map(
            parallel::split(size, 64, 1),
            cost,
            || (),
            |(), wanted| {
                let unit = |at: usize, column: usize| {
                    if at == wanted.start + column { scales[at] } else { 0.0 }
                };
                let mut columns = Mat::from_fn(size, wanted.len(), unit);
                self.solve_scaled(&mut columns);
                let unscaled = |column: faer::ColRef<f64>| {
                    column.iter().zip(scales).map(|(x, y)| x * y).collect()
                };
                Ok(columns.col_iter().map(unscaled).collect::<Vec<Vec<f64>>>())
            },
        )?;
        Ok(parts.into_iter().flatten().collect())
    }
}
