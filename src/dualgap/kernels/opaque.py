"""Tiles of a kernel that is known only by its values: from a table, or from a function."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dualgap.core.arrays import Floats, Indices, Rows, as_dense
from dualgap.core.errors import InputError
from dualgap.kernels import loops
from dualgap.kernels.functions import Formula
from dualgap.kernels.tiles import Points, Tiler, apply_formula, is_small


class StoredTiler(Tiler):
    """A precomputed kernel: `X` is the matrix, or the `factor`th part of a formula's products."""

    cost = 1.0
    panel_width = 4096

    def __init__(self, formula: Formula | None = None, factor: float = 1.0) -> None:
        self.formula, self.factor = formula or Formula(), factor

    def points(self, X: Rows, rows: Indices | slice) -> Points:
        return Points((X, np.arange(*rows.indices(len(X))) if isinstance(rows, slice) else rows))

    def tile(self, points: Points, panel: Points) -> Floats:
        (matrix, rows), (_, columns) = points.values, panel.values
        if is_small(len(rows), len(columns)):
            tile = np.multiply(matrix[rows[:, None], columns], self.factor, dtype=np.float64)
        else:
            tile = loops.gather(matrix, rows, columns, self.factor)
        return apply_formula(self.formula, tile, points, panel)

    def diagonal(self, X: Rows) -> Floats:
        return X.diagonal().astype(np.float64)


class CallableTiler(Tiler):
    """A kernel known only as a function of two sets of rows."""

    cost = 30.0
    panel_width = 2048

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        self.function = function

    def tile(self, points: Points, panel: Points) -> Floats:
        values = self.function(points.values, panel.values)
        tile = np.array(as_dense(values), np.float64, order="C")
        expected = points.values.shape[0], panel.values.shape[0]
        if tile.shape != expected:
            raise InputError(f"The kernel returned shape {tile.shape} where {expected} was due.")
        if not np.isfinite(tile).all():
            raise InputError("The kernel returned NaN or infinity.")
        return tile
