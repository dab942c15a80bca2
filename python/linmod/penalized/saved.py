"""A penalised fit as JSON, and back. `docs/saved-models.md` gives the layout."""

import numpy as np

from linmod import _core
from linmod.design import Design
from linmod.design.design import Functions
from linmod.saving.envelope import State, misshapen_as_damage, seal
from linmod.saving.state import design_state, read_design, require, texts

from .columns import DesignColumns, MatrixColumns
from .path import Path, Regression
from .problem import Shrinkage


def to_json(own: Regression, chosen: Path) -> str:
    columns, gram = own.columns, None
    # The cross-products of no more rows than columns would give the rows away.
    if isinstance(own.whole, _core.Gram) and own.n > len(own.means):
        gram = {"weight": own.whole.total_weight, "correlations": own.whole.correlations().tolist()}
    return seal(
        {
            "method": own.method,
            "coefficients": {
                "names": columns.names,
                "estimates": own.coefficients(chosen)[0].tolist(),
            },
            **(_columns_state(columns) if isinstance(columns, DesignColumns) else {}),
            "intercept": columns.intercept,
            "shrinkage": own.shrinkage._asdict(),
            "chosen": _path_state(chosen),
            "path": _path_state(own.path),
            "folds": own.folds,
            "n": own.n,
            "means": own.means.tolist(),
            "standard_deviations": own.spreads.tolist(),
            "gram": gram,
            "remarks": own.notes,
        }
    )


def restore(model: State, functions: Functions | None) -> tuple[Regression, Path]:
    design = read_design(model, functions) if "design" in model else None
    with misshapen_as_damage():
        names, intercept = list(texts(model["coefficients"]["names"])), bool(model["intercept"])
        columns = _read_columns(design, model) if design else MatrixColumns(names, intercept)
        is_same = (columns.names, columns.intercept) == (names, intercept)
        require(is_same, "its columns have changed")
        width, gram = len(names) - intercept, model["gram"]
        scales = np.array([model["means"], model["standard_deviations"]], float)
        means, spreads = scales.reshape(2, width + 1)
        if gram is not None:
            correlations = np.array(gram["correlations"], float)
            gram = _core.Gram(intercept, gram["weight"], list(means), list(spreads), correlations)
        form = model["shrinkage"]
        shrinkage = Shrinkage(float(form["l1_ratio"]), bool(form["standardize"]))
        path, chosen = (_read_path(model[key], width) for key in ("path", "chosen"))
        counts, notes = (int(model["folds"]), int(model["n"])), list(texts(model["remarks"]))
        return Regression(columns, shrinkage, path, *counts, means, spreads, notes, gram), chosen


def _columns_state(columns: DesignColumns) -> State:
    weights = [None if own is None else own.tolist() for own in columns.level_weights]
    return {**design_state(columns.design), "level_weights": weights}


def _read_columns(design: Design, model: State) -> DesignColumns:
    pairs = zip(model["level_weights"], design.factors, strict=True)
    weights = [own and np.array(own, float).reshape(len(factor.levels)) for own, factor in pairs]
    return DesignColumns(design, weights, int(model["n"]))


def _path_state(path: Path) -> State:
    return {name: values.tolist() for name, values in path._asdict().items()}


def _read_path(state: State, width: int) -> Path:
    columns, count = np.array(state["columns"], np.intp), len(state["penalties"])
    slopes = np.array(state["slopes"], float).reshape(count, len(columns))
    is_possible = count and columns.ndim == 1 and np.isin(columns, range(width)).all()
    require(is_possible and np.isfinite(slopes).all(), "its path is impossible")
    names = (name for name in Path._fields if name not in ("columns", "slopes"))
    figures = {name: np.array(state[name], float).reshape(count) for name in names}
    return Path(**figures, columns=columns, slopes=slopes)
