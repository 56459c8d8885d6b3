"""A line search on convex functions, several at once, that needs only their slopes."""

import math
from collections.abc import Callable

from dualgap.core.arrays import Floats, Mask

_FLAT = 0.15  # the share of the first slope that may remain
_ATTEMPTS = 30


def search(slopes_at: Callable[[Floats, Mask], Floats], descents: Floats, live: Mask) -> Floats:
    """Return step lengths, at most 1, at which each slope has risen from `descents` nearly to 0.

    `slopes_at(lengths, live)` need only be right for the subproblems that are still `live`.
    """
    lengths, live = 1.0 * live, live.copy()
    brackets = {p: _Bracket(float(descents[p])) for p in live.nonzero()[0].tolist()}
    for _ in range(_ATTEMPTS):
        if not brackets:
            break
        slopes = slopes_at(lengths.copy(), live).tolist()
        for p, bracket in list(brackets.items()):
            length, slope = float(lengths[p]), slopes[p]
            if slope <= -0.02 * bracket.first and (length == 1 or slope >= _FLAT * bracket.first):
                live[p] = False
                del brackets[p]
            else:
                lengths[p] = bracket.narrow(length, slope)
    for p, bracket in brackets.items():
        lengths[p] = bracket.low
    return lengths


class _Bracket:
    """Two lengths with their slopes, narrowed by secants, and by halving when those creep."""

    def __init__(self, first: float) -> None:
        self.first = self.low_slope = first
        self.low, self.high, self.high_slope, self.was_short = 0.0, 1.0, math.inf, True

    def narrow(self, length: float, slope: float) -> float:
        wanted = 0.3 * _FLAT * self.first
        short = slope < wanted
        repeated, self.was_short = short == self.was_short, short
        if short:
            self.low, self.low_slope = length, slope
        else:
            self.high, self.high_slope = length, slope
        low, high = self.low, self.high
        share = (wanted - self.low_slope) / (self.high_slope - self.low_slope)
        share = share if 0 < share < 1 else 0.5
        if repeated and not short:
            share = min(share, 0.5)
        secant = low + share * (high - low)
        return max(secant, math.sqrt(low * high)) if repeated and short else secant
