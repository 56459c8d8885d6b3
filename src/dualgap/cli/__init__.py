"""The `dualgap` command."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from functools import cache
from typing import NoReturn

from dualgap.cli.commands.libsvm import TOOLS
from dualgap.cli.terminal import note
from dualgap.core.errors import DualgapError


def main() -> None:
    """Set the process up for one command, and run it."""
    # Imports make many objects and no garbage. Searching them takes a quarter of a small job.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    run(sys.argv[1:])


def run(arguments: Sequence[str]) -> None:
    """Run a command. Bad input ends in one line on standard error, and exit status 1."""
    try:
        with warnings.catch_warnings():
            once = cache(note)
            warnings.showwarning = lambda message, *_, **__: once(_warning(message))
            _dispatch(arguments)
    except DualgapError as error:
        _fail(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except MemoryError:
        _fail("There is not enough memory for this job.")


def _dispatch(arguments: Sequence[str]) -> None:
    """Run LIBSVM's tools directly: they read their own flags, and Typer takes long to start."""
    name, *words = arguments or [""]
    if name in TOOLS and "--help" not in words:
        TOOLS[name].run(*TOOLS[name].read(name, words))
        sys.exit(0)
    from dualgap.cli.app import app

    app(arguments, prog_name="dualgap")


def _warning(message: object) -> str:
    return " ".join(["Warning:", *str(message).splitlines()])


def _fail(message: str) -> NoReturn:
    note(f"Error: {message}")
    sys.exit(1)
