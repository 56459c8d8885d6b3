"""Inner products that are computed once, and then serve every kernel and fold of a search."""

import threading

import numpy as np

from dualgap.core.arrays import Floats, Indices, Rows
from dualgap.core.rows import RowMatrix
from dualgap.core.run import Run
from dualgap.kernels.backends.encoding import Encoding, Points
from dualgap.kernels.backends.points import PointsOperator
from dualgap.kernels.backends.table import TableOperator, tabulate
from dualgap.kernels.functions import GAUSSIAN, Kernel
from dualgap.kernels.loops.source import FAR, Source
from dualgap.kernels.operator import KernelOperator

_WORTH_A_TABLE = 1.5  # nanoseconds an entry; a cheaper one is computed as soon as it is read


class SharedProducts:
    """The inner products among the rows `X`, laid out in `order`.

    There are up to two tables: about the rows' centre for RBF, and about 0 for the other kernels.
    """

    def __init__(self, X: Rows, order: Indices) -> None:
        self.X, self.order, self.places = X, order, order.argsort()
        self.lock = threading.Lock()
        self.tables: dict[bool, Floats] = {}

    def serve(
        self, operator: KernelOperator, rows: Indices, memory: float, run: Run
    ) -> KernelOperator:
        """Return `operator`, whose rows are `X[rows]`, read from a table if one pays and fits."""
        places = self.places[rows]
        if operator.cost < _WORTH_A_TABLE or 8 * len(self.order) ** 2 > memory:
            return operator
        if not isinstance(operator, PointsOperator):
            return tabulate(operator, places.argsort(), run)
        is_rbf, factor = (
            operator.formula.kind == GAUSSIAN,
            operator.points.encoding.transform.scale**2,
        )
        products = self._table(is_rbf, run)
        norms = factor / 2 * products.diagonal()
        if factor == 0 or (is_rbf and not norms[places].max() <= FAR):
            return operator
        source = Source(operator.formula, RowMatrix.of(products), norms, table_factor=factor)
        scales = operator.rounding.scales(norms[places], operator.n_features)
        return TableOperator(source, places, operator.diagonal, scales)

    def _table(self, is_centred: bool, run: Run) -> Floats:
        with self.lock:
            if is_centred not in self.tables:
                encoding = Encoding.of(Kernel("linear"), self.X, is_centred)
                table = np.empty((len(self.order),) * 2)
                PointsOperator(Points.of(self.X, encoding, run)).write_square(
                    table, self.order, 0, run
                )
                self.tables[is_centred] = table
            return self.tables[is_centred]
