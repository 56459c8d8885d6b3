"""The symmetric rank-k update, for compiled code, which calls no BLAS."""

from dualgap.core.arrays import Floats
from dualgap.core.compiled import inlined, leaf

PANEL = 240
"""The columns of a panel. A power of two would map all of its rows to the same cache sets."""


@leaf
def add_gram(panel: Floats, size: int, columns: int, gram: Floats) -> None:
    """Add `A Aᵀ`, with `A = panel[:size, :columns]`, to the lower triangle of `gram`.

    Eight sums at a time keep the multipliers busy. The rest of `panel` may be overwritten.
    """
    length = min((columns + 7) // 8 * 8, PANEL)  # whole vectors
    for a in range(size):
        panel[a, columns:length] = 0.0
    last = size - 1
    for a in range(0, size, 4):
        a0, a1 = panel[a], panel[min(a + 1, last)]
        a2, a3 = panel[min(a + 2, last)], panel[min(a + 3, last)]
        for b in range(0, min(a + 4, size), 2):
            b0, b1 = panel[b], panel[min(b + 1, last)]
            s00 = s01 = s10 = s11 = s20 = s21 = s30 = s31 = 0.0
            for t in range(length):
                s00, s01 = s00 + a0[t] * b0[t], s01 + a0[t] * b1[t]
                s10, s11 = s10 + a1[t] * b0[t], s11 + a1[t] * b1[t]
                s20, s21 = s20 + a2[t] * b0[t], s21 + a2[t] * b1[t]
                s30, s31 = s30 + a3[t] * b0[t], s31 + a3[t] * b1[t]
            _add_pair(gram, size, a, b, s00, s01)
            _add_pair(gram, size, a + 1, b, s10, s11)
            _add_pair(gram, size, a + 2, b, s20, s21)
            _add_pair(gram, size, a + 3, b, s30, s31)


@inlined
def _add_pair(gram: Floats, size: int, a: int, b: int, first: float, second: float) -> None:
    if b <= a < size:
        gram[a, b] += first
        if b < a:
            gram[a, b + 1] += second
