"""Compile every signature of every loop: into a folder for a wheel, or else into the user's cache.

Run it as `python -m dualgap.core.compiled.build`.
"""

import argparse
import gc
from concurrent.futures import ProcessPoolExecutor
from functools import cache as once
from functools import partial
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

from dualgap.core.compiled import cache, levels, loader
from dualgap.core.compiled.signatures import Signature, signatures_of
from dualgap.core.threads import cpu_count

_MAX_WORKERS = 8  # each imports Numba, and compiles the shared helpers again


@once
def every_signature() -> list[tuple[loader.Loop, Signature]]:
    """Import the modules that define loops, and return each loop with each of its signatures."""
    names = [
        ".".join(path.relative_to(cache.PACKAGE.parent).with_suffix("").parts)
        for path in sorted(cache.PACKAGE.rglob("*.py"))
        if b"\n@compiled" in path.read_bytes()
    ]
    return [
        (loop, signature)
        for module in map(import_module, names)
        for loop in loader.loops
        if loop.function.__module__ == module.__name__
        for signature in signatures_of(loop.function)
    ]


def _compile(number: int, level: levels.Level, folder: Path) -> None:
    loop, signature = every_signature()[number]
    key = loop.key(signature, level)
    if not cache.read(folder, key):
        cache.write(folder, key, loop.compile(signature, level))


def build(level: levels.Level, folder: Path) -> None:
    """Add to `folder` every object for `level` that it lacks."""
    # Each level needs new processes: Numba keeps helpers that assume the level's vector size.
    workers = min(cpu_count(), _MAX_WORKERS)
    with ProcessPoolExecutor(workers, get_context("spawn"), initializer=gc.disable) as pool:
        numbers = range(len(every_signature()))
        list(pool.map(partial(_compile, level=level, folder=folder), numbers))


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
