"""Loops whose annotations are not yet exact, called through Numba's dispatcher."""

import hashlib
import pickle
import sys
from contextlib import suppress
from typing import Any

from dualgap.core.compiled import cache


def dispatcher(function: Any, stamp: Any) -> Any:
    """Return Numba's dispatcher for `function`."""
    from numba import njit
    from numba.core.registry import cpu_target

    from dualgap.core.compiled import compiler, helpers

    compiler.register_helpers()
    cpu_target.target_context.refresh()
    result = njit(function, **helpers.OPTIONS)
    result._cache = _Cache(f"{function.__module__}.{function.__name__}", stamp)
    return result


class _Cache:
    def __init__(self, name: str, stamp: str) -> None:
        self.name, self.stamp = name, stamp

    def key(self, signature: Any, context: Any) -> str:
        import numba

        facts: tuple = (self.stamp, signature, context.codegen().magic_tuple(), numba.__version__)
        facts += (sys.version, numba.config.BOUNDSCHECK)
        return f"{self.name}-{hashlib.sha256(repr(facts).encode()).hexdigest()[:32]}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        from numba.core.compiler import CompileResult

        context.refresh()
        code = cache.read(cache.user_folder(), self.key(tuple(signature), context))
        return code and CompileResult._rebuild(context, *pickle.loads(code))

    def save_overload(self, signature: Any, result: Any) -> None:
        from numba.core.serialize import dumps

        key = self.key(tuple(signature), result.target_context)
        with suppress(OSError):
            cache.write(cache.user_folder(), key, dumps(result._reduce()))
