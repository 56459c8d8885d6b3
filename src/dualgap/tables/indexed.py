"""The features of LIBSVM text, which have indices in place of names."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Indices, Rows
from dualgap.core.errors import InputError
from dualgap.tables.table import Table


@dataclass(frozen=True, eq=False)
class Indexed:
    """The features of LIBSVM text: the `indices` that training saw, in rising order.

    A matrix starts with the feature `first_index`, or with feature 0 if training saw that.
    """

    indices: Indices
    dense: bool
    first_index: int = 1

    @classmethod
    def of(cls, X: Rows) -> "Indexed":
        """Return the features that occur in `X`. They are dense if most entries are filled."""
        indices = np.unique(X.indices)
        return cls(indices, 2 * X.nnz > X.shape[0] * len(indices))

    @property
    def origin(self) -> int:
        """The index of a matrix's first column."""
        return self.first_index if self.indices.all() else 0

    def read(self, table: Table, targets: object = ()) -> Rows:
        """Return one column per index."""
        if table.indexed is None:
            raise InputError(f"{table.source} is not LIBSVM text, which the model needs.")
        return self.select(table.indexed)

    def of_matrix(self, matrix: Any) -> Rows:
        """Return one column per index, from a matrix whose columns are consecutive features."""
        X = sp.csr_matrix(matrix, dtype=float)
        shape = X.shape[0], X.shape[1] + self.origin
        return self.select(sp.csr_matrix((X.data, X.indices + self.origin, X.indptr), shape))

    def select(self, X: Rows) -> Rows:
        """Return `X[:, indices]`, in time and memory that do not grow with the width of `X`."""
        known = np.isin(X.indices, self.indices, kind="sort")
        starts = np.append(0, known.cumsum())[X.indptr]
        parts = X.data[known], self.indices.searchsorted(X.indices[known]), starts
        selected = sp.csr_matrix(parts, shape=(X.shape[0], len(self.indices)))
        return selected.toarray() if self.dense else selected
