"""Products with a large RBF matrix from few of its entries, with bounds on the rest."""

from dualgap.core.run import Run
from dualgap.kernels.backends.points import PointsOperator
from dualgap.kernels.operator import KernelOperator
from dualgap.kernels.shortcuts.sharp import SPARSE, SkippingOperator, density_of
from dualgap.kernels.shortcuts.smooth import LowRankOperator, affordable_rank

LONG = 2e7
"""The nanoseconds of products below which a short cut is not worth looking for."""
_DENSE = 0.2  # a matrix with fewer entries that matter has a high rank


def find_shortcut(
    operator: KernelOperator, entries: float, run: Run, new_rows: int = 0
) -> KernelOperator | None:
    """Return `operator` behind a short cut, if one pays for products of so many `entries`."""
    time = entries * operator.cost
    if time < LONG or not (isinstance(operator, PointsOperator) and operator.is_dense_rbf):
        return None
    if operator.derived.get(find_shortcut) is None:
        density, rank = density_of(operator), affordable_rank(operator.size + new_rows, time)
        found: KernelOperator | None
        found = LowRankOperator.of(operator, rank, run) if density > _DENSE else None
        if found is None and density < SPARSE:
            found = SkippingOperator.of(operator)
        operator.derived[find_shortcut] = found
    return operator.derived[find_shortcut]
