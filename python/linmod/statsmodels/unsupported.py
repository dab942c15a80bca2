"""Errors that name what statsmodels has and this adapter lacks. Nothing is ignored."""

from typing import TYPE_CHECKING, Any

from linmod.errors import LinmodError, listed


class UnsupportedError(LinmodError, AttributeError):
    """A missing attribute. It is an `AttributeError` too, so that `hasattr` works."""


def lacking(owner: str, name: str) -> UnsupportedError:
    return UnsupportedError(f"linmod's {owner} has no {name!r}. Use statsmodels itself for that.")


def refuse(owner: str, **options: Any) -> None:
    """Refuses each of these options that was given."""
    if not options:
        return
    if given := [f"{name}=" for name, value in options.items() if value is not None]:
        raise LinmodError(
            f"linmod's {owner} does not support {listed(given)}. "
            "Leave it out, or use statsmodels itself."
        )


def refuse_foreign(owner: str, *fits: Any) -> None:
    """Refuses anything but this adapter's own results."""
    for fit in fits:
        if not (isinstance(fit, Partial) and hasattr(fit, "ssr")):
            kind = f"{type(fit).__module__}.{type(fit).__name__}".removeprefix("builtins.")
            raise LinmodError(f"{owner} takes results of linmod.statsmodels' fit(), not {kind}.")


class Partial:
    """A class with only some of its namesake's attributes."""

    if not TYPE_CHECKING:  # or else type checkers would accept any name

        def __getattr__(self, name):
            raise lacking(type(self).__name__, name)
