"""The modules behind a fit's methods. Each loads on first use, so that `lm` itself is light."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from linmod.diagnostics import checks, influence
    from linmod.estimate import effects, instruments, robust
    from linmod.inference import (
        anova,
        delta,
        hypotheses,
        model_matrix,
        predict,
        score,
        slopes,
        tables,
        wild,
    )
    from linmod.model import boxcox, first_stages, means
    from linmod.saving import envelope, state
    from linmod.selection import collinear, refit, standardize, stepwise, subsets, validation
else:
    _MODULES = {
        "linmod.diagnostics": "checks influence",
        "linmod.estimate": "effects instruments robust",
        "linmod.inference": "anova delta hypotheses model_matrix predict score slopes tables wild",
        "linmod.model": "boxcox first_stages means",
        "linmod.saving": "envelope state",
        "linmod.selection": "collinear refit standardize stepwise subsets validation",
    }

    def __getattr__(name: str) -> object:
        for package, modules in _MODULES.items():
            if name in modules.split():
                return globals().setdefault(name, import_module(f"{package}.{name}"))
        raise AttributeError(name)
