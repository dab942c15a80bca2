"""An estimate as plain lists, text and numbers, and back."""

from dataclasses import replace

import numpy as np

from linmod import _core
from linmod.data import level_name
from linmod.design import Design, Learnt, Recipe, build_design
from linmod.design.design import Functions
from linmod.design.learnt import EFFECT_LEVELS, KIND
from linmod.errors import LinmodError, listed
from linmod.estimate import precise
from linmod.estimate.covariance import Covariance, Rule, SmallSample
from linmod.estimate.estimators import estimator_of
from linmod.estimate.instruments import Instrumented
from linmod.estimate.options import make_recipe
from linmod.estimate.products import Held, Products, Sandwich
from linmod.estimate.record import Estimate, History, LeastSquares, Smearing
from linmod.formula import Call, Effect, Expr, Name, Number, Terms, parse_expression
from linmod.formula.syntax import walk
from linmod.inference.response_scale import smearing_to_save
from linmod.report.table import Table
from linmod.sources import ABSENT

from .envelope import State, misshapen_as_damage, seal


def to_json(fit: Estimate) -> str:
    return seal(_estimate_state(fit))


def _estimate_state(fit: Estimate) -> State:
    design, (remarks, steps) = fit.design, fit.history
    state = {
        "method": fit.method,
        "coefficients": {"names": design.names, "estimates": fit.coef.values.tolist()},
        **design_state(design),
        "moments": fit.solution.moments.state(),
        "covariance": _covariance_state(fit.covariance),
        "smearing": smearing_to_save(fit),
        "remarks": remarks,
        "steps": None if steps is None else _steps_state(steps),
    }
    if isinstance(fit, Instrumented):
        stages = fit.first_stages_to_save().items()
        state["first_stages"] = [[column, _estimate_state(own)] for column, own in stages]
    return state


def design_state(design: Design) -> State:
    """The entries of a saved model that `read_design` reads."""
    terms = design.terms
    return {"formula": terms.formula, "terms": _terms_state(terms), "design": _design_state(design)}


def restore(model: State, functions: Functions | None) -> Estimate:
    design = read_design(model, functions)
    with misshapen_as_damage():
        fit = _read_estimate(model, design)
        if isinstance(fit, Instrumented):
            for column, stage in model.get("first_stages", ()):
                require(stage["method"] == LeastSquares.method, "a first stage has instruments")
                fit.first_stages[column] = restore(stage, functions)
        return fit


def read_design(model: State, functions: Functions | None) -> Design:
    given = make_recipe(ABSENT, functions=functions).functions
    with misshapen_as_damage():
        if not (absent := [f for f in texts(model["design"]["functions"]) if f not in given]):
            return _read_design(model["design"], _read_terms(model["terms"]), given)
    raise LinmodError(
        f"The model calls your own {listed(f'{name}()' for name in absent)}, and a saved model "
        f"holds no code. Pass functions={{{absent[0]!r}: ...}} to from_json()."
    )


def _read_estimate(model: State, design: Design) -> Estimate:
    moments, steps = design.layout().restore(model["moments"]), model["steps"]
    estimator = estimator_of(design.terms)
    require(estimator.method == model["method"], "its terms are those of another method")
    require(design.names == model["coefficients"]["names"], "its coefficients have other names")
    table = None if steps is None else Table(dict(steps["columns"]), title=str(steps["title"]))
    fit = replace(
        estimator.of_moments(moments, design),
        smearing=_read_smearing(model["smearing"]),
        history=History(texts(model["remarks"]), table),
    )
    if model["covariance"] is not None:
        fit = _with_saved_covariance(fit, model["covariance"])
    saved = np.array(model["coefficients"]["estimates"], dtype=float).reshape(len(design.names))
    if fit.solution.digits >= _core.PROMISED_DIGITS and fit.sigma > 0:
        # A later solver may differ in its last digits.
        slack = 1e-6 * np.maximum(np.abs(saved), fit.solution.standard_errors())
        agree = np.isclose(saved, fit.coef.values, 0, np.nan_to_num(slack), equal_nan=True)
        require(agree.all(), "its coefficients do not follow from its moments")
    return fit


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def texts(items: object) -> tuple[str, ...]:
    if not (isinstance(items, list) and set(map(type, items)) <= {str}):
        raise ValueError("it lacks a list of text")
    return tuple(items)


