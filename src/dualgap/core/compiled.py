"""The one way in which loops are compiled."""

from collections.abc import Callable
from typing import TypeVar

from numba import njit
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., object])

# Reordering sums is what lets LLVM vectorise them. Infinity and NaN keep their meaning.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,
}


def compiled(function: Function) -> Function:
    """Compile `function` on its first call, release the GIL in it, and cache the machine code.

    Numba's cache notices edits to the function's own file only. After editing a function that
    compiled code in another file calls, run `make clean`.
    """
    try:
        return njit(function, cache=True, **_OPTIONS)
    except RuntimeError:  # no folder is writable
        return njit(function, **_OPTIONS)


def inner(function: Function) -> Function:
    """Let compiled code call `function`. Without a wrapper for Python it compiles much sooner."""
    return register_jitable(**_OPTIONS)(function)
