"""`dualgap train`."""

import warnings
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from dualgap.cli.commands import options
from dualgap.cli.terminal import progress
from dualgap.core.errors import InputError

Columns = list[str] | None


def train(
    file: options.File,
    target: Annotated[
        str | None,
        Option(
            "--target",
            "-t",
            metavar="COLUMN",
            help="The column to predict, by name or by number from 1. Not for LIBSVM text.",
        ),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="MODEL", help="Where to save the model.")
    ] = None,
    task: Annotated[
        Literal["classification", "regression"] | None,
        Option(help="By default, what the target looks like."),
    ] = None,
    model: Annotated[
        Literal["svm", "nu", "linear", "hinge", "nystroem"] | None,
        Option(help="By default svm, the exact kernel SVM. Take nystroem for millions of rows."),
    ] = None,
    kernel: Annotated[
        str | None, Option(metavar="NAME", help="rbf (the default), linear, poly, sigmoid, ...")
    ] = None,
    cost: Annotated[
        float | None, Option("-C", "--C", help="The cost of errors; higher fits more closely.")
    ] = None,
    gamma: Annotated[
        str | None, Option(metavar="NUMBER", help="The kernel's narrowness, or scale or auto.")
    ] = None,
    degree: Annotated[int | None, Option(help="The degree of poly.")] = None,
    coef0: Annotated[float | None, Option(help="The constant in poly and sigmoid.")] = None,
    nu: Annotated[
        float | None, Option(help="The share of margin errors; implies --model nu.")
    ] = None,
    epsilon: Annotated[
        float | None, Option(help="Errors that cost nothing, in standard deviations of the target.")
    ] = None,
    penalty: Annotated[
        Literal["l2", "l1", "elasticnet", "none"] | None,
        Option(help="The penalty on a linear model's weights; implies --model hinge."),
    ] = None,
    reg: Annotated[float | None, Option(help="The strength of hinge's penalty.")] = None,
    balanced: Annotated[bool, Option("--balanced", help="Give each class equal weight.")] = False,
    probability: Annotated[
        bool, Option("--probability", help="Also calibrate, for predict --probabilities.")
    ] = False,
    others: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Any parameter of the estimator; repeats."),
    ] = None,
    tune: Annotated[bool, Option("--tune", help="Search for the best parameters.")] = False,
    drop: Annotated[Columns, Option(metavar="COLUMN", help="Leave out a column; repeats.")] = None,
    use: Annotated[
        Columns, Option(metavar="COLUMN", help="Use a column that would be left out; repeats.")
    ] = None,
    categorical: Annotated[
        Columns, Option(metavar="COLUMN", help="Take a column's cells as categories; repeats.")
    ] = None,
    missing: options.Missing = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = "utf-8",
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="Decides the held-out rows.")] = 0,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the model in a PNG, SVG or PDF file.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Train on a table or LIBSVM text, and score the model."""
    from dualgap.cli import report, summary
    from dualgap.cli.estimators import choose_estimator
    from dualgap.files import save
    from dualgap.files.atomic import check_output
    from dualgap.files.reader import Format, read_table
    from dualgap.tables.dataset import Roles, prepare
    from dualgap.tables.training import Recipe

    check_output(output, file)
    check_output(plot, file, output)
    if plot:
        from dualgap.cli.picture import draw
        from dualgap.plot import check_picture_path

        check_picture_path(plot)
    parameters = {
        "kernel": kernel,
        "C": cost,
        "gamma": gamma,
        "degree": degree,
        "coef0": coef0,
        "nu": nu,
        "epsilon": epsilon,
        "penalty": penalty,
        "reg": reg,
        "class_weight": "balanced" if balanced else None,
        "probability": probability or None,
    }
    names = (target,) if target and not target.isdecimal() else ()
    roles = Roles(target, task, drop or (), use or (), categorical or (), tuple(missing or ()))
    with progress(f"Reading {file}") as tell:
        told = Format(encoding, separator, decimal, header, sheet, names)
        data = prepare(read_table(file, told), roles)
        estimator = choose_estimator(model, data.task, parameters, others or [], seed, tune)
        recipe = Recipe(data.features, data.target, estimator, tune, seed)
        tell("Fitting all rows (the first fit after installing also compiles)")
        try:
            fitted = recipe.fit(data.X, data.y)
            with warnings.catch_warnings(action="ignore"):  # the fit above has given them
                held_out = recipe.evaluate(data.X, data.y, tell)
        except ValueError as error:  # scikit-learn's checks raise no error of ours
            cause = " ".join(str(error).strip().splitlines()[:2])
            raise InputError(f"Cannot fit {file}: {cause}") from error
        if output:
            save(fitted, output)
        if plot:
            tell(f"Drawing {plot}")
            draw(plot, fitted, data)
    found = summary.of_training(data, fitted.estimator, tune, held_out, output)
    certificate = fitted.estimator.certificate_
    print(summary.as_json(found) if as_json else report.training(found, certificate))
