"""The one way in which loops are compiled.

Numba itself is imported at the first compiled call. So a process that only loads a model and
predicts a few rows never pays for it.
"""

import functools
import gc
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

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
    """Compile `function` on its first call, release the GIL in it, and cache the machine code.

    Numba's cache notices edits to the function's own file only. After editing a function that
    compiled code in another file calls, run `make clean`.
    """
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


class _Compiled:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.call = function, self._first_call

    def __call__(self, *arguments: Any) -> Any:
        return self.call(*arguments)

    @functools.cached_property
    def dispatcher(self) -> Any:
        from numba import njit

        try:
            return njit(self.function, cache=True, **_OPTIONS)
        except RuntimeError:  # no folder is writable
            return njit(self.function, **_OPTIONS)

    def _first_call(self, *arguments: Any) -> Any:
        with _lock:
            _register()
            self.call = self.dispatcher
        return self.call(*arguments)


def _register() -> None:
    # Numba's start-up makes many objects and no garbage. Collecting would add a third to its time.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        from numba import extending
        from numba.core.registry import cpu_target

        while _registrations:
            _registrations.pop(0)(extending)
        cpu_target.target_context.refresh()
    finally:
        if was_collecting:
            gc.enable()


def _let_compiled_code_call_compiled(extending: Any) -> None:
    extending.typeof_impl.register(_Compiled)(
        lambda value, context: extending.typeof_impl(value.dispatcher, context)
    )


_registrations.append(_let_compiled_code_call_compiled)
