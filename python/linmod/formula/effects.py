"""The effects that a formula absorbs, as in `y ~ x | firm + region^year + state[year]`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from .syntax import Binary, Expr, Unary


@dataclass(frozen=True)
class Effect:
    """A level, and perhaps some slopes, for each combination of the values of its factors."""

    factors: tuple[Expr, ...]
    slopes: tuple[Expr, ...] = ()
    has_level: bool = True  # false in `state[[year]]`, which has only the slopes

    @property
    def name(self) -> str:
        """The factors alone, such as `region^year`."""
        return "^".join(map(as_operand, self.factors))

    def __str__(self) -> str:
        if not self.slopes:
            return self.name
        slopes = f"[{', '.join(map(str, self.slopes))}]"
        return self.name + (slopes if self.has_level else f"[{slopes}]")


def as_operand(variable: Expr) -> str:
    """`x > 0` is a variable, but needs its brackets back to stay one."""
    return f"({variable})" if isinstance(variable, Binary | Unary) else str(variable)


def gather(written: Iterable[tuple[str, Effect]]) -> tuple[Effect, ...]:
    """One effect for each set of factors, from those written after a plus or a minus sign."""
    effects: dict[frozenset[Expr], Effect] = {}
    for sign, effect in written:
        key = frozenset(effect.factors)
        known = effects.get(key, Effect(effect.factors, has_level=False))
        if sign == "+":
            slopes = tuple(dict.fromkeys(known.slopes + effect.slopes))
            has_level = known.has_level or effect.has_level
        else:
            slopes = tuple(slope for slope in known.slopes if slope not in effect.slopes)
            has_level = known.has_level and not effect.has_level
        effects[key] = replace(known, slopes=slopes, has_level=has_level)
    return tuple(effect for effect in effects.values() if effect.has_level or effect.slopes)
