//! Columns borrowed from their owner, of any number type and layout.

use std::ops::Range;

use ndarray::{ArrayBase, ArrayView1, Ix1, ViewRepr};

use super::Ahead;
use crate::numeric::ROUNDOFF;
use crate::numeric::simd::{MAX_LANES, vectorized};

/// `ArrayView1`, spelt out so that a column of a long lifetime serves as one of a shorter.
type View<'a, T> = ArrayBase<ViewRepr<&'a T>, Ix1, T>;

/// Bits packed as Arrow packs them, the least significant first.
#[derive(Clone, Copy, Debug)]
pub struct Bits<'a> {
    /// The packed bits.
    pub bytes: &'a [u8],
    /// How many bits to skip.
    pub offset: usize,
    /// How many bits there are.
    pub len: usize,
}

impl Bits<'_> {
    #[inline(always)]
    fn get(&self, index: usize) -> bool {
        let bit = self.offset + index;
        self.bytes[bit / 8] >> (bit % 8) & 1 == 1
    }

    /// Up to 56 bits from `index` on.
    #[inline(always)]
    fn word(&self, index: usize) -> u64 {
        let bit = self.offset + index;
        let rest = &self.bytes[bit / 8..];
        let word = match rest.first_chunk() {
            Some(bytes) => u64::from_le_bytes(*bytes),
            None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        word >> (bit % 8)
    }
}

/// Which rows to read.
#[derive(Clone, Debug)]
pub enum Rows<'a> {
    /// Consecutive rows.
    Span(Range<usize>),
    /// These rows, in ascending order.
    Picked(&'a [usize]),
}

impl<'a> Rows<'a> {
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Span(span) => span.len(),
            Self::Picked(rows) => rows.len(),
        }
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> usize {
        match self {
            Self::Span(span) => span.start + index,
            Self::Picked(rows) => rows[index],
        }
    }

    #[inline(always)]
    pub(crate) fn slice(&self, part: Range<usize>) -> Rows<'a> {
        match self {
            Self::Span(span) => Self::Span(span.start + part.start..span.start + part.end),
            Self::Picked(rows) => Self::Picked(&rows[part]),
        }
    }

    /// How many of the rows come before row `end`.
    #[inline(always)]
    fn count_before(&self, end: usize) -> usize {
        match self {
            Self::Span(span) => end.min(span.end) - span.start,
            Self::Picked(rows) if rows.last() < Some(&end) => rows.len(),
            Self::Picked(rows) => rows.partition_point(|&row| row < end),
        }
    }
}

macro_rules! values {
    ($($variant:ident($type:ty)),*) => {
        /// A run of values, with any stride.
        #[derive(Clone, Copy, Debug)]
        #[allow(missing_docs)]
        pub enum Values<'a> {
            $($variant(View<'a, $type>),)*
            Bits(Bits<'a>),
        }

        $(impl<'a> From<ArrayView1<'a, $type>> for Values<'a> {
            fn from(view: ArrayView1<'a, $type>) -> Self {
                Self::$variant(view)
            }
        })*

        impl Values<'_> {
            fn len(&self) -> usize {
                match self {
                    $(Self::$variant(view) => view.len(),)*
                    Self::Bits(bits) => bits.len,
                }
            }

            /// The address of the first value, and the bytes from one to the next.
            #[inline(always)]
            fn memory(&self) -> (usize, isize) {
                match self {
                    $(Self::$variant(view) => {
                        (view.as_ptr().addr(), view.strides()[0] * size_of::<$type>() as isize)
                    })*
                    Self::Bits(_) => (0, 0),
                }
            }

            #[inline(always)]
            fn read(&self, start: usize, rows: &Rows, out: &mut [f64]) {
                match self {
                    $(Self::$variant(view) => convert(view, start, rows, out, |x| x as f64),)*
                    Self::Bits(bits) => for (index, out) in out.iter_mut().enumerate() {
                        *out = u8::from(bits.get(rows.get(index) - start)).into();
                    },
                }
            }
        }
    };
}
values!(
    F64(f64),
    F32(f32),
    I64(i64),
    I32(i32),
    I16(i16),
    I8(i8),
    U64(u64),
    U32(u32),
    U16(u16),
    U8(u8)
);

/// Copies `rows` out of a view whose first row is `start`.
#[inline(always)]
fn convert<T: Copy>(
    view: &ArrayView1<T>,
    start: usize,
    rows: &Rows,
    out: &mut [f64],
    to_f64: impl Fn(T) -> f64,
) {
    match rows {
        Rows::Picked(rows) => {
            out.iter_mut().zip(*rows).for_each(|(out, &row)| *out = to_f64(view[row - start]));
        }
        Rows::Span(span) => match view.as_slice() {
            Some(slice) => {
                let slice = &slice[span.start - start..span.end - start];
                out.iter_mut().zip(slice).for_each(|(out, &value)| *out = to_f64(value));
            }
            None => {
                let (first, out) = (span.start - start, &mut out[..span.len()]);
                assert!(first + out.len() <= view.len());
                // SAFETY: the assertion covers every index. Checking each would halve the speed.
                let at = |index: usize| to_f64(unsafe { *view.uget(first + index) });
                let (lines, rest) = out.as_chunks_mut::<MAX_LANES>();
                for (line, out) in lines.iter_mut().enumerate() {
                    *out = std::array::from_fn(|lane| at(line * MAX_LANES + lane));
                }
                for (index, out) in rest.iter_mut().enumerate() {
                    *out = at(lines.len() * MAX_LANES + index);
                }
            }
        },
    }
}

