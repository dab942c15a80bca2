"""The one result type."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linmod.errors import LinmodError
from linmod.report.cells import format_column
from linmod.report.grid import ELLIPSIS, Column, Grid, Page, Window
from linmod.report.labels import Labels, checked_position
from linmod.report.optional import require
from linmod.report.printable import Printable
from linmod.report.rows import Indexed, Names, Positions

if TYPE_CHECKING:
    import pandas
    import polars

Key = str | SupportsIndex


class Table(Printable):
    """Named columns of equal length, with a label for each row.

    `table["se"]` is a read-only array and `table["x", "se"]` is one value. As with a data
    frame, `len` counts the rows, while `in` and iteration go over the columns' names.
    A table with a row for each row of a pandas frame has that frame's `index` in place of `rows`.
    With neither, the rows are known by their positions. An integer is always a position.

    Three options affect only the display. In the `untested` rows, such as an ANOVA's residuals, NaN
    means "does not apply" and is left blank. With `mixed_units`, numbers share no decimals.
    With `user_names`, a column called `p` or `t` is not taken for a p-value or a t statistic.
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
        title: str = "",
        notes: Sequence[str] = (),
        index_name: str = "term",
        untested: Sequence[int] = (),
        mixed_units: bool = False,
        user_names: bool = False,
    ) -> None:
        self._arrays = {name: np.asarray(values) for name, values in columns.items()}
        self.title = title
        self.notes = tuple(notes)
        self.index_name = index_name
        self._untested, self._mixed_units, self._user_names = untested, mixed_units, user_names
        first = next(iter(self._arrays.values()), np.empty(0))
        if rows is not None:
            self._rows: Positions = Names(rows, index_name)
        else:
            self._rows = Positions(first.size) if index is None else Indexed(index)
        self._length = self._rows.count
        for name, array in self._arrays.items():
            if array.shape != (self._length,):
                raise LinmodError(
                    f"Column {name!r} has shape {array.shape}, in a table of {self._length} rows."
                )

    @property
    def rows(self) -> Sequence[Any]:
        """The rows' labels as a list; or a range, where the rows have only positions."""
        return self._rows.labels()

    @property
    def columns(self) -> list[str]:
        """The columns' names."""
        return list(self._arrays)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return self._length, len(self._arrays)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __contains__(self, column: object) -> bool:
        return column in self._column_index

    @overload
    def __getitem__(self, key: tuple[Key, Key]) -> Any: ...
    @overload
    def __getitem__(self, key: Key) -> NDArray[Any]: ...
    def __getitem__(self, key: Key | tuple[Key, Key]) -> Any:
        if isinstance(key, tuple) and len(key) == 2:
            return self._array(key[1]).item(self._row_position(key[0]))
        view = self._array(key).view()
        view.flags.writeable = False
        return view

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("A table is stored by column, so an array of it is always a copy.")
        arrays = list(self._arrays.values())
        if dtype is None and any(array.dtype.kind not in "biuf" for array in arrays):
            dtype = object  # else NumPy would turn the numbers into text
        return np.array(arrays, dtype=dtype).reshape(self.shape[::-1]).T

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """Each column's read-only array, by name."""
        return {name: self[name] for name in self._arrays}

    def to_pandas(self) -> "pandas.DataFrame":
        """A pandas frame, indexed by the rows' labels."""
        pd = require("pandas", "to_pandas()")
        return pd.DataFrame(self._arrays, index=self._rows.to_pandas(), copy=True)

    def to_polars(self) -> "polars.DataFrame":
        """A polars frame. The rows' labels, if they have any, are its first column."""
        pl = require("polars", "to_polars()")
        columns: dict[str, Any] = {}
        for name, labels in self._rows.to_columns():
            while name in self._arrays or name in columns:
                name += "_"
            columns[name] = pl.Series(labels.tolist(), dtype=None if self._length else pl.String)
        for name, array in self._arrays.items():
            # polars would keep an object array as opaque objects, and share any other's memory.
            columns[name] = array.tolist() if array.dtype == object else array.copy()
        frame: polars.DataFrame = pl.DataFrame(columns, strict=False)
        return frame

    @cached_property
    def _column_index(self) -> Labels:
        return Labels(self.columns, "column")

    def _row_position(self, key: Key) -> int:
        if not isinstance(key, str):
            return checked_position(key, self._length, "row")
        return self._rows.position(key)

    def _array(self, key: Any) -> NDArray[Any]:
        if not isinstance(key, str):
            return self._arrays[self.columns[checked_position(key, self.shape[1], "column")]]
        if key not in self._arrays:
            key = self.columns[self._column_index.position(key)]
        return self._arrays[key]

    def _page(self, *, cut: bool) -> Page:
        rows = Window(self._length, self._most_rows if cut else None)
        columns = Window(len(self._arrays), self._most_columns if cut else None)
        names = self.columns
        grid = self._grid(rows.positions, [names[position] for position in columns.positions])
        if columns.gap is not None:
            shown = list(grid.columns)
            shown.insert(columns.gap, Column(ELLIPSIS, [ELLIPSIS] * len(rows.positions)))
            grid = replace(grid, columns=shown)
        if rows.gap is not None:
            grid = grid.with_gap(rows.gap)
        notes = [*rows.notes("rows"), *columns.notes("columns"), *self.notes]
        return Page(self.title, grid, notes=notes if self._length else ["No rows.", *notes])

    def _grid(self, rows: Sequence[int], names: Sequence[str]) -> Grid:
        """These rows of these columns, formatted."""
        labels = self._rows.shown(rows)
        has_tests = not self._user_names and ("t" in self._arrays or "f" in self._arrays)
        starred = has_tests and "p" in names
        taken = np.asarray(rows, dtype=np.intp)
        untested = np.flatnonzero(np.isin(taken, self._untested)).tolist()
        columns = [
            format_column(
                name,
                self._arrays[name][taken],
                starred=starred and name == "p",
                untested=untested,
                mixed_units=self._mixed_units,
                user_names=self._user_names,
            )
            for name in names
        ]
        return Grid(Column("", labels), columns, starred=starred)
