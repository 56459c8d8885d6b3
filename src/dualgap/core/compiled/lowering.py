"""A Numba pipeline that stops at LLVM's IR.

Left to itself, Numba optimises and compiles each function together with all that it calls. So a
helper five calls deep is compiled six times, and none of those results is used.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import binding
from numba.core.codegen import CodeLibrary
from numba.core.compiler import Compiler


class IRLibrary(CodeLibrary):
    """The IR of one function, and the libraries of those that it calls."""

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.modules: list[str] = []
        self.callees: list[CodeLibrary] = []

    def add_ir_module(self, module: Any) -> None:
        self.modules.append(str(module))

    def add_linking_library(self, library: CodeLibrary) -> None:
        self.callees.append(library)

    def linked(self) -> binding.ModuleRef:
        """Return one module with the function and all that it calls, not yet optimised."""
        texts = dict.fromkeys(self._texts(set()))
        module, *others = map(binding.parse_assembly, texts)
        for other in others:
            for function in other.functions:  # Numba's own helpers may be in several libraries
                if not function.is_declaration and function.linkage == binding.Linkage.external:
                    function.linkage = "weak_odr"
            module.link_in(other)
        return module

    def _texts(self, seen: set[CodeLibrary]) -> Iterator[str]:
        yield from self.modules
        for callee in self.callees:
            if callee not in seen:
                seen.add(callee)
                is_ours = isinstance(callee, IRLibrary)
                yield from callee._texts(seen) if is_ours else [callee.get_llvm_str()]

    @property
    def codegen(self) -> "IRLibrary":
        """Stand in for the JIT, which is asked only to `set_env`."""
        return self

    def _nothing_to_run(self, *_: Any) -> int:
        return 0

    set_env = get_pointer_to_function = _nothing_to_run
    finalize = get_function = get_llvm_str = get_asm_str = _nothing_to_run


class IRCompiler(Compiler):
    """Numba's compiler, writing to an `IRLibrary`."""

    def compile_extra(self, function: Any) -> Any:
        self.state.library = IRLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)
