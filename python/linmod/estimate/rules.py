"""The options that choose a covariance."""

from collections.abc import Container
from itertools import count

import numpy as np

from linmod.data import VectorLike
from linmod.data.frames import cluster_name
from linmod.design import Recipe
from linmod.errors import LinmodError, choose, counted, is_whole
from linmod.sources import RowSource

from .covariance import CLASSICAL, Rule, SmallSample

MAX_CLUSTER_VARIABLES = 4
MAX_REPS = 1_000_000

_KINDS = ("classical", "HC0", "HC1", "HC2", "HC3", "HAC", "DK", "cluster", "CR3", "bootstrap")
_SPELLINGS = {kind.lower(): kind for kind in _KINDS}


def make_rule(
    kind: str | None,
    clusters: tuple[str, ...] = (),
    lags: int | None = None,
    reps: int | None = None,
    seed: int | None = None,
) -> Rule:
    """Checks the options of `with_vcov`."""
    if kind is None and not clusters:
        raise LinmodError('Name a covariance, as in with_vcov("HC3") or with_vcov(cluster="g").')
    kind = "cluster" if kind is None else _SPELLINGS.get(str(kind).lower(), kind)
    rule = Rule(kind, clusters)
    if clusters:
        choose("With cluster=, the kind", kind, ("cluster", "HC0", "HC1", "CR3", "bootstrap"))
    else:
        choose("The covariance", kind, _KINDS)
    if kind in ("cluster", "CR3") and not clusters:
        raise LinmodError(f'"{kind}" needs the clusters, as in cluster="firm".')
    if len(clusters) > (most := 1 if kind in ("CR3", "bootstrap") else MAX_CLUSTER_VARIABLES):
        raise LinmodError(f'"{kind}" takes at most {counted(most, "variable")} in cluster=.')
    if lags is not None and not (kind in ("HAC", "DK") and is_whole(lags, 0)):
        raise LinmodError(
            'lags= goes with "HAC" or "DK", and must be a whole number, zero or more.'
        )
    if kind != "bootstrap" and not (reps is seed is None):
        raise LinmodError('reps= and seed= go with "bootstrap".')
    if clusters and kind in ("HC0", "HC1"):
        rule = Rule("cluster", clusters, small_sample=SmallSample(by_rows=kind == "HC1"))
    reps, seed = rule.reps if reps is None else reps, rule.seed if seed is None else seed
    check_draws(reps, seed)
    return rule._replace(lags=None if lags is None else int(lags), reps=int(reps), seed=int(seed))


def check_draws(reps: int, seed: int) -> None:
    if not is_whole(reps, 2, MAX_REPS):
        raise LinmodError(f"reps= must be a whole number from 2 to {MAX_REPS:,}, not {reps!r}.")
    if not is_whole(seed, 0):
        raise LinmodError(f"seed= must be a whole number, zero or more, not {seed!r}.")


def split_clusters(cluster: VectorLike, rows: int | None = None) -> list[VectorLike]:
    """The variables that `cluster=` gives. A list with text for each of `rows` is one vector."""
    if isinstance(cluster, list | tuple):
        if not cluster:
            raise LinmodError("cluster= is empty. Name a column, or leave it out.")
        if all(isinstance(each, str) for each in cluster):
            return [cluster] if len(cluster) == rows else list(dict.fromkeys(cluster))
        if all(hasattr(each, "__len__") for each in cluster):
            return list(cluster)
    elif len(getattr(cluster, "shape", ())) == 2:
        if isinstance(cluster, np.ndarray):
            return list(cluster.T)
        return [cluster[name] for name in getattr(cluster, "column_names", None) or cluster.columns]  # type: ignore[index, attr-defined]
    return [cluster]


def name_clusters(
    source: RowSource, cluster: VectorLike, taken: Container[str] = ()
) -> tuple[str, ...]:
    """The columns that `cluster=` names. Vectors join the source, under names not yet taken."""
    if cluster is None:
        return ()
    rows = source.whole("cluster=").count_rows() if source.role == "fitted" else None
    names, free = [], (name for name in map(cluster_name, count(1)) if name not in taken)
    for variable in split_clusters(cluster, rows):
        names.append(variable if isinstance(variable, str) else next(free))
        if not isinstance(variable, str):
            source.attach(variable, names[-1])
    return tuple(names)


def changed(rule: Rule, kind: str | None, clusters: tuple[str, ...] | None) -> Rule:
    """A rule with another kind, or with other clusters. What is None stays, if it still applies."""
    if clusters is None:
        clusters = rule.clusters if str(kind).lower() in ("cluster", "cr3", "bootstrap") else ()
    elif kind is None and clusters and rule.clusters:
        make_rule(rule.kind, clusters)
        return rule._replace(clusters=clusters)
    elif kind is None and not (clusters or rule.clusters):
        return rule
    return make_rule(kind, clusters) if kind or clusters else Rule()


def rule_of(recipe: Recipe) -> Rule:
    """The covariance that a fitter's `vcov=` and `cluster=` ask for."""
    if recipe.vcov is None and not recipe.cluster:
        return CLASSICAL.rule
    return make_rule(recipe.vcov, recipe.cluster)


def refuse_covariance(recipe: Recipe, why: str) -> None:
    if rule_of(recipe).kind != "classical":
        raise LinmodError(f"{why}, so it takes no vcov= or cluster=.")
