"""Tiles for sparse rows of many features."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Indices, Rows, spans
from dualgap.core.compiled import compiled
from dualgap.kernels.functions import Kernel
from dualgap.kernels.tiles import Points, ProductTiler, half_squared_sums, is_small


class Compressed(NamedTuple):
    """Sparse rows. Row `i` has the entries from `firsts[i]` up to `lasts[i]`."""

    values: Floats
    features: Indices
    firsts: Indices
    lasts: Indices

    @classmethod
    def of(cls, values: Floats, features: Indices, starts: Indices) -> "Compressed":
        """Return the rows that the three arrays of a CSR matrix describe."""
        starts = starts.astype(np.int64, copy=False)
        return cls(values, features, starts[:-1], starts[1:])

    def take(self, rows: Indices | slice) -> "Compressed":
        """Return some rows, without copying their entries."""
        return Compressed(self.values, self.features, self.firsts[rows], self.lasts[rows])

    def entries(self) -> tuple[Floats, Indices, Indices]:
        """Return the values and features of all rows in order, and how many each row has."""
        counts = self.lasts - self.firsts
        places = (self.lasts - counts.cumsum()).repeat(counts)
        places += np.arange(len(places))
        return self.values[places], self.features[places], counts


class SparseTiler(ProductTiler):
    """Inner products of sparse rows, over only the features that `X` uses."""

    panel_width = 2048

    def __init__(self, kernel: Kernel, X: Rows, may_compile: bool) -> None:
        super().__init__(kernel)
        self.may_compile = may_compile
        self.features, counts = np.unique(X.indices, return_counts=True)
        self.cost = 8 + ((counts / max(X.shape[0], 1)) ** 2).sum()

    def prepare(self, rows: Rows) -> tuple[Compressed, Floats]:
        rows = rows if sp.issparse(rows) else sp.csr_array(rows)
        values = np.multiply(rows.data, self.scale, dtype=np.float64)
        norms = half_squared_sums(values, rows.indptr)
        return Compressed.of(values, self._places(rows), rows.indptr), norms

    def _places(self, rows: Rows) -> Indices:
        """Renumber the features. Those that `X` lacks share a last one, which no panel has."""
        if rows.shape[1] < 50 * len(rows.indices):
            table = np.full(rows.shape[1], len(self.features), np.int32)
            table[self.features] = np.arange(len(self.features))
            return table[rows.indices]
        places = self.features.searchsorted(rows.indices).astype(np.int32)
        is_known = (
            self.features.take(places, mode="clip") == rows.indices if len(self.features) else False
        )
        return np.where(is_known, places, np.int32(len(self.features)))

    def panel(self, points: Points) -> Points:
        values, features, counts = points.values.entries()
        shape = len(counts), len(self.features) + 1
        columns = sp.csr_array((values, features, np.append(0, counts.cumsum())), shape).tocsc()
        rows = columns.indices.astype(np.int32, copy=False)
        return points._replace(values=Compressed.of(columns.data, rows, columns.indptr))

    def products(self, points: Points, panel: Points) -> Floats:
        shape = len(points.norms), len(panel.norms)
        products = np.zeros(shape)
        if self.may_compile or not is_small(*shape):
            _add_products(points.values, panel.values, products)
            return products
        for span in spans(shape[0], 2**13 // shape[1]):  # the same, for a small prediction
            values, features, counts = points.values.take(span).entries()
            others, columns, meetings = panel.values.take(features).entries()
            cells = (np.arange(len(counts)) * shape[1]).repeat(counts).repeat(meetings) + columns
            sums = np.bincount(cells, values.repeat(meetings) * others, products[span].size)
            products[span] = sums.reshape(-1, shape[1])
        return products


@compiled
def _add_products(rows: Compressed, columns: Compressed, products: Floats) -> None:
    """Add `rows @ columns`, where `columns` has a row for each feature."""
    for i in range(len(products)):
        row = products[i]
        for entry in range(rows.firsts[i], rows.lasts[i]):
            value, feature = rows.values[entry], rows.features[entry]
            for k in range(np.uint64(columns.firsts[feature]), np.uint64(columns.lasts[feature])):
                row[np.uint64(columns.features[k])] += value * columns.values[k]
