"""The CPU levels that we compile for, and which of them this processor can run."""

import os
from functools import cache
from typing import NamedTuple


class Level(NamedTuple):
    """An instruction set, by LLVM's names."""

    cpu: str
    needs: str = ""  # every feature that `cpu` implies and the architecture's baseline lacks
    vector_bytes: int = 16
    tuning: str = ""


_V2 = "cx16 sahf popcnt sse3 ssse3 sse4.1 sse4.2"
_V3 = f"{_V2} avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave"
_V4 = f"{_V3} avx512f avx512bw avx512cd avx512dq avx512vl"
_BASELINE = Level("generic")
_X86_LEVELS = [
    Level("x86-64-v4", _V4, 64, "-prefer-256-bit"),
    Level("x86-64-v3", _V3, 32),
    Level("x86-64-v2", _V2),
]


def release_levels() -> list[Level]:
    """Return the levels that a release carries for this architecture, best first."""
    from llvmlite import binding

    return _X86_LEVELS if binding.get_process_triple().startswith("x86_64") else [_BASELINE]


@cache
def usable_levels() -> list[Level]:
    """Return the levels that this processor can run, best first. `DUALGAP_CPU` sets the best."""
    from llvmlite import binding

    levels = [_BASELINE]
    if release_levels() is _X86_LEVELS:
        has = binding.get_host_cpu_features()
        levels[:0] = [level for level in _X86_LEVELS if all(map(has.get, level.needs.split()))]
    names = [level.cpu for level in levels]
    chosen = os.environ.get("DUALGAP_CPU") or names[0]
    if chosen not in names:
        raise ValueError(f"DUALGAP_CPU is {chosen!r}, but this processor runs {', '.join(names)}.")
    return levels[names.index(chosen) :]
