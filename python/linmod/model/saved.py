"""Released pickles name `unpickle` in this module."""

from .fit import unpickle

__all__ = ["unpickle"]
