"""Finding a loop's machine code at its first call, and linking it into the process."""

import ctypes
import hashlib
import inspect
import logging
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache as once
from queue import SimpleQueue
from typing import Any

from dualgap.core.compiled import cache, levels
from dualgap.core.compiled.signatures import Signature, mismatches, signatures_of

_lock = threading.Lock()
loops: list["Loop"] = []


class Loop:
    """A compiled function. `call` tries each signature that is loaded, and then loads another."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.stamp = cache.stamp(function.__code__.co_filename)
        self.call: Callable[..., Any] = self._load_and_call
        self._loaded: set[Signature] = set()
        loops.append(self)

    def key(self, signature: Signature, level: levels.Level) -> str:
        """Return the name of an object file and its symbol, from all that the code depends on."""
        name = f"{self.function.__module__}.{self.function.__qualname__}"
        target = (sys.platform, levels.architecture(), level, os.environ.get("NUMBA_BOUNDSCHECK"))
        facts = (name, self.stamp, signature, target)
        return f"{self.function.__name__}-{hashlib.sha256(repr(facts).encode()).hexdigest()[:24]}"

    def compile(self, signature: Signature, level: levels.Level) -> bytes:
        """Return an object file, from Numba."""
        from dualgap.core.compiled.compiler import compile_object

        return compile_object(self.function, signature, level, self.key(signature, level))

    def _load_and_call(self, *arguments: Any) -> Any:
        signatures = signatures_of(self.function)
        name, parameters = self.function.__name__, inspect.signature(self.function).parameters
        faults = {
            each: mismatches(each.arguments, arguments, name, parameters) for each in signatures
        }
        signature = min(faults, key=lambda each: len(faults[each]))
        if faults[signature]:
            raise TypeError(f"{'; '.join(faults[signature])}.")
        _uninterrupted(lambda: self._load(signature))
        return self.call(*arguments)

    def _load(self, signature: Signature) -> None:
        if signature in self._loaded:
            return
        level = levels.running_level()
        key = self.key(signature, level)
        code = cache.read(level.folder, key) or cache.read(cache.user_folder(), key)
        if not code:
            _announce_compiling()
            code = self.compile(signature, level)
            with suppress(OSError):
                cache.write(cache.user_folder(), key, code)
        self.call = _link(code, key, (*signature.classes, self.call))
        self._loaded.add(signature)


@once
def _announce_compiling() -> None:
    logging.getLogger("dualgap").warning(
        "dualgap is compiling the loops that this job needs. Later runs will reuse them."
    )


def _uninterrupted(task: Callable[[], Any]) -> Any:
    """Do one `task` at a time, on a thread that Ctrl-C does not reach.

    An import of Numba or llvmlite that is cut short cannot be repeated.
    """
    outcome: SimpleQueue = SimpleQueue()

    def work() -> None:
        try:
            with _lock:
                outcome.put((task(), None))
        except BaseException as error:
            outcome.put((None, error))

    try:
        threading.Thread(target=work, name="dualgap-loader", daemon=False).start()
    except RuntimeError:  # no thread can start at exit
        work()
    result, error = outcome.get()
    if error:
        raise error
    return result


class _PyMethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_METH_VARARGS = 1
_new_function = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.POINTER(_PyMethodDef), ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))


@once
def _engine() -> Any:
    from llvmlite import binding

    machine = levels.target_machine(levels.running_level())
    return binding.create_mcjit_compiler(binding.parse_assembly(""), machine)


def _link(code: bytes, symbol: str, held: tuple[Any, ...]) -> Callable[..., Any]:
    """Return the wrapper `symbol` of an object file, as a function whose `self` is `held`."""
    from llvmlite import binding

    engine = _engine()
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    definition = _PyMethodDef(symbol.encode(), engine.get_function_address(symbol), _METH_VARARGS)
    # CPython reads the definition until it has freed the function, so it is never freed itself.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((definition, engine)))
    return _new_function(definition, held, None)


if hasattr(os, "register_at_fork"):  # a child must not inherit a half-finished compilation
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )
