//! The root, which makes the working columns orthonormal, as a matrix and as a linear map.
//!
//! Its row for a column has that column's index, whatever the order of elimination.

use ndarray::{Array2, ArrayView2, Axis, s};

use super::units::Unshifter;
use super::{Arrangement, Decomposition};
use crate::error::{Result, require};
use crate::numeric::double::Double;
use crate::numeric::matrix::{product, zeros};
use crate::numeric::real::Real;
use crate::numeric::simd::vectorized;

/// Which rows of a matrix that has one for each whitened column.
#[derive(Clone, Copy, Debug)]
pub enum Rows<'a, T> {
    /// Each of them.
    All,
    /// The shared ones, and then one for each slot of a block, which holds that row of every block.
    /// This loses nothing, and without a wide factor it is the same as all.
    Folded,
    /// These combinations of them.
    Combined(ArrayView2<'a, T>),
}

impl Decomposition {
    /// The model's columns in the row at a place in the order of elimination, with their entries.
    #[inline(always)]
    pub(super) fn root_row(&self, place: usize) -> impl Iterator<Item = (usize, Double)> {
        let ((start, row), order) = (self.root.row(place), self.root.order());
        let lows = if self.is_double { self.root_lo.row(place).1 } else { &[] };
        row.iter().enumerate().map(move |(at, &hi)| {
            (order.column(start + at), Double { hi, lo: lows.get(at).copied().unwrap_or(0.0) })
        })
    }

    /// Where the folded rows belong.
    pub fn arrangement(&self) -> Arrangement {
        let order = self.root.order();
        let blocks = self.basis.blocks.as_ref().map_or(0, |blocks| blocks.count);
        let mut local = Array2::from_elem((blocks, order.slots()), -1);
        for (place, own) in order.locals().iter().enumerate() {
            local[[own.block, place - own.places.start]] = order.column(place) as i64;
        }
        let shared = (order.locals().len()..self.basis.width()).map(|place| order.column(place));
        Arrangement { shared: shared.collect(), local }
    }

    /// Some rows of a matrix with the root's shape, which `fill` writes place by place.
    fn gather<T: Real>(
        &self,
        rows: Rows<T>,
        mut fill: impl FnMut(usize, &mut [T]),
    ) -> Result<Array2<T>> {
        let (width, order) = (self.basis.width(), self.root.order());
        let (local, is_whole) = (order.locals().len(), matches!(rows, Rows::All));
        let folded = |place: usize| match place < local {
            true => width - local + place - order.start(place),
            false => place - local,
        };
        let mut matrix =
            zeros(if is_whole { width } else { width - local + order.slots() }, width)?;
        for place in 0..width {
            let row = if is_whole { order.column(place) } else { folded(place) };
            fill(place, matrix.row_mut(row).into_slice().expect("rows are whole"));
        }
        let Rows::Combined(multiples) = rows else { return Ok(matrix) };
        require(multiples.ncols() == width, "a combination needs each whitened column")?;
        let shared = multiples.select(Axis(1), &self.arrangement().shared);
        let mut combined = product(shared.view(), matrix.slice(s![..width - local, ..]))?;
        for (mut out, multiples) in combined.outer_iter_mut().zip(multiples.outer_iter()) {
            for place in 0..local {
                let share = multiples[order.column(place)];
                for column in (order.start(place)..=place).map(|other| order.column(other)) {
                    out[column] = out[column] + share * matrix[[folded(place), column]];
                }
            }
        }
        Ok(combined)
    }

    /// Some rows of the root.
    pub(super) fn root_rows<T: Real>(&self, rows: Rows<T>) -> Result<Array2<T>> {
        self.gather(rows, |place, out| {
            self.root_row(place).for_each(|(column, x)| out[column] = T::rounded(x));
        })
    }

    /// The same for the user's columns. Those that are aliased are zero.
    pub fn user_root_rows<T: Real>(&self, rows: Rows<T>) -> Result<Array2<T>> {
        let order = self.root.order();
        let ordered = order.apply(&self.basis);
        let mut unshifter = Unshifter::new(&ordered, self.aliased_anchors.clone());
        self.gather(rows, |place, out| {
            let (start, rounded) = self.user_root.row(place);
            let mut put = |at: usize, x: Double| {
                let column = order.column(start + at);
                if self.pivots[column] > 0.0 {
                    out[column] = T::rounded(x.scaled(self.basis.columns[column].scale));
                }
            };
            if !T::IS_PRECISE || self.pivots[order.column(place)] == 0.0 {
                return rounded.iter().enumerate().for_each(|(at, &x)| put(at, x.into()));
            }
            vectorized! {
                let mut row: Vec<Double> = self.root_row(place).map(|(_, x)| x).collect();
                let normalizer = row.pop().expect("a row has its diagonal");
                let per_normalizer = normalizer.recip();
                row.iter_mut().for_each(|x| *x = *x * per_normalizer);
                for (at, &x) in unshifter.unshift(start, &row).iter().enumerate() {
                    put(at, x * normalizer);
                }
            }
        })
    }

    /// Each row of a matrix, times the root's transpose.
    pub(super) fn whiten<T: Real>(&self, working: ArrayView2<T>) -> Result<Array2<T>> {
        let (order, shared) = (self.root.order(), self.arrangement().shared);
        let root = self.root_rows::<T>(Rows::Folded)?;
        let on_shared = product(working, root.slice(s![..shared.len(), ..]).t())?;
        if order.locals().is_empty() {
            return Ok(on_shared);
        }
        let mut whitened = zeros(working.nrows(), working.ncols())?;
        for ((mut out, row), own) in
            whitened.outer_iter_mut().zip(working.outer_iter()).zip(on_shared.outer_iter())
        {
            shared.iter().zip(own).for_each(|(&column, &x)| out[column] = x);
            for place in 0..order.locals().len() {
                let parts = self.root_row(place).map(|(column, x)| T::rounded(x) * row[column]);
                out[order.column(place)] = parts.fold(T::default(), |sum, part| sum + part);
            }
        }
        Ok(whitened)
    }

    /// The root times a vector, or its transpose times it.
    pub(super) fn root_times(&self, vector: &[Double], is_transposed: bool) -> Vec<Double> {
        let mut out = vec![Double::ZERO; self.basis.width()];
        vectorized! {
            for place in 0..out.len() {
                let row = self.root.order().column(place);
                for (column, x) in self.root_row(place) {
                    let (from, to) = if is_transposed { (row, column) } else { (column, row) };
                    out[to] += x * vector[from];
                }
            }
        }
        out
    }
}
