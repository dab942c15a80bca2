//! Fetching the next block from memory while the current one is being multiplied.

use std::ops::Range;

use crate::numeric::simd::prefetch;

/// Bytes in a cache line.
const LINE: usize = 64;

/// The addresses of the next block.
#[derive(Default)]
pub(crate) struct Ahead {
    regions: Vec<Range<usize>>,
    lines: usize,
    /// How many eighths of the lines the reader fetches, before any kernel.
    eighths_read: usize,
}

impl Ahead {
    pub(super) fn with_reader_fetching(eighths_read: usize) -> Self {
        Self { eighths_read, ..Self::default() }
    }

    pub fn clear(&mut self) {
        self.regions.clear();
        self.lines = 0;
    }

    /// Adds the memory of one column. Those of a row-major matrix share the first one's.
    #[inline(always)]
    pub fn add(&mut self, address: usize, bytes: usize) {
        if !self.regions.last().is_some_and(|last| last.contains(&address)) {
            self.regions.push(address..address.saturating_add(bytes));
            self.lines += bytes.div_ceil(LINE);
        }
    }

    /// Adds some rows of a row-major matrix, given one of its columns. Short rows share their lines
    /// with others, and the processor foresees those by itself.
    pub fn add_rows(&mut self, address: usize, step: usize, rows: &[usize]) {
        let Some(last) = rows.last().map(|row| address + row * step) else { return };
        if step >= LINE && !self.regions.last().is_some_and(|region| region.contains(&last)) {
            for start in rows.iter().map(|row| address + row * step) {
                self.regions.push(start - start % LINE..start + step);
                self.lines += (start % LINE + step).div_ceil(LINE);
            }
        }
    }

    /// The lines that the reader fetches itself, in so many equal parts.
    #[inline(always)]
    pub(super) fn first_in_parts(&self, parts: usize) -> Parts<'_> {
        self.after(0, self.lines * self.eighths_read / 8, parts)
    }

    /// The other lines in so many equal parts. A kernel spreads these over its work, since a burst
    /// of fetches would hold up its own loads.
    #[inline(always)]
    pub fn in_parts(&self, parts: usize) -> Parts<'_> {
        let first = self.lines * self.eighths_read / 8;
        self.after(first, self.lines - first, parts)
    }

    #[inline(always)]
    fn after(&self, first: usize, lines: usize, parts: usize) -> Parts<'_> {
        let (mut current, mut later, mut skipped) = (0..0, self.regions.iter(), first * LINE);
        for region in later.by_ref() {
            if skipped < region.len() {
                current = region.start + skipped..region.end;
                break;
            }
            skipped -= region.len();
        }
        Parts { current, later, size: lines.div_ceil(parts.max(1)) }
    }
}

/// The lines of some regions, fetched a few at a time.
pub(crate) struct Parts<'a> {
    current: Range<usize>,
    later: std::slice::Iter<'a, Range<usize>>,
    size: usize,
}

impl Parts<'_> {
    #[inline(always)]
    pub fn fetch_part(&mut self) {
        for _ in 0..self.size {
            if self.current.is_empty() {
                let Some(next) = self.later.next() else { return };
                self.current = next.clone();
            }
            prefetch(self.current.start);
            self.current.start += LINE;
        }
    }
}
