//! The weighted products of scores, only among the columns of each block.

use std::collections::VecDeque;
use std::ops::Range;

use ndarray::{Array2, ArrayView2};

use super::Scores;
use super::bartlett::near;
use crate::error::{Result, require};
use crate::numeric::double::Double;
use crate::numeric::matrix::add_to;
use crate::numeric::parallel;
use crate::numeric::real::Real;
use crate::numeric::simd::vectorized;

/// A column's entries that are still within the lags.
#[derive(Clone, Copy, Default)]
struct Recent {
    count: usize,
    /// The time that theirs are counted from.
    origin: i64,
    total: Double,
    /// The total of each times its time.
    timed: Double,
}

impl Recent {
    #[inline(always)]
    fn add(&mut self, time: i64, x: Double) {
        self.total += x;
        self.timed += x * ((time - self.origin) as f64).into();
    }
}

/// The sums of some rows, and the entries that later rows can still meet.
struct OpenSums<T> {
    size: usize,
    /// For each slot of each block, its products with the earlier entries of each slot.
    sums: Vec<T>,
    recent: Vec<Recent>,
    /// The time, place and value of each entry.
    entries: VecDeque<(i64, usize, Double)>,
}

impl<T: Real> OpenSums<T> {
    /// Forgets the entries up to a time.
    #[inline(always)]
    fn move_past(&mut self, edge: i64) {
        while let Some(&(then, place, x)) = self.entries.front().filter(|first| first.0 <= edge) {
            self.entries.pop_front();
            self.recent[place].count -= 1;
            if self.recent[place].count > 0 {
                self.recent[place].add(then, -x);
            }
        }
    }

    /// Adds an entry's products with the earlier ones of its block, and half that with itself.
    #[inline(always)]
    fn multiply(&mut self, (place, first): (usize, usize), x: T, edge: i64, per_bandwidth: T) {
        let sums = &mut self.sums[place * self.size..][..self.size];
        for (sum, other) in sums.iter_mut().zip(&self.recent[first..]).filter(|(_, x)| x.count > 0)
        {
            let ramp = other.timed + other.total * ((other.origin - edge) as f64).into();
            *sum = *sum + x * per_bandwidth * T::rounded(ramp);
        }
        sums[place - first] = sums[place - first] + x * x * 0.5.into();
    }

    /// Takes in an entry of a column that is in a block. Given the window's edge and one over the
    /// bandwidth, it adds the entry's products too; otherwise it is only there for later ones.
    #[inline(always)]
    fn take(&mut self, at: Option<(usize, usize)>, x: T, (time, window): (i64, Option<(i64, T)>)) {
        let Some((place, first)) = at else { return };
        if let Some((edge, per_bandwidth)) = window {
            self.multiply((place, first), x, edge, per_bandwidth);
        }
        let x = x.widened();
        let own = &mut self.recent[place];
        match own.count {
            0 => (own.origin, own.total, own.timed) = (time, x, Double::ZERO),
            _ => own.add(time, x),
        }
        own.count += 1;
        self.entries.push_back((time, place, x));
    }
}

impl<T: Real> Scores<'_, T> {
    /// The parts of [`Self::products`] that each row of `blocks` picks out, one below another; and
    /// each column's plain sum of squares.
    pub fn within(
        &self,
        blocks: ArrayView2<i64>,
        times: &[i64],
        lags: usize,
    ) -> Result<(Array2<T>, Vec<f64>)> {
        self.check(times, lags)?;
        let (size, mut places) = (blocks.ncols(), vec![None; self.columns]);
        for (place, &column) in blocks.iter().enumerate() {
            require((column as usize) < self.columns, "a block has a column that the scores lack")?;
            places[column as usize] = Some((place, place - place % size));
        }
        let ((rows, width), dense) = (self.dense.dim(), self.dense.as_standard_layout());
        let dense = dense.as_slice().expect("the layout is standard");
        let local: Vec<usize> = (0..width).filter(|&at| places[at].is_some()).collect();
        let per_bandwidth = T::from(lags as f64 + 1.0).recip();
        let work = |(): &mut (), own: Range<usize>| {
            let (sums, recent) =
                (vec![T::default(); blocks.len() * size], vec![Recent::default(); blocks.len()]);
            let mut window = OpenSums { size, sums, recent, entries: VecDeque::new() };
            let mut squares = vec![0.0; self.columns];
            // The rows before these are read only to fill the window.
            let start =
                if lags == 0 || own.is_empty() { own.start } else { near(times, lags, &own).start };
            let mut sparse = self.entries(start..own.end).peekable();
            vectorized! {
                for (row, dense) in (start..own.end).zip(dense[start * width..].chunks_exact(width)) {
                    let (time, counts) = (if lags == 0 { row as i64 } else { times[row] }, row >= own.start);
                    let edge = time - lags as i64 - 1;
                    window.move_past(edge);
                    let now = (time, counts.then_some((edge, per_bandwidth)));
                    for &column in &local {
                        window.take(places[column], dense[column], now);
                    }
                    squares.iter_mut().zip(dense).for_each(|(sum, x)| *sum += f64::from(counts) * x.approx().powi(2));
                    while let Some((_, column, x)) = sparse.next_if(|entry| entry.0 == row) {
                        squares[column] += f64::from(counts) * x.approx().powi(2);
                        window.take(places[column], x, now);
                    }
                }
            }
            Ok((window.sums, squares))
        };
        let chunks = parallel::split(rows, (1 << 15).max(4 * lags).max(4 * self.columns), 1);
        let cost =
            (20.0 * (dense.len() + self.places.len()) as f64, blocks.len() * size * size_of::<T>());
        let (mut sums, squares) = parallel::reduce(
            chunks,
            cost,
            || (),
            work,
            |total, more| {
                add_to(&mut total.0, &more.0);
                add_to(&mut total.1, &more.1);
            },
        )?;
        // Each pair was met once, at its later entry.
        for block in sums.chunks_mut((size * size).max(1)) {
            for (i, j) in (0..size).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                let sum = block[i * size + j] + block[j * size + i];
                (block[i * size + j], block[j * size + i]) = (sum, sum);
            }
        }
        let sums = Array2::from_shape_vec((blocks.len(), size), sums).expect("blocks are square");
        Ok((sums, squares))
    }
}
