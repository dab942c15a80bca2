"""The one result type."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from importlib.util import find_spec
from numbers import Integral
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from linmod.caching import cached_property
from linmod.errors import LinmodError, as_names
from linmod.report.cells import CONFOUNDED_LEGEND, format_column, significance
from linmod.report.digits import STARS
from linmod.report.grid import ELLIPSIS, Excerpt, Grid, GridColumn, Page, Sheet
from linmod.report.labels import Array, NameIndex, checked_position, no_attribute, set_apart
from linmod.report.optional import require
from linmod.report.printable import Printable
from linmod.report.rows import Indexed, KeyedRows, Positions

if TYPE_CHECKING:
    import pandas
    import polars

Key = str | SupportsIndex


class Table(Printable):
    """Named columns of equal length, with a label for each row.

    `table["se"]` is a read-only array and `table["x", "se"]` is one value. As with a data
    frame, `len` counts the rows, while `in` and iteration go over the columns' names.
    A table with a row for each row of a pandas frame has that frame's `index` in place of `rows`.
    One with a row for each of many fits has their `keys`. With none of these, the rows
    are known by their positions. An integer is always a position.
    polars, pyarrow, DuckDB and linmod's own fitters take a table as it is.

    Four options affect only the display. In the `untested` rows, such as an ANOVA's residuals, NaN
    means "does not apply" and is left blank. The `confounded` rows cannot be estimated, and get a
    mark in place of stars. With `mixed_units`, numbers share no decimals. With `user_names`, a
    column called `p` or `t` is not taken for a p-value or a t statistic.
    """

    # The largest table that is displayed whole.
    _most_rows = 60
    _most_columns = 36

    def __init__(
        self,
        columns: Mapping[str, ArrayLike],
        rows: Sequence[str] | None = None,
        *,
        index: "pandas.Index | None" = None,
        keys: Mapping[str, Array] | None = None,
        title: str = "",
        notes: Sequence[str] = (),
        index_name: str = "term",
        untested: Sequence[int] = (),
        confounded: Sequence[int] = (),
        mixed_units: bool = False,
        user_names: bool = False,
    ) -> None:
        self._arrays = {name: np.asarray(values) for name, values in columns.items()}
        self.title = title
        self.notes = tuple(notes)
        self.index_name = index_name
        self._untested, self._confounded = untested, confounded
        self._mixed_units, self._user_names = mixed_units, user_names
        first = next(iter(self._arrays.values()), np.empty(0))
        if rows is not None or keys is not None:
            self._rows: Positions = KeyedRows(keys if rows is None else {index_name: rows})  # type: ignore[arg-type]
        else:
            self._rows = Positions(first.size) if index is None else Indexed(index)
        for name, array in self._arrays.items():
            if array.shape != (len(self),):
                raise LinmodError(
                    f"Column {name!r} has shape {array.shape}, in a table of {len(self)} rows."
                )

    @property
    def rows(self) -> Sequence[Any]:
        """The rows' labels as a list; or a range, where the rows have only positions."""
        return self._rows.labels()

    @property
    def index(self) -> "pandas.Index | None":
        """The pandas index of the input rows, if the table has a row for each."""
        return self._rows.to_pandas() if isinstance(self._rows, Indexed) else None

    @property
    def columns(self) -> list[str]:
        """The columns' names."""
        return list(self._arrays)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return len(self), len(self._arrays)

    def __len__(self) -> int:
        return self._rows.count

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __contains__(self, column: object) -> bool:
        return column in self._column_index

    @overload
    def __getitem__(self, key: tuple[Key, Key]) -> Any: ...
    @overload
    def __getitem__(self, key: Key) -> Array: ...
    def __getitem__(self, key: Key | tuple[Key, Key]) -> Any:
        if isinstance(key, tuple) and len(key) == 2:
            return self._array(key[1]).item(self._row_position(key[0]))
        view = self._array(key).view()
        view.flags.writeable = False
        return view

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("A table is stored by column, so an array of it is always a copy.")
        arrays = list(self._arrays.values())
        if dtype is None and any(array.dtype.kind not in "biuf" for array in arrays):
            dtype = object  # else NumPy would turn the numbers into text
        return np.array(arrays, dtype=dtype).reshape(self.shape[::-1]).T

    if not TYPE_CHECKING:  # so that a type checker still sees a slip in a name

        def __getattr__(self, name: str) -> object:
            is_column = name in self.__dict__.get("_arrays", ())
            raise no_attribute(self, name, "DataFrame", f" Write table[{name!r}]." * is_column)

    def head(self, n: int = 5) -> "Table":
        """The first `n` rows; if `n` is negative, all but the last."""
        if not isinstance(n, Integral):
            raise LinmodError(f"head() takes a number of rows, not {n!r}.")
        return self._take(np.arange(len(range(len(self))[:n])))

    def sort(self, by: str | Sequence[str], *, descending: bool = False) -> "Table":
        """The rows in the order of one or more columns. Missing values come last."""
        order = np.arange(len(self))
        for name in reversed(as_names("by", by)):
            labels = dict(self._rows.to_columns()) if name not in self else {}
            values = (labels[name] if name in labels else self._array(name))[order]
            is_missing = (values != values) | (values.dtype == object and values == None)  # noqa: E711
            ranks, sign = np.full(len(order), len(order)), -1 if descending else 1
            ranks[~is_missing] = sign * np.unique(values[~is_missing], return_inverse=True)[1]
            order = order[np.argsort(ranks, kind="stable")]
        return self._take(order)

    def _take(self, rows: Array) -> "Table":
        taken = Table(
            {name: array[rows] for name, array in self._arrays.items()},
            title=self.title,
            notes=self.notes,
            index_name=self.index_name,
            untested=np.flatnonzero(np.isin(rows, self._untested)).tolist(),
            confounded=np.flatnonzero(np.isin(rows, self._confounded)).tolist(),
            mixed_units=self._mixed_units,
            user_names=self._user_names,
        )
        taken._rows = self._rows.take(rows)
        return taken

    def to_dict(self, *, labels: bool = False) -> dict[str, Array]:
        """Each column's read-only array, by name. With `labels`, those of the rows come first."""
        columns = set_apart(self._rows.to_columns(), self._arrays) if labels else {}
        return columns | {name: self[name] for name in self._arrays}

    def to_pandas(self) -> "pandas.DataFrame":
        """A pandas frame, indexed by the rows' labels."""
        pd = require("pandas", "to_pandas()")
        return pd.DataFrame(self._arrays, index=self._rows.to_pandas(), copy=True)

    def to_polars(self) -> "polars.DataFrame":
        """A polars frame. The rows' labels, if they have any, are its first column."""
        pl = require("polars", "to_polars()")
        frame: polars.DataFrame = pl.DataFrame(self._for_arrow(), strict=False)
        return frame.cast({pl.Null: pl.String})

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The same columns as `to_polars` has, for any reader of Arrow's stream interface."""
        if not find_spec("pyarrow") and find_spec("polars"):
            return self.to_polars().__arrow_c_stream__(requested_schema)
        pa = require("pyarrow", "Reading a table as Arrow")
        return pa.table(self._for_arrow()).__arrow_c_stream__(requested_schema)

    def _for_arrow(self) -> "dict[str, Array | list[object]]":
        return {name: _of_one_type(array) for name, array in self.to_dict(labels=True).items()}

    @cached_property
    def _column_index(self) -> NameIndex:
        return NameIndex(self.columns, "column")

    def _row_position(self, key: Key) -> int:
        if not isinstance(key, str):
            return checked_position(key, len(self), "row")
        return self._rows.position(key)

    def _array(self, key: Any) -> Array:
        if not isinstance(key, str):
            return self._arrays[self.columns[checked_position(key, self.shape[1], "column")]]
        if key not in self._arrays:
            key = self.columns[self._column_index.position(key)]
        return self._arrays[key]

    def _sheet(self, *, formats: bool) -> Sheet:
        return Sheet(self.title, list(self.to_dict(labels=True).items()), self.notes)

    def _page(self, *, cut: bool) -> Page:
        rows = Excerpt(len(self), self._most_rows if cut else None)
        columns = Excerpt(len(self._arrays), self._most_columns if cut else None)
        names = self.columns
        grid = self._grid(rows.positions, [names[position] for position in columns.positions])
        if columns.gap is not None:
            shown = list(grid.columns)
            shown.insert(columns.gap, GridColumn(ELLIPSIS, [ELLIPSIS] * len(rows.positions)))
            grid = grid._replace(columns=shown)
        notes = [*rows.notes("rows"), *columns.notes("columns")] if len(self) else ["No rows."]
        notes += [CONFOUNDED_LEGEND] if len(self._confounded) and "p" in self._arrays else []
        return Page(self.title, rows.with_gap(grid), notes=[*notes, *self.notes])

    def _grid(self, rows: Sequence[int], names: Sequence[str]) -> Grid:
        """These rows of these columns, formatted."""
        labels = self._rows.shown(rows)
        has_tests = not self._user_names and ("t" in self._arrays or "f" in self._arrays)
        taken = np.asarray(rows, dtype=np.intp)
        untested = np.flatnonzero(np.isin(taken, self._untested)).tolist()
        roles = [""] * len(names) if self._user_names else names
        columns = [
            format_column(name, self._arrays[name][taken], untested, self._mixed_units, role)
            for name, role in zip(names, roles, strict=True)
        ]
        if not (has_tests and "p" in names):
            return Grid(GridColumn("", labels), columns)
        marks = significance(self._arrays["p"][taken], np.isin(taken, self._confounded))
        columns[names.index("p")] = columns[names.index("p")]._replace(marks=marks)
        return Grid(GridColumn("", labels), columns, stars=STARS)


def _of_one_type(array: Array) -> "Array | list[object]":
    """A column as Arrow can hold it: objects that have no common type there become text."""
    if array.dtype != object:
        return array.copy()  # else the frame would share a fit's memory
    values: list[Any] = array.tolist()
    present = [value for value in values if value is not None and value == value]
    kinds = set(map(type, present))
    if kinds == {int} and max(map(abs, present)) >= 2**63:
        from decimal import Decimal

        convert: type = Decimal if max(map(abs, present)) < 10**38 else str
    elif len(kinds) == 1 and issubclass(*kinds, str | int | float | date | timedelta):  # type: ignore[call-arg]
        return [value if value == value else None for value in values]
    else:
        convert = float if kinds == {int, float} else str
    return [None if value is None or value != value else convert(value) for value in values]
