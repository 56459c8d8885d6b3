"""`dualgap predict` and `dualgap certify`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from dualgap.cli.commands import options
from dualgap.cli.terminal import note, progress


def predict(
    model: options.Model,
    file: options.File,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="OUT", help="A CSV or .parquet file; by default, stdout."),
    ] = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add each class's probability.")
    ] = False,
    decision: Annotated[bool, Option("--decision", help="Add the decision values.")] = False,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Carry a column over; repeats.")
    ] = None,
    target: options.Target = None,
    missing: options.Missing = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
    header: options.Header = None,
    sheet: options.Sheet = None,
    first_index: options.FirstIndex = None,
    encoding: options.Encoding = "utf-8",
    as_json: options.Json = False,
) -> None:
    """Predict each row of a file, and score any that have a target."""
    from dualgap.cli import summary
    from dualgap.cli.outputs import open_output
    from dualgap.cli.predictions import Extras, write_predictions
    from dualgap.cli.saved_model import SavedModel
    from dualgap.cli.score_report import scores
    from dualgap.files.atomic import check_output
    from dualgap.files.reader import Format

    check_output(output, file, model)
    with open_output(output) as written, progress(f"Reading {file}") as tell:
        saved = SavedModel(model, target, first_index, tuple(missing or ()))
        told = Format(encoding, separator, decimal, header, sheet, date_order)
        batches = saved.batches(file, told)
        extras = Extras(keep or [], probabilities, decision)
        found = write_predictions(batches, extras, written, tell)
    destination = sys.stdout if output else sys.stderr  # the predictions have stdout to themselves
    if as_json:
        print(summary.as_json(found), file=destination)
        return
    for text in found["notes"]:
        note(text)
    if output:
        note(f"Wrote {found['rows']:,} predictions to {output}.")
    if found["score"]:
        rows = f"the {found['scored_rows']:,} rows that have a target"
        print(scores(rows, found["score"], None, found["classes"]), file=destination)


def certify(
    model: options.Model,
    file: options.File,
    target: options.Target = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
    header: options.Header = None,
    sheet: options.Sheet = None,
    first_index: options.FirstIndex = None,
    encoding: options.Encoding = "utf-8",
    as_json: options.Json = False,
) -> None:
    """Recheck that a model is the optimum for its training file. Exit with 1 if it is not."""
    from dualgap.cli import summary
    from dualgap.cli.saved_model import SavedModel
    from dualgap.files.reader import Format

    with progress(f"Checking {model} against {file}"):
        told = Format(encoding, separator, decimal, header, sheet, date_order)
        certificate = SavedModel(model, target, first_index).certify(file, told)
    print(summary.as_json(summary.of_certificate(certificate)) if as_json else certificate)
    if not certificate.converged:
        raise Exit(1)
