"""A kernel of points whose products are computed on an Array API device, such as a GPU.

The host keeps the same matrix, and does what the device cannot do as well: small requests, a
precision that the device lacks, and RBF rows that are too `FAR` for inner products.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Indices, spans
from dualgap.core.devices import Device, DeviceRows, fetch
from dualgap.core.lazy import lazy
from dualgap.core.run import Run
from dualgap.kernels.backends.points import PointsOperator
from dualgap.kernels.functions import GAUSSIAN
from dualgap.kernels.loops.source import FAR
from dualgap.kernels.operator import KernelBlock, KernelOperator
from dualgap.kernels.request import Placement, Request
from dualgap.kernels.rounding import Rounding

_OVERHEAD = 2e6  # nanoseconds of the host's work that a call to the device has to replace
_FETCHING = 5.0  # likewise, for an entry that has to be brought back
_SPEED_UP = 100  # over one core; the plan only needs to know that entries are too cheap to keep
_TILE_BYTES = 2**28
_STRIP = 32  # terms that are added in float32, which is fewer than `Rounding` allows for
_LARGEST_NORM = 1e30  # float32 overflows soon after


def on_device(host: KernelOperator, device: Device, X: DeviceRows | None = None) -> KernelOperator:
    """Return `host` with the help of `device`, if it can give any. `X` is the rows, if there."""
    if device.is_host or not isinstance(host, PointsOperator) or host.is_linear or not host.size:
        return host
    if not isinstance(host.points.X, np.ndarray) or not host.points.norms.max() < _LARGEST_NORM:
        return host
    return DeviceOperator(host, device, X)


class NewPoints(NamedTuple):
    """New rows with their half squared norms, which are on the host."""

    X: DeviceRows
    norms: Floats
    chains: int


class DeviceOperator(KernelOperator):
    """The matrix of `host`, by tiles that are each one matrix product and `Formula.apply`."""

    def __init__(self, host: PointsOperator, device: Device, X: DeviceRows | None) -> None:
        self.host, self.device, self.xp, self._given = host, device, device.xp, X
        self.size, self.dtype, self.n_features = host.size, host.dtype, host.n_features
        self.has_relative_errors, self._chains = host.has_relative_errors, 2 * host.n_features + 9
        self.is_native = self.dtype.name in device.dtypes
        self.cost = host.cost / _SPEED_UP if self.is_native else host.cost
        self.overhead = _OVERHEAD if self.is_native else 0.0

    @lazy
    def diagonal(self) -> Floats:
        return self.host.diagonal

    @lazy
    def has_float32(self) -> bool:
        """Whether `rounding` would hold in float32. With TF32 it would not, so float64 is used."""
        holds_rows = self.device.has_float64 or self.host.points.X.dtype == np.float32
        return self.host.has_float32 and holds_rows and self.device.has_true_float32

    @lazy
    def rounding(self) -> Rounding:
        """The bound for both sides. A device may also round the points and norms in float32."""
        return Rounding.of(self.host.formula, self.host.points.norms, self._chains, self.dtype)

    @lazy
    def error_scales(self) -> Floats:
        return self.rounding.scales(self.host.points.norms, self._chains)

    def prepared(self, dtype: np.dtype, run: Run) -> KernelOperator:
        if dtype == self.dtype:
            return self
        if dtype not in self.derived:
            host = self.host.prepared(dtype, run)
            self.derived[dtype] = DeviceOperator(host, self.device, self._given)
        return self.derived[dtype]

    def products(self, request: Request, weights: Floats, run: Run) -> Floats:
        if not self._pays(request.entries / (len(request.row_bounds) - 1)):
            return self.host.products(request, weights, run)
        sums = np.zeros((len(weights), len(request.rows)))
        for own, span in request.segments():
            rows, columns, terms = request.rows[own], request.columns[span], weights[:, span]
            near, far = self._near_and_far(self.host.points.norms[rows])
            sums[:, own.start + near] = self._sums(self._X, rows[near], columns, terms, run)
            if len(far):
                rest = Request.of(rows[far], columns)
                sums[:, own.start + far] = self.host.products(rest, terms, run)
        return sums

    def expand(self, X: DeviceRows, weights: Floats, bounds: Indices) -> Floats:
        return self.expand_points(self.measured(X), weights, bounds)

    def measured(self, X: DeviceRows) -> NewPoints:
        """Return the new rows `X` with their norms."""
        with self.device.lock:
            groups = spans(X.shape[0], _TILE_BYTES // 8 // self.n_features)
            norms = [fetch(self._points(X[rows])[1]) for rows in groups]
        return NewPoints(X, np.concatenate(norms, dtype=np.float64), self._chains)

    def expand_points(self, new: NewPoints, weights: Floats, bounds: Indices) -> Floats:
        """Do `expand` for rows that have been measured."""
        (near, far), runs = self._near_and_far(new.norms), len(bounds) - 1
        if not self._pays(len(near) * self.size / runs):
            return self.host.expand(new.X.on_host(), weights, bounds)
        sums = np.empty((len(weights), runs, len(new.norms)))
        for k, columns in enumerate(map(np.arange, bounds[:-1], bounds[1:])):
            sums[:, k, near] = self._sums(new.X, near, columns, weights[:, columns], Run())
        if len(far):
            sums[:, :, far] = self.host.expand(new.X[far].on_host(), weights, bounds)
        return sums

    def write(self, table: Floats, placement: Placement, run: Run) -> None:
        rows, columns, top, left, mirror = placement
        if not self._pays(len(rows) * len(columns) * (1 - _FETCHING / self.host.cost)):
            return self.host.write(table, placement, run)
        block = table[top : top + len(rows), left : left + len(columns)]
        near, far = self._near_and_far(self.host.points.norms[rows])
        with self.device.lock:
            for own, span, tile in self._tiles(self._X, columns, rows[near], 0, run):
                block[near[span], own] = fetch(tile)
        if len(far):
            patch = np.empty((len(far), len(columns)), self.dtype)
            self.host.write(patch, Placement(rows[far], columns), run)
            block[far] = patch
        if mirror and top != left:
            table[left : left + len(columns), top : top + len(rows)] = block.T

    def block(self, rows: Indices, run: Run) -> KernelBlock:
        return self.host.block(rows, run)

    def row_cost(self, length: int) -> float:
        return self.host.row_cost(length)

    def _pays(self, entries: float) -> bool:
        return self.is_native and entries * self.host.cost > _OVERHEAD

    def _near_and_far(self, norms: Floats) -> tuple[Indices, Indices]:
        is_near = (norms <= FAR) | (self.host.formula.kind != GAUSSIAN)
        return np.flatnonzero(is_near), np.flatnonzero(~is_near)

    def _sums(
        self, X: DeviceRows, rows: Indices, columns: Indices, weights: Floats, run: Run
    ) -> Floats:
        """Return `weights @ kernel(X[rows], columns).T`."""
        xp, outputs, sums = self.xp, len(weights), np.zeros((len(weights), len(rows)))
        padding = -len(columns) % _STRIP
        columns = np.append(columns, columns[:1].repeat(padding))
        weights = np.hstack([weights, np.zeros((outputs, padding))]).astype(self.dtype)
        with self.device.lock:
            strips = self.device.put(weights.reshape(outputs, -1, _STRIP).transpose(1, 0, 2))
            for own, span, tile in self._tiles(X, rows, columns, outputs, run):
                factors = strips[span.start // _STRIP : span.stop // _STRIP, ...]
                partial = factors @ xp.reshape(tile, (-1, _STRIP, tile.shape[1]))
                if self.device.has_float64:
                    sums[:, own] += fetch(xp.sum(partial, axis=0, dtype=xp.float64))
                else:
                    sums[:, own] += fetch(partial).sum(axis=0, dtype=np.float64)
        return sums

    def _tiles(
        self, X: DeviceRows, rows: Indices, columns: Indices, outputs: int, run: Run
    ) -> Iterator[tuple[slice, slice, Any]]:
        """Yield spans of `rows` and `columns`, and the kernel between them as columns × rows."""
        longest = _TILE_BYTES // 8 // self.n_features
        room = _TILE_BYTES // self.dtype.itemsize // (1 + outputs // _STRIP)
        width = min(max(room // max(len(rows), 1), int(room**0.5)), longest)
        width = max(width // _STRIP, 1) * _STRIP
        for first in range(0, len(columns), width):
            span = slice(first, min(first + width, len(columns)))
            left, left_norms = self._points(self._X[columns[span]])
            for own in spans(len(rows), min(room // left.shape[0], longest)):
                run.check_deadline()
                right, right_norms = self._points(X[rows[own]])
                norms = left_norms[:, None], right_norms[None, :]
                yield own, span, self.host.formula.apply(left @ right.T, *norms, self.xp)

    def _points(self, X: DeviceRows) -> tuple[Any, Any]:
        """Return the rows `X` centred and scaled, and their half squared norms."""
        xp, dtype = self.xp, self.device.dtypes.get(self.dtype.name, self.device.widest)
        points = xp.astype(X.array, self.device.widest, copy=False) - self._centre
        points *= self.host.points.encoding.transform.scale
        points = xp.astype(points, dtype, copy=False)
        return points, xp.sum(points * points, axis=1) / 2

    @lazy
    def _X(self) -> DeviceRows:
        return self._given or DeviceRows(self.device.put(self.host.points.X), self.device)

    @lazy
    def _centre(self) -> Any:
        return self.device.put(self.host.points.encoding.transform.centre)