def _read_smearing(state: list[list[float]] | None) -> Smearing | None:
    if state is None:
        return None
    points, shares = both = np.array(state, dtype=float).reshape(2, -1)
    is_possible = np.isfinite(both).all() and abs(shares.sum() - 1) < 1e-9 and len(shares) < 100
    require(is_possible, "its smearing holds impossible numbers")
    return Smearing(tuple(points.tolist()), tuple(shares.tolist()))


def _terms_state(terms: Terms) -> State:
    """The terms by index: a formula, parsed again, could number its variables otherwise."""

    def written(expr: Expr | None) -> dict[str, str]:
        if isinstance(expr, Name):
            return {"column": expr.name}
        assert expr is not None, "a fit has a response"
        return {"expression": _exact_text(expr)}

    return {
        "response": written(terms.response),
        "variables": [written(variable) for variable in terms.variables],
        "terms": terms.terms,
        "intercept": terms.intercept,
        "offsets": [written(offset) for offset in terms.offsets],
        "effects": [
            [list(map(written, each.factors)), list(map(written, each.slopes)), each.has_level]
            for each in terms.effects
        ],
        "instrumented": terms.instrumented,
        "instruments": terms.instruments,
    }


def _exact_text(expr: Expr) -> str:
    """An expression's label, but with its numbers in full where that rounds them."""
    if isinstance(expr, Number) and float(str(expr)) != expr.value:
        return repr(expr.value)
    return "".join([x if isinstance(x, str) else _exact_text(x) for x in expr.pieces()])


def _read_terms(state: State) -> Terms:
    def read(item: State) -> Expr:
        if "column" in item:
            return Name(texts([item["column"]])[0])
        return parse_expression(item["expression"])

    def each(items: list[State]) -> tuple[Expr, ...]:
        return tuple(map(read, items))

    def indices(key: str) -> tuple[tuple[int, ...], ...]:
        terms, known = tuple(map(tuple, state[key])), range(len(state["variables"]))
        require(all(i in known for term in terms for i in term), "a term has an unknown variable")
        return terms

    return Terms(
        text="",
        response=read(state["response"]),
        variables=each(state["variables"]),
        terms=indices("terms"),
        intercept=state["intercept"],
        offsets=each(state["offsets"]),
        effects=tuple(Effect(each(f), each(s), bool(level)) for f, s, level in state["effects"]),
        instrumented=indices("instrumented"),
        instruments=indices("instruments"),
    )


def _called(terms: Terms, options: list[Expr]) -> set[str]:
    roots = [*terms.with_response, *options]
    return {node.function for root in roots for node in walk(root) if isinstance(node, Call)}


def own_functions(design: Design) -> Functions:
    """Those of the user's functions that the formula calls."""
    called = _called(design.terms, design.recipe.expressions(design.kinds))
    return {name: f for name, f in design.recipe.functions.items() if name in called}


def _design_state(design: Design) -> State:
    recipe, read = design.recipe, set(design.columns())
    learnt = design.learnt
    if levels := learnt.of(EFFECT_LEVELS):
        learnt = learnt.replacing(EFFECT_LEVELS, {name: list(levels[name]) for name in levels})
    return {
        "learnt": learnt.facts,
        "weights": recipe.weights,
        "subset": recipe.subset,
        "unit": recipe.unit,
        "time": recipe.time,
        "cluster": recipe.cluster,
        "baseline": {key: level_name(level) for key, level in recipe.baseline.items()},
        "functions": list(own_functions(design)),
        "missing": recipe.missing,
        "matrix": recipe.matrix and [name if name in read else "" for name in recipe.matrix],
    }


def _read_design(state: State, terms: Terms, functions: Functions) -> Design:
    recipe = Recipe(
        weights=state["weights"],
        subset=state["subset"],
        unit=texts(state["unit"]),
        time=state["time"],
        cluster=texts(state["cluster"]),
        baseline=dict(state["baseline"]),
        missing=state["missing"],
        matrix=None if state["matrix"] is None else texts(state["matrix"]),
    )
    learnt = Learnt.restore(state["learnt"])
    # A function given now must not take the place of a built-in one that the model was fitted with.
    built_in = _called(terms, recipe.expressions(learnt.of(KIND))) - set(state["functions"])
    own = {name: f for name, f in functions.items() if name not in built_in}
    return build_design(terms, recipe._replace(functions=own), None, learnt)


