"""What every source of rows can do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Sequence
from typing import Generic, Literal, NoReturn, Protocol, TypeAlias, TypeVar, cast

from linmod import _core
from linmod.data import Frame, Mask
from linmod.design import NOTHING, Design, Learnt, Recipe
from linmod.design.refusals import explain
from linmod.errors import CoreError, DataError
from linmod.formula import Formula, Terms

T = TypeVar("T")
S = TypeVar("S", _core.Moments, _core.LevelSums)
# What some rows are to the core: all those of the fit, whose checksum it compares; a part of
# them; or new ones, which need no response.
Role: TypeAlias = Literal["fitted", "observed", "new"]
# Finds the rows of a frame that are to be kept.
Mark: TypeAlias = Callable[[Frame], Mask]


class Portable(Generic[S]):
    """Sums that can be pickled. They arrive as plain numbers, which their layout restores."""

    def __init__(self, held: S) -> None:
        self._held: S | dict[str, object] = held

    def __reduce__(self) -> tuple[object, ...]:
        return Portable, (self._held if isinstance(self._held, dict) else self._held.state(),)

    def under(self, layout: Callable[[], _core.Layout]) -> S:
        if isinstance(self._held, dict):
            owner = _core.LevelSums if "by_level" in self._held else _core.Layout
            self._held = cast(S, owner.restore(layout(), self._held))
        return self._held


def merged(layout: Callable[[], _core.Layout], a: Portable[S], b: Portable[S]) -> Portable[S]:
    return Portable(a.under(layout).merged(b.under(layout)))


class Reading(Protocol):
    """A source's rows, on their way to a fit."""

    design: Design  # with every level that was met, in complete rows or not

    def solve(self, design: Design) -> _core.Solution:
        """The least-squares solution under that design, or under it with fewer levels."""

    def explain(self, error: CoreError, design: Design) -> DataError:
        """A refusal of the core, in the user's own names."""
        return explain(error, design)


class RowSource(ABC):
    """The rows of one fit. A source refuses to give them if they have changed since.

    A `purpose` names the user's call, for the error of a source that cannot serve it.
    """

    role: Role = "observed"
    can_reread = True
    is_lazy = False  # whether its users expect results that are computed later, as Dask's do

    @abstractmethod
    def expand(self, formula: Formula, recipe: Recipe, taken: Container[str]) -> Terms:
        """The formula's terms, with its dot standing for the other columns."""

    def attach(self, values: object, name: str) -> None:
        """Adds a vector that was passed beside the data, as a column."""
        raise DataError(f"With data that come in batches, {name[1:-1]}= must name a column.")

    @abstractmethod
    def read(self, terms: Terms, recipe: Recipe, known: Learnt = NOTHING) -> Reading:
        """Builds the design, learning from the rows what is not known."""

    @abstractmethod
    def reduce(
        self,
        purpose: str,
        work: Callable[[Frame], T],
        merge: Callable[[T, T], T],
        columns: Sequence[str] = (),
        is_ordered: bool = False,
    ) -> T:
        """One pass: the work's result for each batch, merged in order.

        `merge` may change its first argument. `columns` are those that the work reads besides the
        model's own. `is_ordered` says that the result depends on the order of the rows.
        """

    def lazily(
        self,
        purpose: str,
        work: Callable[[Frame], object],
        columns: Sequence[str] | None = None,
        is_ordered: bool = False,
    ) -> object:
        """The work's result for each batch, on demand. By default, batches have every column."""
        return work(self.whole(purpose))

    @abstractmethod
    def whole(self, purpose: str) -> Frame:
        """All the rows at once."""

    @abstractmethod
    def reopened(
        self, purpose: str, solution: _core.Solution, design: Design, keep: Mark | None = None
    ) -> "RowSource":
        """The rows that gave a solution, for another fit. The column `SUBSET` holds `keep`."""


class Absent(RowSource):
    """The source of a saved model."""

    role = "fitted"
    can_reread = False

    def whole(self, purpose: str, *_: object, **__: object) -> NoReturn:
        raise DataError(
            f"{purpose} needs the fitted rows, which a saved model does not keep. "
            "Fit it again on its data."
        )

    reduce = reopened = whole

    def read(self, *_: object, **__: object) -> NoReturn:
        self.whole("A fit")

    expand = read


ABSENT = Absent()
