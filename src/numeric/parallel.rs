//! Scoped threads. There is no pool, so a forked child has nothing to hang on.

use std::cell::RefCell;
use std::num::NonZero;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};
use std::thread;
use std::time::Duration;

use crate::error::{Error, Result};

/// The least work, in nanoseconds, that repays starting a thread.
pub const WORK_PER_THREAD: f64 = 100_000.0;

static CHOSEN_THREADS: AtomicUsize = AtomicUsize::new(0);
static INTERRUPT_CHECK: OnceLock<fn() -> bool> = OnceLock::new();

/// joblib and Dask cap their workers through `OMP_NUM_THREADS`.
static DEFAULT_THREADS: LazyLock<usize> = LazyLock::new(|| {
    ["LINMOD_THREADS", "OMP_NUM_THREADS"]
        .iter()
        .find_map(|name| std::env::var(name).ok()?.parse::<NonZero<usize>>().ok())
        .or_else(|| thread::available_parallelism().ok())
        .map_or(1, NonZero::get)
});

thread_local! {
    /// While this thread shares some work with others: whether that work has been interrupted.
    static SHARED_STOP: RefCell<Option<Arc<AtomicBool>>> = const { RefCell::new(None) };
}

/// Caps the threads of every later call; zero restores the default. Results do not depend on it.
pub fn set_threads(count: usize) {
    CHOSEN_THREADS.store(count, Relaxed);
}

/// The cap on threads: as set, or else `LINMOD_THREADS`, `OMP_NUM_THREADS` or the cores.
pub fn threads() -> usize {
    NonZero::new(CHOSEN_THREADS.load(Relaxed)).map_or_else(|| *DEFAULT_THREADS, NonZero::get)
}

/// Installs, once, a check that the calling thread polls during long work. `true` stops the work.
pub fn set_interrupt_check(check: fn() -> bool) {
    INTERRUPT_CHECK.get_or_init(|| check);
}

/// Fails if the interrupt check asks to stop.
pub fn check_interrupt() -> Result<()> {
    // Once the check has asked, it is left alone, so that it can keep its reason for asking.
    if SHARED_STOP.with_borrow(|stop| stop.as_ref().is_some_and(|stop| stop.load(Relaxed))) {
        return Err(Error::Interrupted);
    }
    if INTERRUPT_CHECK.get().is_some_and(|interrupted| interrupted()) {
        // Only the calling thread hears of an interrupt, so it passes the word on.
        SHARED_STOP.with_borrow(|stop| stop.iter().for_each(|stop| stop.store(true, Relaxed)));
        return Err(Error::Interrupted);
    }
    Ok(())
}

/// Splits `0..len` into a power of two of even pieces, each at least `least` long and starting
/// on a multiple of `step`. The split does not depend on the threads, so neither do any sums.
pub fn split(len: usize, least: usize, step: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
    let pieces = 1 << (len / least.max(1)).max(1).ilog2();
    let size = len.div_ceil(pieces).next_multiple_of(step).max(step);
    (0..len.div_ceil(size).max(1)).map(move |piece| piece * size..len.min((piece + 1) * size))
}

/// Runs `work` on every task, and returns the results, or the earliest failure, in task order.
/// Each thread has its own `scratch`. `nanoseconds` is a rough cost of all the tasks together.
pub fn map<T: Send, S, R: Send>(
    tasks: impl ExactSizeIterator<Item = T> + Send,
    nanoseconds: f64,
    scratch: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    // Starting threads is serial, so the best number grows as the root of the work.
    let worthwhile = (2.0 * nanoseconds / WORK_PER_THREAD).sqrt() as usize;
    let count = threads().min(tasks.len()).min(worthwhile);
    if count <= 1 || SHARED_STOP.with_borrow(Option::is_some) {
        let mut scratch = scratch();
        let polls = nanoseconds > WORK_PER_THREAD;
        return tasks
            .map(|task| {
                if polls {
                    check_interrupt()?;
                }
                work(&mut scratch, task)
            })
            .collect();
    }

    let queue = Mutex::new(tasks.enumerate());
    let (failed, stop) = (AtomicBool::new(false), Arc::new(AtomicBool::new(false)));
    let drain = || {
        SHARED_STOP.set(Some(stop.clone()));
        let (mut scratch, mut done) = (scratch(), Vec::new());
        while !failed.load(Relaxed) {
            let next = queue.lock().unwrap_or_else(PoisonError::into_inner).next();
            let Some((index, task)) = next else { break };
            let result = check_interrupt().and_then(|()| work(&mut scratch, task));
            failed.fetch_or(result.is_err(), Relaxed);
            done.push((index, result));
        }
        done
    };
    let mut done = thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        for sender in std::iter::repeat_n(sender, count - 1) {
            // If the system refuses a thread, the others do its share.
            let _ = thread::Builder::new().spawn_scoped(scope, move || sender.send(drain()).ok());
        }
        let mut done = drain();
        loop {
            match receiver.recv_timeout(Duration::from_millis(50)) {
                Ok(more) => done.extend(more),
                Err(RecvTimeoutError::Timeout) => drop(check_interrupt()),
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        SHARED_STOP.set(None);
        done
    });
    if stop.load(Relaxed) {
        return Err(Error::Interrupted);
    }
    done.sort_unstable_by_key(|&(index, _)| index);
    done.into_iter().map(|(_, result)| result).collect()
}

/// Like [`map`], but folds the results in task order, holding few at a time if each has
/// many `bytes`. There must be at least one task.
pub fn reduce<T: Send, S, R: Send>(
    mut tasks: impl ExactSizeIterator<Item = T> + Send,
    (nanoseconds, bytes): (f64, usize),
    scratch: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, T) -> Result<R> + Sync,
    mut fold: impl FnMut(&mut R, R),
) -> Result<R> {
    const HELD_BYTES: usize = 4 << 20;
    if tasks.len() == 1 {
        return work(&mut scratch(), tasks.next().expect("there is one task"));
    }
    let each = nanoseconds / tasks.len() as f64;
    let wave = (HELD_BYTES / bytes.max(1)).max(1).next_multiple_of(threads());
    let mut total = None;
    while tasks.len() > 0 {
        let cost = each * wave.min(tasks.len()) as f64;
        for result in map(tasks.by_ref().take(wave), cost, &scratch, &work)? {
            match &mut total {
                Some(total) => fold(total, result),
                None => total = Some(result),
            }
        }
    }
    Ok(total.expect("there is a task"))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn a_check_that_has_asked_to_stop_is_not_polled_while_other_threads_finish() {
        thread_local!(static POLLS: Cell<Option<u32>> = const { Cell::new(None) });
        set_interrupt_check(|| POLLS.replace(POLLS.get().map(|polls| polls + 1)).is_some());
        set_threads(2);
        let (caller, both) = (thread::current().id(), Barrier::new(2));
        let work = |(): &mut (), _| {
            both.wait();
            match thread::current().id() == caller {
                true => POLLS.set(Some(0)),
                false => thread::sleep(Duration::from_millis(300)),
            }
            check_interrupt()
        };
        assert_eq!(map(0..2, 1e9, || (), work), Err(Error::Interrupted));
        assert_eq!(POLLS.take(), Some(1));
    }
}
