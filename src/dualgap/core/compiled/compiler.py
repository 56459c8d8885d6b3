"""From a Python function and one of its signatures to an object file."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import binding
from numba import extending

from dualgap.core.compiled import helpers, levels
from dualgap.core.compiled.lowering import IRCompiler
from dualgap.core.compiled.signatures import Signature
from dualgap.core.compiled.wrapper import numba_type, wrap

_PIPELINE = {"pipeline_class": IRCompiler}


def _register_helpers() -> None:
    """Tell Numba of the helpers that it does not know yet."""
    while helpers.unregistered:
        function, choose, options = helpers.unregistered.pop(0)
        extending.overload(function, options | _PIPELINE, strict=False)(choose)


def compile_object(
    function: Callable[..., Any], signature: Signature, level: levels.Level, symbol: str
) -> bytes:
    """Return an object file for `level`, in which `symbol` is the wrapper of `function`."""
    _register_helpers()
    levels.target.set(level)
    arguments = tuple(map(numba_type, signature.arguments.fields))
    options = helpers.OPTIONS | _PIPELINE
    dispatcher = numba.njit(numba_type(signature.result)(*arguments), **options)(function)
    lowered = dispatcher.overloads[arguments]
    wrapper = wrap(symbol, signature, dispatcher.targetctx, lowered.fndesc)

    module, machine = lowered.library.linked(), levels.target_machine(level)
    module.link_in(binding.parse_assembly(str(wrapper)))
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != symbol:
            value.linkage = "internal"
    module.verify()
    passes = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(3))
    passes.getModulePassManager().run(module, passes)
    for value in (*module.functions, *module.global_variables):
        if value.name.startswith(("NRT_", "numba_", "numba.")):
            raise TypeError(f"{function.__name__} needs {value.name}, from Numba's runtime.")
    return machine.emit_object(module)
