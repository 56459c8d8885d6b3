"""`dualgap train`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from dualgap.cli.commands import options
from dualgap.cli.terminal import progress

Columns = list[str] | None
Metric = Literal[
    "accuracy",
    "balanced_accuracy",
    "f1",
    "f1_macro",
    "auc",
    "average_precision",
    "rmse",
    "mae",
    "r2",
]


def train(
    file: options.File,
    targets: Annotated[
        Columns,
        Option(
            "--target",
            "-t",
            metavar="COLUMN",
            help="A column to predict, by name or by number from 1; repeats. Not for LIBSVM text.",
        ),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="MODEL", help="Where to save the model.")
    ] = None,
    task: Annotated[
        Literal["classification", "regression", "anomaly"] | None,
        Option(help="By default, what the target looks like."),
    ] = None,
    model: Annotated[
        Literal["svm", "nu", "linear", "hinge", "nystroem"] | None,
        Option(help="By default svm, or linear for text. Take nystroem for millions of rows."),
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
        float | None, Option(help="The share of margin errors or of anomalies; implies --model nu.")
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
    metric: Annotated[
        Metric | None, Option(help="The score to report first, and for --tune to optimise.")
    ] = None,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="Hold out rows that share this column together.")
    ] = None,
    drop: Annotated[Columns, Option(metavar="COLUMN", help="Leave out a column; repeats.")] = None,
    use: Annotated[
        Columns, Option(metavar="COLUMN", help="Use a column that would be left out; repeats.")
    ] = None,
    categorical: Annotated[
        Columns, Option(metavar="COLUMN", help="Take a column's cells as categories; repeats.")
    ] = None,
    text: Annotated[
        Columns, Option(metavar="COLUMN", help="Take a column's cells as free text; repeats.")
    ] = None,
    missing: options.Missing = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
    header: options.Header = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = "utf-8",
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Read Parquet and fit on this Dask cluster, or on 'local'."),
    ] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="Decides the held-out rows.")] = 0,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the model in a PNG, SVG or PDF file.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Train on a table or LIBSVM text, and score the model."""
    from dualgap.cli import report, summary
    from dualgap.cli.estimators import read_parameters
    from dualgap.cli.training import Request
    from dualgap.files import save
    from dualgap.files.atomic import check_output
    from dualgap.files.reader import Format
    from dualgap.tables.dataset import Roles

    check_output(output, file)
    check_output(plot, file, output)
    if plot:
        from dualgap.cli.picture import draw
        from dualgap.plot import check_picture_path

        check_picture_path(plot)
    given = {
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
    parameters = read_parameters(given, others or [])
    names = tuple(name for name in targets or () if not name.isdecimal())
    told = Format(encoding, separator, decimal, header, sheet, date_order, names)
    roles = Roles(
        targets=targets or (),
        task=task,
        group=group,
        drop=drop or (),
        use=use or (),
        categorical=categorical or (),
        text=text or (),
        missing=tuple(missing or ()),
    )
    request = Request(file, told, roles, model, parameters, tune, metric, seed, scheduler)
    with progress(f"Reading {file}") as tell:
        fitted, data, found = request.train(tell)
        if output:
            save(fitted, output)
        if plot:
            tell(f"Drawing {plot}")
            draw(plot, fitted.parts[0], data)
    found["saved"] = output and str(output)
    print(summary.as_json(found) if as_json else report.training(found, fitted.certificate_))
