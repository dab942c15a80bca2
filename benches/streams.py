"""A fit from Parquet against only reading the file: time and peak memory, for each source.

    python benches/streams.py [--rows 1e8] [--folder PATH]

The file has ten predictors and a response, so it takes 88 bytes a row in a temporary folder.
Each figure comes from a fresh process. Reading alone is each library's own batches, discarded.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import linmod.sources

PREDICTORS = [f"x{i}" for i in range(1, 11)]
SLOPES = np.arange(1.0, 11.0)
ROW_GROUP = 500_000


def write(path, rows):
    import pyarrow as pa
    import pyarrow.parquet as pq

    random, names = np.random.default_rng(0), [*PREDICTORS, "y"]
    schema = pa.schema([(name, pa.float64()) for name in names])
    with pq.ParquetWriter(path, schema) as writer:
        for start in range(0, rows, ROW_GROUP):
            x = random.random((10, min(ROW_GROUP, rows - start)))
            y = 3 + SLOPES @ x + random.standard_normal(x.shape[1])
            writer.write_table(pa.table([*x, y], names))


def lazy_frame(path):
    import polars

    data = polars.scan_parquet(path)
    return data, data.collect_batches


def arrow_dataset(path):
    import pyarrow.dataset

    data = pyarrow.dataset.dataset(path)
    return data, data.to_batches


def duckdb_relation(path):
    import duckdb
    import pyarrow  # noqa: F401 - DuckDB would import it while it is being timed

    data = duckdb.read_parquet(path)
    return data, data.to_arrow_reader


SOURCES = {
    "polars LazyFrame": lazy_frame,
    "Arrow dataset": arrow_dataset,
    "DuckDB": duckdb_relation,
}


def peak_megabytes():
    status = Path("/proc/self/status")
    if status.exists():  # Linux's getrusage would include the parent's peak
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def measure(name, job, path, rows):
    data, read = SOURCES[name](path)
    start = time.perf_counter()
    if job == "read":
        assert sum(map(len, read())) == rows
    else:
        fit = linmod.lm("y ~ .", data)
        assert fit.n == rows
        assert (np.abs(fit.coef.values - [3, *SLOPES]) < 6 * fit.se.values).all()
    print(json.dumps([time.perf_counter() - start, peak_megabytes()]))


def in_new_process(name, job, path, rows):
    command = [sys.executable, __file__, "--rows", str(rows), "--measure", name, job, path]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=lambda text: int(float(text)), default=10**8)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--folder", help="where the temporary file goes")
    parser.add_argument("--measure", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        return measure(*options.measure, options.rows)
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        path = str(Path(folder, "rows.parquet"))
        write(path, options.rows)
        print(f"{options.rows:,} × 10 from {Path(path).stat().st_size / 1e9:.1f} GB of Parquet\n")
        print("| Source | Reading alone | Fit | Ratio (limit 1.5) | Peak memory (limit 1,000 MB) |")
        print("|---|--:|--:|--:|--:|")
        for name in SOURCES:
            runs = [
                [in_new_process(name, job, path, options.rows) for job in ("read", "fit")]
                for _ in range(options.repeats)
            ]
            (read, _), (fit, _) = np.min(runs, axis=0)
            peak = max(memory for _, (_, memory) in runs)
            print(f"| {name} | {read:.2f} s | {fit:.2f} s | {fit / read:.2f} | {peak:,.0f} MB |")


if __name__ == "__main__":
    main()
