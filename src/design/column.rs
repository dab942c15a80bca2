//! Columns borrowed from their owner, in one or more chunks.

use std::ops::Range;

use ndarray::ArrayView1;

use super::{Ahead, Missing, Values};
use crate::numeric::ROUNDOFF;
use crate::numeric::simd::{MAX_LANES, vectorized};

#[derive(Clone, Debug)]
struct Chunk<'a> {
    rows: Range<usize>,
    /// Where its first row is among the values.
    first: usize,
    values: Values<'a>,
    missing: Missing<'a>,
}

impl Chunk<'_> {
    #[inline(always)]
    fn place_of(&self, row: usize) -> usize {
        self.first + row - self.rows.start
    }
}

/// A column of numbers or level codes, in one or more chunks. NaN is missing.
#[derive(Clone, Debug, Default)]
pub struct Column<'a> {
    chunks: Vec<Chunk<'a>>,
    recoding: Option<&'a [f64]>,
    /// The stored rows that it consists of, in ascending order, if not all of them.
    pub(super) picks: Option<&'a [usize]>,
    /// Whether the values have been stored as `f32`.
    pub(super) is_single: bool,
}

impl<'a, T> From<ArrayView1<'a, T>> for Column<'a>
where
    Values<'a>: From<ArrayView1<'a, T>>,
{
    fn from(view: ArrayView1<'a, T>) -> Self {
        Self::new(view.into(), Missing::None)
    }
}

impl<'a> Column<'a> {
    /// A column of one chunk.
    pub fn new(values: Values<'a>, missing: Missing<'a>) -> Self {
        let mut column = Self { chunks: Vec::with_capacity(1), ..Self::default() };
        column.push(values, missing);
        column
    }

    /// Appends a chunk.
    pub fn push(&mut self, values: Values<'a>, missing: Missing<'a>) {
        let rows = self.len()..self.len() + values.len();
        self.is_single |= matches!(values, Values::F32(_));
        self.chunks.push(Chunk { rows, first: 0, values, missing });
    }

    /// Reads each code as its entry in `table`. Codes outside the table are missing.
    pub fn recoded(self, table: &'a [f64]) -> Self {
        Self { recoding: Some(table), ..self }
    }

    /// Marks the column as a copy of another, whose rounding it carries.
    pub(crate) fn copied_from(self, original: &Column) -> Self {
        Self { is_single: original.is_single, ..self }
    }

    /// A view of some of its rows, in ascending order. It must not be a slice or a view already.
    pub(crate) fn picking(&self, rows: &'a [usize]) -> Self {
        Self { picks: Some(rows), ..self.clone() }
    }

