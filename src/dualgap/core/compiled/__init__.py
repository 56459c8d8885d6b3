"""Loops that are written in Python and run as machine code.

Numba compiles each signature of a loop to an object file that needs only CPython and the C library.
A wheel carries these objects. Without one, each is compiled at its first call and cached. Either
way `loader` links it into the process, so Numba is imported only to compile.
"""

import functools
import os
from typing import Any, cast

from dualgap.core.compiled.helpers import Function, implements, inlined, leaf
from dualgap.core.compiled.levels import vector_bytes
from dualgap.core.compiled.loader import Loop

__all__ = ["compiled", "implements", "inlined", "leaf", "vector_bytes"]


def compiled(function: Function) -> Function:
    """Run `function` as machine code, without the GIL, for the types that its annotations allow.

    Arguments are positional: `int`, `float`, `bool`, the C-contiguous arrays of `core.arrays`,
    tuples and NamedTuples of these, and unions of any of them or `None`. Others raise `TypeError`.
    The function allocates nothing, and returns `None`, a scalar or a tuple of scalars.
    """
    if os.environ.get("NUMBA_DISABLE_JIT", "0") != "0":
        return function
    loop = Loop(function)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return loop.call(*arguments)

    implements(call)(lambda *types: function)  # for calls from other compiled code
    return cast(Function, call)
