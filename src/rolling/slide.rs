//! The kernel: the cross-products of each step of a tape, on their way to being solved.

use pulp::Simd;

use super::WindowPass;
use super::number::Number;
use super::solve::WindowSolver;
use super::tape::Tape;
use super::track::{Track, TrackView};
use super::work::SolverScratch;
use crate::error::Result;
use crate::numeric::simd::Pack;
use crate::numeric::{parallel, triangle};

/// The cross-products of a tail are held for as many steps as fit in this many vectors, which the
/// cache has room for, and are found again from a checkpoint for the next steps.
const HELD_VECTORS: usize = 1536;
/// The most columns that get a kernel of their own, whose loops are unrolled.
const NARROW: usize = 5;

/// Adds the weighted products of one step of a track to a lower triangle: to `earlier` if that is
/// given, and otherwise to `sums` itself.
#[inline(always)]
pub(super) fn add_row<S: Simd, N: Number<S>>(
    track: TrackView<S>,
    step: usize,
    row: &mut [N],
    earlier: Option<&[N]>,
    sums: &mut [N],
) {
    let weight = N::read(track, 0, step);
    row[0] = N::splat(track.simd, 1.0);
    for a in 0..row.len() {
        let mut weighted = weight;
        if a > 0 {
            row[a] = N::read(track, a, step).if_positive(weight.approx());
            weighted = weight * row[a];
        }
        let pairs = sums[triangle(a)..][..=a].iter_mut().zip(&*row);
        match earlier {
            Some(earlier) => {
                for ((sum, &x), &earlier) in pairs.zip(&earlier[triangle(a)..]) {
                    *sum = weighted.mul_add(x, earlier);
                }
            }
            None => {
                for (sum, &x) in pairs {
                    *sum = weighted.mul_add(x, *sum);
                }
            }
        }
    }
}

/// Slides windows along tapes, and keeps its buffers from one tape to the next.
pub(super) struct Slider<S: Simd, N> {
    checkpoints: Vec<N>,
    held: Vec<N>,
    numbers: Vec<N>,
    sizes: Vec<Pack<S>>,
}

impl<S: Simd, N: Number<S>> Slider<S, N> {
    pub fn new() -> Self {
        Self { checkpoints: Vec::new(), held: Vec::new(), numbers: Vec::new(), sizes: Vec::new() }
    }

    /// Solves the windows of a tape, and says whether they all have the promised digits. `results`
    /// has a column that says which do, and then the pass's own. In double-double, only those that
    /// did not are solved. `SIZE` and `BARE` are those of the [`WindowSolver`].
    #[inline(always)]
    pub fn slide<const SIZE: usize, const BARE: bool>(
        &mut self,
        simd: S,
        pass: &WindowPass,
        tape: &Tape,
        results: &mut Track,
    ) -> Result<bool> {
        let size = if SIZE > 0 { SIZE } else { pass.columns.all.len() };
        let (entries, zero) = (triangle(size), N::splat(simd, 0.0));
        let steps = tape.solved.len();
        let segment = (HELD_VECTORS / entries).max(steps.isqrt()).min(steps);
        let segments = steps.div_ceil(segment);
        self.checkpoints.resize(self.checkpoints.len().max(segments * entries), zero);
        self.held.resize(self.held.len().max(segment * entries), zero);

        // A narrow kernel works on the stack, where the compiler can keep numbers in registers.
        let mut numbers = [zero; 2 * triangle(NARROW) + 4 * NARROW];
        let mut sizes = [zero.approx(); 6 * NARROW];
        let (numbers, sizes) = match SIZE {
            0 => {
                self.numbers.resize(2 * entries + 4 * size, zero);
                self.sizes.resize(6 * size, zero.approx());
                (&mut self.numbers[..], &mut self.sizes[..])
            }
            _ => (&mut numbers[..], &mut sizes[..]),
        };
        let (head, numbers) = numbers.split_at_mut(entries);
        let (row, numbers) = numbers.split_at_mut(size);
        let mut solver = WindowSolver::<S, N, SIZE, BARE>::new(
            simd,
            pass,
            tape,
            results,
            SolverScratch::new(size, numbers, sizes),
        );

        let (entering, leaving) = (tape.head.view(simd), tape.tail.view(simd));
        for (entry, sum) in head.iter_mut().enumerate() {
            *sum = N::read(tape.core.view(simd), 0, entry);
        }
        let mut step = tape.tail_steps;
        for (index, checkpoint) in
            self.checkpoints.chunks_mut(entries).take(segments).enumerate().rev()
        {
            while step > tape.solved.end.min(tape.solved.start + (index + 1) * segment) {
                step -= 1;
                add_row(leaving, step, row, None, head);
            }
            checkpoint[..entries].copy_from_slice(head);
        }
        head.fill(zero);
        for step in 0..tape.solved.start {
            add_row(entering, step, row, None, head);
        }
        for (index, checkpoint) in self.checkpoints.chunks(entries).take(segments).enumerate() {
            if SIZE == 0 {
                parallel::check_interrupt()?;
            }
            let start = tape.solved.start + index * segment;
            let end = tape.solved.end.min(start + segment);
            let with_tail = tape.tail_steps.clamp(start, end) - start;
            let mut later = &checkpoint[..entries];
            for (offset, sums) in self.held.chunks_mut(entries).take(with_tail).enumerate().rev() {
                add_row(leaving, start + offset, row, Some(later), &mut sums[..entries]);
                later = &sums[..entries];
            }
            for step in start..end {
                add_row(entering, step, row, None, head);
                let tail = match step - start {
                    offset if offset < with_tail => &self.held[offset * entries..][..entries],
                    _ => &checkpoint[..entries],
                };
                solver.solve(step, head, tail);
            }
        }
        Ok(solver.is_accurate())
    }
}
