"""`dualgap export`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from dualgap.cli.commands import options
from dualgap.cli.terminal import note


def export(
    model: options.Model,
    output: Annotated[Path, Option("--output", "-o", metavar="OUT", help="The file to write.")],
    format: Annotated[
        Literal["onnx", "libsvm"] | None, Option(help="By default, what OUT ends in.")
    ] = None,
    ranges: Annotated[
        Path | None,
        Option("--range", metavar="FILE", help="Write the model's scaling, for svm-scale -r."),
    ] = None,
    first_on_ties: Annotated[
        bool, Option("--no-break-ties", help="Give a tied vote to the first class, as LIBSVM does.")
    ] = False,
) -> None:
    """Write a model as ONNX, or in LIBSVM's format."""
    import dualgap
    from dualgap.core.errors import InputError
    from dualgap.estimators.pipelines import unwrap
    from dualgap.files.atomic import atomic_write, check_output
    from dualgap.files.libsvm.export import write_libsvm
    from dualgap.tables.base_model import BaseTableModel

    chosen = format or output.suffix.lower().removeprefix(".")
    if chosen not in ("onnx", "libsvm"):
        raise InputError(f"{output} ends in neither .onnx nor .libsvm: give --format.")
    if ranges and chosen == "onnx":
        raise InputError("--range goes with LIBSVM's format. An ONNX model scales its own input.")
    check_output(output, model)
    check_output(ranges, model, output)
    loaded = dualgap.load(model)
    is_table = isinstance(loaded, BaseTableModel)
    for estimator in [part.estimator for part in loaded.parts] if is_table else [unwrap(loaded)[1]]:
        if first_on_ties and hasattr(estimator, "break_ties"):
            estimator.set_params(break_ties=False)
    if chosen == "libsvm":
        write_libsvm(loaded, output, ranges)
        note(f"Wrote {output}." + (f" Scale rows with svm-scale -r {ranges}." if ranges else ""))
        return
    exported = dualgap.to_onnx(loaded)
    with atomic_write(output, "wb") as stream:
        stream.write(exported.SerializeToString())
    inputs, outputs = (
        ", ".join(port.name for port in ports)
        for ports in (exported.graph.input, exported.graph.output)
    )
    note(f"Wrote {output}. Inputs: {inputs}. Outputs: {outputs}.")
