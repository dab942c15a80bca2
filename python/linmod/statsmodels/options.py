"""Options that statsmodels accepts and silently ignores."""

from collections.abc import Iterable

from linmod.errors import suggest, warn


def ignore(owner: str, options: Iterable[str], known: Iterable[str] = ()) -> None:
    for name in options:
        warn(f"{owner} ignores {name}=, as it does in statsmodels.{suggest(name, known)}")
