"""Timing, data and the machine's limits, for the benchmark scripts."""

import gc
import os
import platform
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from linmod import _core

# Long enough for a BLAS's spinning threads to fall asleep.
SETTLE_SECONDS = 0.3


def best_time(job, seconds=0.6, settle=SETTLE_SECONDS):
    """The least time of a job over repeated runs, after one to warm up; and its result."""
    time.sleep(settle)
    start = time.perf_counter()
    result = job()
    first = time.perf_counter() - start
    if first > 5:
        return first, result
    gc.collect()
    # A job of microseconds is timed in batches, so that the clock's own cost does not count.
    times, batch, end = [], 1, time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        for _ in range(batch):
            job()
        times.append((time.perf_counter() - start) / batch)
        batch = max(1, int(2e-4 / times[-1]))
    return min(times), result


def regression(rows, columns, seed=0):
    """Correlated normal columns with a non-zero mean, stored by column, and a noisy response."""
    random = np.random.default_rng(seed)
    x = random.standard_normal((columns, rows))
    x += 0.6 * random.standard_normal(rows)
    x += random.uniform(1, 5, (columns, 1))
    return x.T, 1 + random.standard_normal(columns) @ x + random.standard_normal(rows)


def as_columns(x, y):
    return {f"x{j + 1}": np.ascontiguousarray(x[:, j]) for j in range(x.shape[1])} | {"y": y}


def duration(seconds):
    unit, name = next(pair for pair in [(1, "s"), (1e-3, "ms"), (0, "µs")] if seconds >= pair[0])
    return f"{seconds / (unit or 1e-6):.3g} {name}"


def machine():
    """The processor, and the bytes and floating-point operations that it manages in a second."""
    threads = _core.threads()
    parts = np.array_split(np.ones(60_000_000), threads)
    with ThreadPoolExecutor(threads) as pool:
        reading, _ = best_time(lambda: list(pool.map(np.max, parts)))
    square = np.ones((3000, 3000))
    multiplying, _ = best_time(lambda: square @ square)
    name = platform.processor() or platform.machine()
    if os.path.exists("/proc/cpuinfo"):
        with open("/proc/cpuinfo") as info:
            name = next(
                (line.split(": ")[1].strip() for line in info if "model name" in line), name
            )
    return name, 480e6 / reading, 2 * 3000**3 / multiplying
