"""Which scan some data need, found without importing any frame library."""

from collections.abc import Iterable
from typing import Any

from linmod.data.arrow import empty_table
from linmod.errors import DataError

from .iterables import Frames
from .libraries import ArrowDataset, ArrowScanner, DuckRelation, PolarsScan, batch_rows, duck_reader
from .partitions import Partitions
from .scan import Scan


def open_scan(data: Any) -> Scan:
    """The scan of data that come in batches. This reads no rows."""

    def has(*attributes: str) -> bool:
        return all(hasattr(type(data), attribute) for attribute in attributes)

    if has("collect_schema"):
        return PolarsScan(data)
    if has("npartitions", "columns", "map_partitions"):
        return Partitions(data)
    if has("fetchnumpy", "project", "limit"):
        return DuckRelation(data)
    if has("fetchnumpy"):  # a DuckDB connection that has executed a query
        return open_scan(duck_reader(data, batch_rows([c[0] for c in data.description or ()])))
    if has("read_next_batch"):
        return Frames(data, empty_table(data.schema))
    if has("to_batches", "projected_schema"):
        return ArrowScanner(data)
    if has("to_batches", "schema"):
        return ArrowDataset(data)
    if has("npartitions") or not isinstance(data, Iterable):
        raise DataError(f"The data must be a frame or frames, not {type(data).__name__}.")
    return Frames(data)
