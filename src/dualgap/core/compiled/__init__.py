"""The one way in which loops are compiled.

Numba itself is imported at the first compiled call. So a process that only loads a model and
predicts a few rows never pays for it.
"""

import functools
import hashlib
import pickle
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from dualgap.core.compiled import cache, levels

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums is what lets LLVM vectorise them. Infinity and NaN keep their meaning.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,
}
_lock = threading.RLock()
_registrations: list[Callable[[Any], object]] = []  # each takes `numba.extending`


def compiled(function: Function) -> Function:
    """Compile `function` on its first call, release the GIL in it, and cache the machine code."""
    return cast(Function, functools.update_wrapper(_Compiled(function), function))


def inner(function: Function, **options: Any) -> Function:
    """Let compiled code call `function`. Without a wrapper for Python it compiles much sooner."""
    options = _OPTIONS | options
    _registrations.append(lambda extending: extending.register_jitable(**options)(function))
    return function


def leaf(function: Function) -> Function:
    """Do `inner` for a function that allocates nothing, and so need not count its references."""
    return inner(function, _nrt=False)


def inlined(function: Function) -> Function:
    """Do `leaf` for a helper that runs once a row, where a call would cost more than its work."""
    return inner(function, _nrt=False, forceinline=True)


def implements(function: Callable[..., Any], **options: Any) -> Callable[[Function], Function]:
    """Register what compiled code runs for `function`: chosen by the types of its arguments."""

    def register(choose: Function) -> Function:
        _registrations.append(
            lambda extending: extending.overload(function, options, strict=False)(choose)
        )
        return choose

    return register


def vector_bytes() -> int:
    """Return the size of the target's vector registers. Ask while compiling, never at import."""
    return levels.usable_levels()[0].vector_bytes


class _Compiled:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.call = function, self._first_call
        self.stamp = cache.stamp(function.__code__.co_filename)

    def __call__(self, *arguments: Any) -> Any:
        return self.call(*arguments)

    @functools.cached_property
    def dispatcher(self) -> Any:
        from numba import njit

        dispatcher = njit(self.function, **_OPTIONS)
        if dispatcher is not self.function:
            dispatcher._cache = _Cache(self.function.__name__, self.stamp)
        return dispatcher

    def _first_call(self, *arguments: Any) -> Any:
        thread = threading.Thread(target=_register)  # Ctrl-C reaches only the main thread
        thread.start()
        thread.join()
        self.call = self.dispatcher
        return self.call(*arguments)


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


def _register() -> None:
    with _lock:
        from numba import extending
        from numba.core.registry import cpu_target

        while _registrations:
            _registrations.pop(0)(extending)
        cpu_target.target_context.refresh()


def _let_compiled_code_call_compiled(extending: Any) -> None:
    extending.typeof_impl.register(_Compiled)(
        lambda value, context: extending.typeof_impl(value.dispatcher, context)
    )


_registrations.append(_let_compiled_code_call_compiled)
