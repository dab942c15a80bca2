//! Fetching the next block from memory while the current one is being multiplied.

use crate::numeric::simd::prefetch;

/// Bytes in a cache line.
const LINE: usize = 64;
/// Lines in a stretch: as many as a kernel has steps in a run.
const STRETCH_LINES: usize = 32;
const STRETCH: usize = STRETCH_LINES * LINE;

/// The memory of the next block, as the addresses of equal stretches.
#[derive(Default)]
pub(crate) struct Ahead {
    stretches: Vec<usize>,
    /// The last region added, which the other columns of a row-major matrix share.
    covered: std::ops::Range<usize>,
    /// Stretches handed out, and the kernel's runs so far and in all.
    taken: usize,
    run: usize,
    runs: usize,
}

impl Ahead {
    pub fn clear(&mut self) {
        self.stretches.clear();
        (self.covered, self.taken) = (0..0, 0);
    }

    /// Adds the memory of one column.
    #[inline(always)]
    pub fn add(&mut self, address: usize, bytes: usize) {
        if !self.covered.contains(&address) {
            self.covered = address..address.saturating_add(bytes);
            for stretch in 0..bytes.div_ceil(STRETCH) {
                self.stretches.push(address.wrapping_add(stretch * STRETCH));
            }
        }
    }

    /// Spreads the stretches over a kernel's runs. Those that do not fit are fetched at once.
    #[inline(always)]
    pub fn share_among(&mut self, runs: usize) {
        (self.run, self.runs) = (0, runs);
        while self.stretches.len() > 2 * runs {
            let stretch = self.stretches.pop().unwrap_or_default();
            (0..STRETCH_LINES).for_each(|line| prefetch(stretch + line * LINE));
        }
    }

    /// The lines in so many equal parts, for a kernel that has no runs.
    #[inline(always)]
    pub fn in_parts(&self, parts: usize) -> Parts<'_> {
        let size = (self.stretches.len() * STRETCH_LINES).div_ceil(parts.max(1));
        Parts { stretches: &self.stretches, size, line: 0 }
    }

    /// The share of the next run.
    #[inline(always)]
    pub fn next_share(&mut self) -> Share {
        self.run += 1;
        let mut take = || {
            let is_due = self.taken * self.runs < self.run * self.stretches.len();
            let stretch = self.stretches.get(self.taken).filter(|_| is_due);
            self.taken += usize::from(stretch.is_some());
            // With nothing due, the fetches go to memory that is in the cache already.
            stretch.map_or((self.stretches.as_ptr().addr(), 0), |&stretch| (stretch, LINE))
        };
        Share([take(), take()])
    }
}

/// Two stretches, each as its next address and its step.
pub(crate) struct Share([(usize, usize); 2]);

impl Share {
    /// Fetches one more line of each.
    #[inline(always)]
    pub fn step(&mut self) {
        for (address, step) in &mut self.0 {
            prefetch(*address);
            *address = address.wrapping_add(*step);
        }
    }
}

/// The lines of some stretches, fetched a few at a time.
pub(crate) struct Parts<'a> {
    stretches: &'a [usize],
    size: usize,
    line: usize,
}

impl Parts<'_> {
    #[inline(always)]
    pub fn fetch_part(&mut self) {
        for line in self.line..self.line + self.size {
            if let Some(stretch) = self.stretches.get(line / STRETCH_LINES) {
                prefetch(stretch.wrapping_add(line % STRETCH_LINES * LINE));
            }
        }
        self.line += self.size;
    }
}
