"""Where a factor needs a dummy for every level, and where contrasts will do."""

from itertools import accumulate
from operator import and_

from .terms import Terms


def full_coding(terms: Terms, is_factor: tuple[bool, ...]) -> tuple[tuple[bool, ...], ...]:
    """For each variable of each term, whether R's `model.matrix` codes all of its levels.

    A factor gets contrasts when the rest of its term lies within an earlier term, which then
    spans the level left out. Without an intercept, the first factor takes the intercept's place.
    """
    # Bit t of `within[i]` says that term t holds variable i, so that & finds the terms which
    # hold several variables without a search.
    within = [0] * len(terms.variables)
    lacks_intercept = not terms.has_constant
    coding = []
    for t, term in enumerate(terms.terms):
        full = [False] * len(term)
        factors = [k for k, i in enumerate(term) if is_factor[i]]
        if factors and len(term) > 1:
            holders = [within[i] for i in term]
            before = list(accumulate(holders, and_, initial=-1))
            after = list(accumulate(reversed(holders), and_, initial=-1))[::-1]
            for k in factors:
                full[k] = not before[k] & after[k + 1]
        if factors and lacks_intercept:
            full[factors[0]], lacks_intercept = True, False
        for i in term:
            within[i] |= 1 << t
        coding.append(tuple(full))
    return tuple(coding)
