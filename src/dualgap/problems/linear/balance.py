"""Making duals feasible for a free intercept, which demands that each class's duals sum to 0.

A dual is a flow, from a row's own class to a wrong one. Scaling flows down keeps every dual within
its bounds, so the surplus is removed along paths from the classes that give too much to those that
receive too much. A separate loss has two nodes: its positive and its negative duals.
"""

import numpy as np

from dualgap.core.arrays import Floats
from dualgap.core.compiled import compiled, inner


@compiled
def flows_of(y: Floats, duals: Floats) -> Floats:
    """Return the flows, as parts × from × to."""
    parts, size, width = duals.shape
    flows = np.zeros((parts, max(width, 2), max(width, 2)))
    for p in range(parts):
        if width == 1:
            rising = falling = 0.0
            for i in range(size):
                rising += max(duals[p, i, 0], 0.0)
                falling -= min(duals[p, i, 0], 0.0)
            flows[p, 0, 1], flows[p, 1, 0] = rising, falling
        for i in range(size if width > 1 else 0):
            for k in range(width):
                flows[p, np.uint64(y[i]), k] += max(duals[p, i, k], 0.0)
    return flows


@compiled
def shares_to_keep(flows: Floats) -> Floats:
    """Return the share of each flow, from 0 to 1, under which every node is in balance."""
    parts, nodes, _ = flows.shape
    kept = flows.copy()
    for p in range(parts):
        surplus = np.zeros(nodes)
        for a in range(nodes):
            for b in range(nodes):
                surplus[a] += flows[p, a, b] - flows[p, b, a]
        for source in range(nodes):
            while surplus[source] > 0 and _drain(kept[p], surplus, source):
                pass
        for a in range(nodes):
            for b in range(nodes):
                kept[p, a, b] = kept[p, a, b] / flows[p, a, b] if flows[p, a, b] > 0 else 1.0
    return kept


@inner
def _drain(flows: Floats, surplus: Floats, source: int) -> bool:
    """Remove flow along a shortest path from `source` to a node in deficit, if there is one."""
    before, queue = np.full(len(surplus), -1), np.full(len(surplus), source)
    before[source], head, tail = source, 0, 1
    while head < tail:
        node, head = queue[head], head + 1
        for end in range(len(surplus)):
            if before[end] >= 0 or flows[node, end] <= 0:
                continue
            before[end], queue[tail], tail = node, end, tail + 1
            if surplus[end] < 0:
                amount, at = min(surplus[source], -surplus[end]), end
                while at != source:
                    amount, at = min(amount, flows[before[at], at]), before[at]
                surplus[source] -= amount
                surplus[end] += amount
                at = end
                while at != source:
                    flows[before[at], at] -= amount
                    at = before[at]
                return True
    return False


@compiled
def balanced(y: Floats, duals: Floats, shares: Floats) -> Floats:
    """Return `duals` with each flow cut to its share."""
    parts, size, width = duals.shape
    result = np.empty(duals.shape)
    for p in range(parts):
        rising, falling = shares[p, 0, 1], shares[p, 1, 0]
        for i in range(size if width == 1 else 0):
            result[p, i, 0] = duals[p, i, 0] * (rising if duals[p, i, 0] > 0 else falling)
        for i in range(size if width > 1 else 0):
            own, total = np.uint64(y[i]), 0.0
            for k in range(width):
                result[p, i, k] = max(duals[p, i, k], 0.0) * shares[p, own, k]
                total += result[p, i, k]
            result[p, i, own] = -total
    return result
