"""The CPU levels that we compile for, and which of them this processor can run."""

import os
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple


class Level(NamedTuple):
    """An instruction set, by LLVM's names."""

    cpu: str
    needs: str = ""  # every feature that `cpu` implies and the architecture's baseline lacks
    vector_bytes: int = 16
    tuning: str = ""

    @property
    def folder(self) -> Path:
        """Where a wheel keeps the objects for this level."""
        return Path(__file__).parent / "objects" / self.cpu


_V2 = "cx16 sahf popcnt sse3 ssse3 sse4.1 sse4.2"
_V3 = f"{_V2} avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave"
_V4 = f"{_V3} avx512f avx512bw avx512cd avx512dq avx512vl"
_BASELINE = Level("generic")
_X86_LEVELS = [
    Level("x86-64-v4", _V4, 64, "-prefer-256-bit"),
    Level("x86-64-v3", _V3, 32),
    Level("x86-64-v2", _V2),
]


target: ContextVar[Level | None] = ContextVar("the level being compiled for", default=None)


def architecture() -> str:
    """Return this process's architecture, which under emulation is not the host's."""
    from llvmlite import binding

    return binding.get_process_triple().partition("-")[0]


def release_levels() -> list[Level]:
    """Return the levels that a release carries for this architecture, best first."""
    return _X86_LEVELS if architecture() == "x86_64" else [_BASELINE]


@cache
def usable_levels() -> list[Level]:
    """Return the levels that this processor can run, best first. `DUALGAP_CPU` sets the best."""
    from llvmlite import binding

    levels = [_BASELINE]
    if architecture() == "x86_64":
        has = binding.get_host_cpu_features()
        levels[:0] = [level for level in _X86_LEVELS if all(map(has.get, level.needs.split()))]
    names = [level.cpu for level in levels]
    chosen = os.environ.get("DUALGAP_CPU") or names[0]
    if chosen not in names:
        raise ValueError(f"DUALGAP_CPU is {chosen!r}, but this processor runs {', '.join(names)}.")
    return levels[names.index(chosen) :]


@cache
def running_level() -> Level:
    """Return this process's level: the best that is installed, or else the best that it can run.

    All loops share it, so they agree on `vector_bytes`.
    """
    usable = usable_levels()
    return next((level for level in usable if level.folder.is_dir()), usable[0])


def vector_bytes() -> int:
    """Return the size of the target's vector registers. Ask while compiling, never at import."""
    return (target.get() or running_level()).vector_bytes


def target_machine(level: Level) -> Any:
    """Return LLVM's code generator for `level`, with the addressing that Numba's JIT uses."""
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    relocation = "static" if architecture() == "x86_64" else "default"
    return binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        level.cpu, level.tuning, opt=3, reloc=relocation, codemodel="jitdefault", jit=True
    )
