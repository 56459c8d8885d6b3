"""The table of commands."""

from typing import Annotated

import typer

from dualgap import __version__
from dualgap.cli.commands import demo, export, kkt, libsvm, predict, train

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for function in (demo.demo, train.train, predict.predict, predict.certify, export.export, kkt.kkt):
    app.command()(function)
for name, tool in libsvm.TOOLS.items():
    app.command(
        name,
        help=tool.run.__doc__,
        options_metavar=tool.usage,
        context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
    )(lambda: None)  # Typer only shows their help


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