def _steps_state(steps: Table) -> State:
    return {"title": steps.title, "columns": [[name, steps[name].tolist()] for name in steps]}


def _covariance_state(covariance: Covariance) -> State | None:
    if (meat := covariance.meat) is None:
        return None
    own = covariance.sandwich
    return {
        **_matrix_state("meat", meat),
        **({} if covariance.turn is None else _matrix_state("turn", covariance.turn)),
        **(_products_state(own.products.compact()) if own else {}),
        "name": covariance.name,
        "df": np.asarray(covariance.df).item(),
        "noise": covariance.noise.tolist(),
        "undefined": [] if covariance.undefined is None else covariance.undefined.tolist(),
        "notes": covariance.notes,
        "clusters": covariance.clusters,
        "tests": [[str(figure) for figure in test] for test in covariance.tests],  # some are NaN
        "rule": covariance.rule._asdict()
        | {"small_sample": covariance.rule.small_sample._asdict()},
    }


def _matrix_state(key: str, matrix: precise.Reals) -> State:
    lows = matrix["lo"].tolist() if precise.is_precise(matrix) else None
    return {key: precise.rounded(matrix).tolist(), f"{key}_lo": lows}


def _read_matrix(state: State, key: str, *shape: int) -> precise.Reals:
    def numbers(values: object) -> precise.Reals:
        read = np.array(values, dtype=float).reshape(shape)
        require(np.isfinite(read).all(), "its covariance holds impossible numbers")
        return read

    highs, lows = numbers(state[key]), state.get(f"{key}_lo")
    return highs if lows is None else precise.joined(highs, numbers(lows))


def _products_state(products: Products) -> State:
    """Beside a wide factor, the meat is folded, so what it is made from is saved too."""

    def written(held: Held) -> State:
        dense, places, sparse, _ = held.scores
        return {
            **_matrix_state("dense", dense),
            **_matrix_state("sparse", sparse),
            "places": places.tolist(),
            "times": held.times.tolist(),
            "lags": int(held.lags),
            "factor": held.factor,
        }

    summed = {} if products.summed is None else _matrix_state("products", products.summed)
    return {**summed, "scores": list(map(written, products.held))}


def _read_products(state: State, columns: int) -> Products:
    def read(held: State) -> Held:
        places, times = (np.array(held[key], np.int64) for key in ("places", "times"))
        dense = _read_matrix(held, "dense", len(held["dense"]), -1)
        scores = dense, places, _read_matrix(held, "sparse", -1), columns
        return Held(scores, times, held["lags"], float(_read_matrix(held, "factor")))

    summed = _read_matrix(state, "products", -1, columns) if "products" in state else None
    return Products(summed, tuple(map(read, state["scores"])))


def _with_saved_covariance(fit: Estimate, state: State) -> Estimate:
    width, rule, sandwich = len(fit.aliased), state["rule"], None
    require(state["df"] is None or state["df"] >= 0, "its covariance holds impossible numbers")
    meat = _read_matrix(state, "meat", -1, width)
    if precise.is_precise(meat) and fit.solution.moments.is_precise:
        fit = fit.refined
    if "scores" in state:
        require(fit.solution.has_blocks, "its covariance is that of another model")
        sandwich = Sandwich.of(fit.solution, _read_products(state, fit.solution.full_columns))
    else:
        fit = fit.in_order()
    require(
        len(meat) == (len(sandwich.folded()[0]) if sandwich else width), "its meat is misshapen"
    )
    count = len(state["undefined"])
    own = {
        "clusters": tuple(map(str, rule["clusters"])),
        "small_sample": SmallSample(**rule["small_sample"]),
    }
    covariance = Covariance(
        name=str(state["name"]),
        meat=meat,
        noise=np.abs(_read_matrix(state, "noise", width)),
        df=state["df"],
        undefined=_read_matrix(state, "undefined", count, width) if count else None,
        notes=tuple(map(str, state["notes"])),
        clusters=tuple((str(name), int(size)) for name, size in state["clusters"]),
        rule=Rule(**(rule | own)),
        tests=tuple((float(x), int(df), float(left)) for x, df, left in state.get("tests", ())),
        sandwich=sandwich,
        turn=_read_matrix(state, "turn", width, width) if "turn" in state else None,
    )
    return replace(fit, covariance=covariance)
