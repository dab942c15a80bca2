"""A covariance as plain lists, text and numbers, and back."""

import numpy as np

from linmod.estimate import precise
from linmod.estimate.covariance import CLASSICAL, Covariance, Rule, SmallSample

from .envelope import State


def covariance_state(covariance: Covariance) -> State | None:
    if (meat := covariance.meat) is None:
        return None
    return {
        "name": covariance.name,
        "df": np.asarray(covariance.df).item(),
        "meat": precise.rounded(meat).tolist(),
        "meat_lo": meat["lo"].tolist() if covariance.is_precise else None,
        "noise": np.broadcast_to(covariance.noise, len(meat)).tolist(),
        "undefined": [] if covariance.undefined is None else covariance.undefined.tolist(),
        "notes": covariance.notes,
        "clusters": covariance.clusters,
        "tests": [[str(figure) for figure in test] for test in covariance.tests],  # some are NaN
        "rule": covariance.rule._asdict()
        | {"small_sample": covariance.rule.small_sample._asdict()},
    }


def read_covariance(state: State | None, width: int) -> Covariance:
    if state is None:
        return CLASSICAL

    def numbers(key: str, *shape: int) -> precise.Matrix:
        values = np.array(state[key], dtype=float).reshape(shape)
        if not np.isfinite(values).all() or not (state["df"] is None or state["df"] >= 0):
            raise ValueError("its covariance holds impossible numbers")
        return values

    meat, rule = numbers("meat", width, width), state["rule"]
    if state["meat_lo"] is not None:
        meat = precise.joined(meat, numbers("meat_lo", width, width))
    count = len(state["undefined"])
    own = {
        "clusters": tuple(map(str, rule["clusters"])),
        "small_sample": SmallSample(**rule["small_sample"]),
    }
    return Covariance(
        name=str(state["name"]),
        meat=meat,
        noise=np.abs(numbers("noise", width)),
        df=state["df"],
        undefined=numbers("undefined", count, width) if count else None,
        notes=tuple(map(str, state["notes"])),
        clusters=tuple((str(name), int(size)) for name, size in state["clusters"]),
        rule=Rule(**(rule | own)),
        tests=tuple((float(x), int(df), float(left)) for x, df, left in state.get("tests", ())),
    )
