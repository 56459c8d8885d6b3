"""The `dualgap` command."""

import atexit
import gc
import io
import sys
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Annotated, NoReturn

import typer

from dualgap import __version__
from dualgap.cli.commands import demo, flags, kkt, libsvm, predict, train
from dualgap.cli.terminal import note
from dualgap.core.errors import DualgapError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for function in (demo.demo, train.train, predict.predict, predict.certify, kkt.kkt):
    app.command()(function)
for command, usage in (
    (libsvm.svm_train, "[FLAGS] DATA [MODEL]"),
    (libsvm.svm_predict, "[FLAGS] DATA MODEL OUTPUT"),
    (libsvm.svm_scale, "[FLAGS] DATA"),
):
    app.command(context_settings=flags.RAW_WORDS, options_metavar=usage)(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"dualgap {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Support vector machines that prove how close each fit is to its optimum."""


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
            warnings.showwarning = lambda message, *_, **__: once(f"Warning: {message}")
            app(arguments, prog_name="dualgap")
    except DualgapError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except MemoryError:
        _fail("There is not enough memory for this job.")


def _fail(message: str) -> NoReturn:
    note(f"Error: {message}")
    sys.exit(1)
