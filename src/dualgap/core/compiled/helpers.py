"""Functions that compiled loops may call. Numba is told of them only when it has to compile."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    # Reordering sums is what lets LLVM vectorise them. Infinity and NaN keep their meaning.
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,
    "no_cpython_wrapper": True,
    "_nrt": False,
    "forceinline": False,  # unless it is set, a helper inherits this from its first caller
}


class Helper(NamedTuple):
    """What `numba.extending.overload` takes."""

    function: Callable[..., Any]
    choose: Callable[..., Any]  # from the Numba types of the arguments to what to compile
    options: dict[str, Any]


unregistered: list[Helper] = []


def implements(function: Callable[..., Any], **options: Any) -> Callable[[Function], Function]:
    """Register what compiled code runs for `function`: chosen by the types of its arguments."""

    def register(choose: Function) -> Function:
        unregistered.append(Helper(function, choose, OPTIONS | options))
        return choose

    return register


def leaf(function: Function, **options: Any) -> Function:
    """Let compiled code call `function`, with arguments of any type. Python calls it as it is."""
    implements(function, **options)(lambda *types, **named: function)
    return function


def inlined(function: Function) -> Function:
    """Do `leaf` for a helper that runs once a row, where a call would cost more than its work."""
    return leaf(function, forceinline=True)