    /// Some of the rows.
    pub(crate) fn slice(&self, rows: &Range<usize>) -> Self {
        if let Some(picks) = self.picks {
            return self.picking(&picks[rows.clone()]);
        }
        let before = self.chunks.partition_point(|chunk| chunk.rows.end <= rows.start);
        let within = self.chunks[before..].iter().take_while(|chunk| chunk.rows.start < rows.end);
        let part = |chunk: &Chunk<'a>| {
            let (start, end) = (chunk.rows.start.max(rows.start), chunk.rows.end.min(rows.end));
            Chunk {
                rows: start - rows.start..end - rows.start,
                first: chunk.place_of(start),
                ..*chunk
            }
        };
        Self { chunks: within.map(part).collect(), ..*self }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        let stored = self.chunks.last().map_or(0, |chunk| chunk.rows.end);
        self.picks.map_or(stored, |picks| picks.len().min(stored))
    }

    /// Whether each value lies next to the one before, unlike those of a row-major matrix.
    pub(crate) fn is_consecutive(&self) -> bool {
        self.chunks.iter().all(|chunk| chunk.values.memory().1.unsigned_abs() <= size_of::<f64>())
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The relative rounding of values that were stored as `f32`. Whole numbers that `f32` holds, and
    /// values that leave its last bits unused, such as 0.25, show no sign of having been rounded.
    pub(crate) fn rounding(values: &[f64], keep: &[f64]) -> f64 {
        const LAST_SIX_BITS: u64 = 0b11_1111 << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS);
        let is_rounded = |(&x, &keep): (&f64, &f64)| {
            let is_whole = (x == x.trunc()) & (x.abs() <= f64::from(1 << f32::MANTISSA_DIGITS));
            (keep > 0.0) & !is_whole & (x.to_bits() & LAST_SIX_BITS != 0)
        };
        let any = vectorized! { values.iter().zip(keep).fold(false, |any, x| any | is_rounded(x)) };
        if any { f64::from(f32::EPSILON) / 2.0 } else { ROUNDOFF }
    }

    #[inline(always)]
    fn chunk_at(&self, row: usize) -> &Chunk<'a> {
        match &self.chunks[..] {
            [only] => only,
            chunks => &chunks[chunks.partition_point(|chunk| chunk.rows.end <= row)],
        }
    }

    /// Some rows in place, if they are plain consecutive `f64`s, with the rest of their chunk. Any
    /// values that follow may pad them to whole vectors.
    #[inline(always)]
    pub(crate) fn borrow(&self, rows: &Range<usize>) -> Option<&'a [f64]> {
        let chunk = self.chunk_at(rows.start);
        if self.recoding.is_some() || self.picks.is_some() || rows.end > chunk.rows.end {
            return None;
        }
        let (Values::F64(view), Missing::None) = (chunk.values, chunk.missing) else { return None };
        let len = (chunk.rows.end - rows.start).max(rows.len().next_multiple_of(MAX_LANES));
        view.to_slice()?[chunk.place_of(rows.start)..].get(..len)
    }

    /// All its stored values, picked or not, if they are plain `f64`s in one chunk, at any stride.
    #[inline(always)]
    pub(super) fn as_plain(&self) -> Option<ArrayView1<'a, f64>> {
        match self.chunks[..] {
            [Chunk { first: 0, values: Values::F64(view), missing: Missing::None, .. }] => {
                self.recoding.is_none().then_some(view)
            }
            _ => None,
        }
    }

    /// Notes the memory that some rows take, unless they lie too far apart to fetch in bulk.
    #[inline(always)]
    pub(crate) fn look_ahead(&self, rows: &Range<usize>, widest: usize, ahead: &mut Ahead) {
        if rows.start >= self.len() {
            return;
        }
        let chunk = self.chunk_at(rows.start);
        let (address, step) = chunk.values.memory();
        let Some(step) = usize::try_from(step).ok().filter(|step| (1..=widest).contains(step))
        else {
            return;
        };
        match self.picks {
            None => ahead.add(address + chunk.place_of(rows.start) * step, rows.len() * step),
            Some(picks) if self.chunks.len() == 1 => {
                ahead.add_rows(address, step, &picks[rows.start..rows.end.min(picks.len())]);
            }
            Some(_) => {}
        }
    }

    /// Copies the rows into `out`, with NaN where they are missing.
    pub(crate) fn read(&self, rows: &Range<usize>, out: &mut [f64]) {
        vectorized! {
            let mut done = self.picks.map_or(0, |picks| self.pick(&picks[rows.clone()], out));
            while done < rows.len() {
                let chunk = self.chunk_at(rows.start + done);
                let (first, end) = (chunk.place_of(rows.start + done), chunk.rows.end.min(rows.end) - rows.start);
                chunk.values.read(first, &mut out[done..end]);
                chunk.missing.blank(first, &mut out[done..end]);
                done = end;
            }
            if let Some(table) = self.recoding {
                for code in &mut out[..done] {
                    let entry = table.get(*code as u32 as usize).filter(|_| *code >= 0.0);
                    *code = entry.copied().unwrap_or(f64::NAN);
                }
            }
        }
    }

    /// Copies some stored rows into `out`, and returns their number.
    fn pick(&self, rows: &[usize], out: &mut [f64]) -> usize {
        let mut done = 0;
        while let rest @ [next, ..] = &rows[done..] {
            let chunk = self.chunk_at(*next);
            let own = &rest[..rest.partition_point(|&row| row < chunk.rows.end)];
            chunk.values.pick(own, chunk.rows.start, &mut out[done..]);
            if !matches!(chunk.missing, Missing::None) {
                for (row, out) in own.iter().zip(out[done..].chunks_mut(1)) {
                    chunk.missing.blank(row - chunk.rows.start, out);
                }
            }
            done += own.len();
        }
        done
    }
}
