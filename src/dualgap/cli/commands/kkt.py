"""`dualgap kkt`: a constrained problem, solved step by step."""

import json
from pathlib import Path
from typing import Annotated

import typer

from dualgap.core.errors import InputError


def kkt(
    minimum: Annotated[
        str | None, typer.Option("--min", metavar="TEXT", help="The function to minimise.")
    ] = None,
    maximum: Annotated[
        str | None, typer.Option("--max", metavar="TEXT", help="The function to maximise.")
    ] = None,
    constraints: Annotated[
        list[str] | None,
        typer.Option("--st", metavar="TEXT", help="A constraint; repeat the option for each."),
    ] = None,
    latex: Annotated[bool, typer.Option("--latex", help="Write the working as LaTeX.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Write the result as JSON.")] = False,
    plot: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Draw a problem in one or two variables, as PNG, SVG or PDF."
        ),
    ] = None,
    time_limit: Annotated[
        float, typer.Option(metavar="SECONDS", help="The most time to spend.")
    ] = 10,
) -> None:
    """Solve a constrained problem, and show each KKT step.

    \b
    dualgap kkt --min "x1^2+x2^2" --st "x1-x2=3" --st "(x1-3)^2+x2^2<=2"
    """  # noqa: D301 (Typer reads the escape as "do not wrap")
    from dualgap import lagrange

    if (minimum is None) == (maximum is None):
        raise InputError('Give one objective, as --min "x^2 + y^2" or --max "x*y".')
    if latex and as_json:
        raise InputError("Choose one of --latex and --json.")
    if plot is not None:
        from dualgap.plot import check_picture_path, constrained_problem, save_picture

        check_picture_path(plot)
    solve, objective = (
        (lagrange.minimize, minimum) if maximum is None else (lagrange.maximize, maximum)
    )
    result = solve(objective, constraints, time_limit=time_limit)
    if plot is not None:
        save_picture(plot, lambda ax: constrained_problem(result, ax=ax))
    print(
        json.dumps(result.to_dict(), indent=2) if as_json else result.latex() if latex else result
    )
