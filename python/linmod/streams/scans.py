"""Sources that have a schema, and read only the columns that are asked for."""

import sys
from collections.abc import Generator, Iterable
from importlib.util import find_spec
from typing import Any

from linmod.errors import DataError

from .source import Source

# A batch has about this many values: enough to hide the work in Python, and 16 MB of doubles.
_VALUES_PER_BATCH = 1 << 21


def batch_rows(names: list[str]) -> int:
    return min(max(_VALUES_PER_BATCH // max(len(names), 1), 1 << 12), 1 << 18)


class _Scan(Source):
    def _batches(self, names: list[str]) -> Iterable[Any]:
        raise NotImplementedError

    def read(self, names: list[str]) -> Generator[Any, None, None]:
        batch = None
        for batch in self._batches(names):
            yield batch
        if batch is None:
            yield self.empty


class PolarsScan(_Scan):
    def __init__(self, lazy: Any) -> None:
        if not hasattr(lazy, "collect_batches"):
            raise DataError("Reading a LazyFrame in batches needs polars 1.34 or later.")
        self._lazy = lazy
        self.empty = sys.modules["polars"].DataFrame(schema=lazy.collect_schema())

    def _batches(self, names: list[str]) -> Iterable[Any]:
        # By position, since polars takes some names for patterns.
        columns = sys.modules["polars"].nth([self.empty.get_column_index(name) for name in names])
        batches: Iterable[Any] = self._lazy.select(columns).collect_batches(
            chunk_size=batch_rows(names)
        )
        return batches


class ArrowDataset(_Scan):
    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self.empty = dataset.schema.empty_table()

    def _batches(self, names: list[str]) -> Iterable[Any]:
        # Arrow's defaults read whole files ahead, so that memory would grow with their size.
        options = {"batch_readahead": 2, "fragment_readahead": 1}
        form: Any = getattr(self._dataset, "format", None)
        if getattr(form, "default_extname", "") == "parquet":
            theirs = form.default_fragment_scan_options
            options["fragment_scan_options"] = _without_prebuffering(theirs)
        batches: Iterable[Any] = self._dataset.to_batches(
            columns=names, batch_size=batch_rows(names), **options
        )
        return batches


def _without_prebuffering(options: Any) -> Any:
    """A copy of a dataset's own Parquet options, which may hold the keys to its files."""
    own = type(options)(
        pre_buffer=False, page_checksum_verification=options.page_checksum_verification
    )
    for secret in ("parquet_decryption_config", "decryption_properties"):
        if (value := getattr(options, secret, None)) is not None:
            setattr(own, secret, value)
    return own


class ArrowScanner(_Scan):
    """Its columns and its batches are as the user set them."""

    def __init__(self, scanner: Any) -> None:
        self._scanner = scanner
        self.empty = scanner.projected_schema.empty_table()

    def _batches(self, names: list[str]) -> Iterable[Any]:
        batches: Iterable[Any] = self._scanner.to_batches()
        return batches


class DuckRelation(_Scan):
    def __init__(self, relation: Any) -> None:
        self._relation = relation
        self.empty = duck_reader(relation.limit(0), 1).read_all()

    def _batches(self, names: list[str]) -> Iterable[Any]:
        quoted = ", ".join('"' + name.replace('"', '""') + '"' for name in names)
        with duck_reader(self._relation.project(quoted), batch_rows(names)) as reader:
            yield from reader


def duck_reader(result: Any, rows: int) -> Any:
    """An Arrow reader of a DuckDB relation, or of what a connection has executed."""
    if not find_spec("pyarrow"):
        raise DataError("Reading from DuckDB needs pyarrow. Install it: pip install pyarrow")
    is_recent = hasattr(type(result), "to_arrow_reader")
    return (result.to_arrow_reader if is_recent else result.fetch_record_batch)(rows)