/// Which values are missing, besides NaNs.
#[derive(Clone, Copy, Debug)]
pub enum Missing<'a> {
    /// No others.
    None,
    /// Those whose bit is clear, as in Arrow.
    Unless(Bits<'a>),
    /// Those whose byte is set, as in NumPy's masked arrays.
    Where(View<'a, u8>),
}

impl Missing<'_> {
    #[inline(always)]
    fn blank(&self, start: usize, rows: &Rows, out: &mut [f64]) {
        const WORD: usize = 32;
        let blank_if = |missing: bool, out: &mut f64| *out = if missing { f64::NAN } else { *out };
        match (self, rows) {
            (Self::None, _) => {}
            (Self::Unless(valid), Rows::Span(span)) => {
                for (word, out) in out.chunks_mut(WORD).enumerate() {
                    let word = valid.word(span.start - start + word * WORD);
                    for (bit, out) in out.iter_mut().enumerate() {
                        blank_if(word >> bit & 1 == 0, out);
                    }
                }
            }
            (Self::Unless(valid), Rows::Picked(rows)) => {
                for (out, &row) in out.iter_mut().zip(*rows) {
                    blank_if(!valid.get(row - start), out);
                }
            }
            (Self::Where(mask), _) => match (mask.as_slice(), rows) {
                (Some(mask), Rows::Span(span)) => {
                    for (out, &masked) in out.iter_mut().zip(&mask[span.start - start..]) {
                        blank_if(masked != 0, out);
                    }
                }
                _ => {
                    for (index, out) in out.iter_mut().enumerate() {
                        blank_if(mask[rows.get(index) - start] != 0, out);
                    }
                }
            },
        }
    }
}

#[derive(Clone, Debug)]
struct Chunk<'a> {
    rows: Range<usize>,
    values: Values<'a>,
    missing: Missing<'a>,
}

/// A column of numbers or level codes, in one or more chunks. NaN is missing.
#[derive(Clone, Debug, Default)]
pub struct Column<'a> {
    chunks: Vec<Chunk<'a>>,
    recoding: Option<&'a [f64]>,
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
        Self { chunks: vec![Chunk { rows: 0..values.len(), values, missing }], recoding: None }
    }

    /// Appends a chunk.
    pub fn push(&mut self, values: Values<'a>, missing: Missing<'a>) {
        let rows = self.len()..self.len() + values.len();
        self.chunks.push(Chunk { rows, values, missing });
    }

    /// Reads each code as its entry in `table`. Codes outside the table are missing.
    pub fn recoded(self, table: &'a [f64]) -> Self {
        Self { recoding: Some(table), ..self }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.chunks.last().map_or(0, |chunk| chunk.rows.end)
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The relative rounding that the stored values carry.
    pub(crate) fn rounding(&self) -> f64 {
        let is_single = self.chunks.iter().any(|chunk| matches!(chunk.values, Values::F32(_)));
        if is_single { f64::from(f32::EPSILON) / 2.0 } else { ROUNDOFF }
    }

    #[inline(always)]
    fn chunk_at(&self, row: usize) -> &Chunk<'a> {
        match &self.chunks[..] {
            [only] => only,
            chunks => &chunks[chunks.partition_point(|chunk| chunk.rows.end <= row)],
        }
    }

    /// The rows in place, if they are plain consecutive `f64`s.
    #[inline(always)]
    pub(crate) fn borrow(&self, rows: &Rows) -> Option<&'a [f64]> {
        let (Rows::Span(span), None) = (rows, self.recoding) else { return None };
        let chunk = self.chunk_at(span.start);
        let (Values::F64(view), Missing::None) = (chunk.values, chunk.missing) else { return None };
        view.to_slice()?.get(span.start - chunk.rows.start..span.end - chunk.rows.start)
    }

    /// Notes the memory that some rows take, unless they lie too far apart to fetch in bulk.
    #[inline(always)]
    pub(crate) fn look_ahead(&self, rows: &Range<usize>, widest: usize, ahead: &mut Ahead) {
        if rows.start < self.len() {
            let chunk = self.chunk_at(rows.start);
            let (address, step) = chunk.values.memory();
            if let Some(step) =
                usize::try_from(step).ok().filter(|step| (1..=widest).contains(step))
            {
                ahead.add(address + (rows.start - chunk.rows.start) * step, rows.len() * step);
            }
        }
    }

    /// Copies the rows into `out`, with NaN where they are missing.
    pub fn read(&self, rows: &Rows, out: &mut [f64]) {
        vectorized! {
            let mut done = 0;
            while done < rows.len() {
                let rest = rows.slice(done..rows.len());
                let chunk = self.chunk_at(rest.get(0));
                let count = rest.count_before(chunk.rows.end);
                let (part, out) = (rest.slice(0..count), &mut out[done..done + count]);
                chunk.values.read(chunk.rows.start, &part, out);
                chunk.missing.blank(chunk.rows.start, &part, out);
                done += count;
            }
            if let Some(table) = self.recoding {
                for code in &mut out[..done] {
                    let entry = table.get(*code as u32 as usize).filter(|_| *code >= 0.0);
                    *code = entry.copied().unwrap_or(f64::NAN);
                }
            }
        }
    }
}
