"""A progress bar for long passes, where someone is watching."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# A pass that ends within this many seconds shows nothing.
DELAY = 1.0


def is_watched() -> bool:
    """Whether messages go to a terminal or a notebook, and not to a pipe or a file."""
    if type(sys.stderr).__module__.startswith(("ipykernel.", "marimo.")):
        return True
    return sys.stderr is not None and getattr(sys.stderr, "isatty", bool)()


@contextmanager
def progress(task: str, unit: str, total: int | None) -> Iterator[Callable[[int], object]]:
    """Gives a function to call with each further count of what is done."""
    if not is_watched():
        yield lambda count: None
        return
    from tqdm import tqdm

    is_rows = unit == "rows"
    with tqdm(
        desc=task, total=total, unit=f" {unit}", unit_scale=is_rows, delay=DELAY, leave=False
    ) as bar:
        yield bar.update
