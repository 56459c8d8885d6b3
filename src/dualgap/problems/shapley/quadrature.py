"""The Shapley values of a product, as integrals.

A coalition takes its factors `a` from the explained row and the others, `b`, from a background row.
By Owen's multilinear extension, feature j's Shapley value is

    (aⱼ − bⱼ) ∫₀¹ Π_{l ≠ j} (t·aₗ + (1 − t)·bₗ) dt

The integrand is a polynomial, so Gauss-Legendre quadrature gives it with no error but rounding.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import roots_legendre

from dualgap.core.arrays import IndexVector, Matrix, Tensor, Vector
from dualgap.core.compiled import compiled, leaf

LANES = 32  # vectors that are worked on side by side


class Rules(NamedTuple):
    """Gauss-Legendre rules on [0, 1], by rising size. The last is exact for any of the products.

    Attributes
    ----------
    nodes, weights : those of all the rules, one after another
    starts : where each rule begins in them, and then their length
    limits : the largest `Σ |a − b| / (a + b)` at which each rule is within rounding at any degree
    """

    nodes: Vector
    weights: Vector
    starts: IndexVector
    limits: Vector

    @classmethod
    def for_features(cls, features: int) -> "Rules":
        """Return the rules for products of up to this many factors."""
        most = (features + 1) // 2
        sizes = np.unique(np.geomspace(1, most, 4 * most.bit_length()).round().astype(np.int64))
        nodes, weights = map(np.concatenate, zip(*map(roots_legendre, sizes), strict=True))
        # A rule of n nodes errs by under 3·M·ρ^(2 − 2n) / (ρ² − 1), for any ρ > 1, where M bounds
        # the integrand on Bernstein's ellipse E(ρ). Here M ≤ exp(sum · (ρ + 1/ρ) / 2).
        rho = np.geomspace(1.5, 1e4, 50)[:, None]
        log_room = np.log(np.finfo(float).eps * (rho**2 - 1) / 3) + (2 * sizes - 2) * np.log(rho)
        limits = (2 * log_room / (rho + 1 / rho)).max(axis=0)
        return cls((nodes + 1) / 2, weights / 2, np.append(0, sizes.cumsum()), limits)


class Factors(NamedTuple):
    """Rows × features, and the kernel's factors between them and some vectors, `LANES` deep."""

    rows: Matrix
    values: Tensor


class Scratch(NamedTuple):
    """Working space for one thread."""

    changed: IndexVector  # the features in which two rows differ
    prefixes: Matrix  # features × LANES
    common: Vector  # the product of the factors of all other features
    running: Vector

    @classmethod
    def for_features(cls, features: int) -> "Scratch":
        """Return space for products of this many factors."""
        lanes = np.empty(LANES), np.empty(LANES)
        return cls(np.empty(features, np.int64), np.empty((features, LANES)), *lanes)


@compiled
def add_shapley_values(
    explained: Factors, background: Factors, rules: Rules, scratch: Scratch, sums: Tensor
) -> None:
    """Add to `sums[row, feature, vector]` the Shapley values against every background row."""
    changed, _, common, spread = scratch
    for i in range(len(explained.rows)):
        a = explained.values[i]
        for k in range(len(background.rows)):
            b, count = background.values[k], 0
            common[:] = 1.0
            spread[:] = 0.0
            for j in range(len(a)):
                if explained.rows[i, j] == background.rows[k, j]:
                    for v in range(LANES):
                        common[v] *= a[j, v]
                else:
                    changed[count] = j
                    count += 1
                    for v in range(LANES):
                        spread[v] += abs(a[j, v] - b[j, v]) / (a[j, v] + b[j, v] + 1e-300)
            widest, rule = 0.0, 0
            for v in range(LANES):
                widest = max(widest, spread[v])
            while (
                2 * (rules.starts[rule + 1] - rules.starts[rule]) < count
                and rules.limits[rule] < widest
            ):
                rule += 1
            for node in range(rules.starts[rule], rules.starts[rule + 1]):
                _add_node(a, b, count, rules.nodes[node], rules.weights[node], scratch, sums[i])


@leaf
def _add_node(
    a: Matrix, b: Matrix, count: int, t: float, weight: float, scratch: Scratch, sums: Matrix
) -> None:
    """Add one node's term. Products before and after each factor avoid dividing by it."""
    changed, prefixes, common, suffix = scratch
    for v in range(LANES):
        prefixes[0, v], suffix[v] = weight * common[v], 1.0
    for place in range(count - 1):
        j = changed[place]
        for v in range(LANES):
            prefixes[place + 1, v] = prefixes[place, v] * (b[j, v] + t * (a[j, v] - b[j, v]))
    for place in range(count - 1, -1, -1):
        j = changed[place]
        for v in range(LANES):
            change = a[j, v] - b[j, v]
            sums[j, v] += change * prefixes[place, v] * suffix[v]
            suffix[v] *= b[j, v] + t * change
