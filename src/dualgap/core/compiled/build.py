"""Compile every signature of every loop: into a folder for a wheel, or else into the user's cache.

Run it as `python -m dualgap.core.compiled.build`.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

import joblib

from dualgap.core.compiled import cache, levels, loader
from dualgap.core.compiled.signatures import signatures_of

_MAX_WORKERS = 8  # each imports Numba, and compiles the shared helpers again


def modules_with_loops() -> list[str]:
    """Return the names of our modules that define loops."""
    return [
        ".".join(path.relative_to(cache.PACKAGE.parent).with_suffix("").parts)
        for path in sorted(cache.PACKAGE.rglob("*.py"))
        if b"\n@compiled" in path.read_bytes()
    ]


def _compile_module(name: str, level: levels.Level, folder: Path) -> None:
    import_module(name)
    for loop in [loop for loop in loader.loops if loop.function.__module__ == name]:
        for signature in signatures_of(loop.function):
            key = loop.key(signature, level)
            if not cache.read(folder, key):
                cache.write(folder, key, loop.compile(signature, level))


def build(level: levels.Level, folder: Path) -> None:
    """Add to `folder` every object for `level` that it lacks."""
    workers = min(joblib.cpu_count(), _MAX_WORKERS)
    with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
        list(pool.map(partial(_compile_module, level=level, folder=folder), modules_with_loops()))


def main() -> None:
    """Build what the command line asks for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="gets a folder for each CPU level")
    parser.add_argument("--release", action="store_true", help="build for every CPU level")
    options = parser.parse_args()
    for level in levels.release_levels() if options.release else levels.usable_levels()[:1]:
        build(level, options.folder / level.cpu if options.folder else cache.user_folder())


if __name__ == "__main__":
    main()
