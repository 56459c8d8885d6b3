"""Arrays of other libraries, such as CuPy and PyTorch, reached through the Array API standard."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from dualgap.core.arrays import Indices
from dualgap.core.errors import import_extra
from dualgap.core.lazy import lazy

_NARROWER = {"float64": np.float32, "int64": np.int32}
_PROBE_SIDE = 512  # enough that a library which may use tensor cores does


class Device:
    """The place where `array` lies.

    Attributes
    ----------
    xp : the namespace of its library
    widest : its most precise floating type
    lock : held for each tile, so that its memory holds one at a time
    """

    def __init__(self, array: Any) -> None:
        compat = import_extra("array_api_compat", "gpu")
        self.xp, self.place = compat.array_namespace(array), compat.device(array)
        self.dtypes = self.xp.__array_namespace_info__().dtypes(device=self.place)
        self.has_float64, self.is_host = "float64" in self.dtypes, str(self.place) == "cpu"
        self.widest = self.xp.float64 if self.has_float64 else self.xp.float32
        self.lock = threading.Lock()

    def put(self, values: np.ndarray) -> Any:
        """Return a copy of the numbers `values` on this device, in 32 bits if it has no more."""
        name = values.dtype.name
        dtype = values.dtype if name in self.dtypes else _NARROWER.get(name, values.dtype)
        return self.xp.asarray(np.array(values, dtype, order="C"), device=self.place)

    @lazy
    def has_true_float32(self) -> bool:
        """Whether a matrix product keeps all 24 bits of its factors. TF32 keeps 11.

        The standard has no way to ask, and the user's settings decide, so this tries one.
        """
        xp, where = self.xp, {"dtype": self.xp.float32, "device": self.place}
        thirds = xp.full((_PROBE_SIDE, _PROBE_SIDE), 1 / 3, **where)
        product = thirds @ xp.eye(_PROBE_SIDE, **where)
        return bool(xp.all(xp.astype(product, xp.float32) == thirds))


@dataclass(frozen=True)
class DeviceRows:
    """Rows on a `device`, which slices and NumPy's indices can select from."""

    array: Any
    device: Device

    @classmethod
    def of(cls, array: Any) -> "DeviceRows":
        """Return the rows of `array`, where it lies."""
        return cls(array, Device(array))

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of rows and features."""
        return tuple(self.array.shape)

    def __getitem__(self, rows: Indices | slice) -> "DeviceRows":
        if isinstance(rows, slice):  # the standard leaves a slice past the end undefined
            return DeviceRows(self.array[slice(*rows.indices(self.shape[0])), :], self.device)
        taken = self.device.xp.take(self.array, self.device.put(rows), axis=0)
        return DeviceRows(taken, self.device)

    def on_host(self) -> np.ndarray:
        """Return the rows as a NumPy array. Floats of 16 bits become float32."""
        xp, array = self.device.xp, self.array
        if xp.isdtype(array.dtype, "real floating") and array.dtype != self.device.widest:
            array = xp.astype(array, xp.float32, copy=False)
        return fetch(array)


def fetch(array: Any) -> np.ndarray:
    """Return `array` as NumPy's. It may share memory with it: never write."""
    compat = import_extra("array_api_compat", "gpu")
    # DLPack needs recent versions of these two, and PyTorch refuses it on all but the current GPU.
    if compat.is_torch_array(array) or compat.is_cupy_array(array):
        array = compat.to_device(array, "cpu")
    return np.from_dlpack(array, device="cpu")
