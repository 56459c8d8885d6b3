"""Inner products that are computed once, and then serve every kernel and fold of a search."""

import threading

import numpy as np

from dualgap.core.arrays import Floats, Indices, Rows
from dualgap.core.run import Run
from dualgap.kernels.choice import make_tiler
from dualgap.kernels.functions import Kernel
from dualgap.kernels.gram import Gram, Source, TableGram
from dualgap.kernels.tiles import FAR, DenseTiler, ProductTiler, sample_of

_WORTH_A_TABLE = 2.5  # nanoseconds an entry; a cheaper one is computed as soon as it is read


class SharedProducts:
    """The inner products among the rows `X`, laid out in `order`.

    There are up to two tables: about the rows' centre for RBF, and about 0 for the other kernels.
    """

    def __init__(self, X: Rows, order: Indices) -> None:
        self.X, self.order, self.places = X, order, order.argsort()
        self.lock = threading.Lock()
        self.tables: dict[bool, Floats] = {}

    def serve(self, gram: Gram, rows: Indices, memory: float, run: Run) -> Gram:
        """Return `gram`, whose rows are `X[rows]`, read from a table if one pays and fits."""
        tiler, places = gram.tiler, self.places[rows]
        if tiler.cost < _WORTH_A_TABLE or 8 * len(self.order) ** 2 > memory:
            return gram
        if not isinstance(tiler, ProductTiler):
            return gram.tabulated(places.argsort(), run)
        is_rbf, factor = tiler.kernel.name == "rbf", tiler.scale**2
        products, diagonal = self._table(is_rbf, run), np.zeros(len(self.order))
        diagonal[places], norms = gram.diagonal, factor / 2 * products.diagonal()
        if factor == 0 or (is_rbf and not norms[places].max() <= FAR):
            return gram
        return TableGram(Source(tiler.formula, products, factor, norms, diagonal), places)

    def _table(self, is_centred: bool, run: Run) -> Floats:
        with self.lock:
            if is_centred not in self.tables:
                tiler = make_tiler(Kernel("linear"), self.X)
                if is_centred and isinstance(tiler, DenseTiler):
                    tiler.centre = np.median(sample_of(self.X, 64), axis=0).astype(np.float64)
                with np.errstate(over="ignore", invalid="ignore"):
                    self.tables[is_centred] = Gram(tiler, self.X).table(self.order, run)
            return self.tables[is_centred]
