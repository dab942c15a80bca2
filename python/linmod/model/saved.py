"""Loading a saved model as the object that it was."""

from linmod.design.design import Functions
from linmod.saving.state import restore

from .fit import Fit, unpickle

# Released pickles name `unpickle` in this module.
__all__ = ["from_json", "unpickle"]


def from_json(text: str | bytes, *, functions: Functions | None = None) -> Fit:
    """Load a model from `Fit.to_json`. Loading runs no code.

    Args:
        text: The JSON.
        functions: Your own functions again, if the formula calls any.
    """
    return Fit(restore(text, functions))
