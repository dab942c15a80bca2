//! Scratch memory for kernels.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

use super::simd::MAX_LANES;

/// Each thread keeps a few small allocations for reuse, since the allocator is the largest cost
/// of a small fit.
const SPARES: usize = 16;
const LARGEST_SPARE: usize = 4096;

thread_local! {
    static SPARE: RefCell<Vec<Vec<f64>>> = const { RefCell::new(Vec::new()) };
}

/// Zeroed `f64`s that start on a cache line.
#[derive(Default)]
pub struct Buffer {
    storage: Vec<f64>,
    start: usize,
}

impl Buffer {
    pub fn zeros(len: usize) -> Self {
        if len == 0 {
            return Self::default();
        }
        let size = len + MAX_LANES;
        let mut storage = match size {
            ..=LARGEST_SPARE => {
                let mut storage = SPARE.with_borrow_mut(Vec::pop).unwrap_or_default();
                storage.clear();
                storage.reserve_exact(size);
                storage.resize(size, 0.0);
                storage
            }
            _ => vec![0.0; size],
        };
        // Skipping to the boundary is several times cheaper than an aligned allocation.
        let start = storage.as_ptr().align_offset(size_of::<[f64; MAX_LANES]>()).min(MAX_LANES);
        storage.truncate(start + len);
        Self { storage, start }
    }
}

impl Deref for Buffer {
    type Target = [f64];
    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &self.storage[self.start..]
    }
}

impl DerefMut for Buffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.storage[self.start..]
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if (1..=LARGEST_SPARE).contains(&self.storage.capacity()) {
            SPARE.with_borrow_mut(|spare| {
                if spare.len() < SPARES {
                    spare.push(std::mem::take(&mut self.storage));
                }
            });
        }
    }
}
