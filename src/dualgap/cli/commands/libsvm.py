"""`svm-train`, `svm-predict` and `svm-scale`: LIBSVM's flags, defaults and printed lines.

The docstrings are the help texts, in which a backspace keeps a paragraph from being wrapped.
"""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from dualgap.cli.commands.flags import PREDICT, SCALE, TRAIN, Tool
from dualgap.cli.terminal import note, progress
from dualgap.core.errors import InputError


def svm_train(flags: dict[str, Any], files: list[Path]) -> None:
    """Train as LIBSVM's svm-train does, and write its model file.

    \b
    -s TYPE    0 C-SVC (default), 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR
    -t KERNEL  0 linear, 1 polynomial, 2 RBF (default), 3 sigmoid, 4 precomputed
    -d DEGREE  of the polynomial kernel (3)
    -g GAMMA   of the kernel (1 / the highest feature index)
    -r COEF0   of the polynomial and sigmoid kernels (0)
    -c COST    C, the cost of errors (1)
    -n NU      for types 1, 2 and 4 (0.5)
    -p EPSILON the error that costs nothing, for type 3 (0.1)
    -m MB      the size of the kernel cache (100)
    -e TOL     the largest KKT violation to accept (0.001)
    -h 0|1     accepted, and changes nothing
    -b 0|1     also fit probabilities (0)
    -wI WEIGHT multiply C by WEIGHT for the class with label I
    -v FOLDS   cross-validate, and write no model
    -q         print nothing
    """  # noqa: D301
    from dualgap.files.atomic import atomic_write, check_output
    from dualgap.files.libsvm import training
    from dualgap.files.libsvm.data import read_rows

    output = files[1] if len(files) > 1 else Path(f"{files[0].name}.model")
    if "v" not in flags:
        check_output(output, files[0])
    with progress(f"Training on {files[0]}"):
        job = training.Job(read_rows(files[0]), flags)
        if "v" in flags:
            predicted = job.held_out_predictions(int(flags["v"]))
        else:
            model, account = job.train()
    if "v" in flags:
        for line in _score_lines(job.y, predicted, job.regresses, None):
            print(f"Cross Validation {line}")
        return
    with atomic_write(output) as stream:
        stream.writelines(model.lines())
    if "q" not in flags:
        print(account)


def svm_predict(flags: dict[str, Any], files: list[Path]) -> None:
    """Predict as LIBSVM's svm-predict does, with its model file.

    \b
    -b 0|1  also write probabilities (0)
    -q      print nothing
    """  # noqa: D301
    import numpy as np

    from dualgap.files.atomic import atomic_write, check_output
    from dualgap.files.libsvm.data import read_batches
    from dualgap.files.libsvm.model import read_model
    from dualgap.files.libsvm.prediction import Predictor
    from dualgap.files.models.container import is_container
    from dualgap.files.text import read_lines

    data, model_file, output = files
    check_output(output, data, model_file)
    if model_file.is_file() and is_container(model_file):
        raise InputError(f"{model_file} is not in LIBSVM's format; use dualgap predict.")
    model, probabilities = read_model(model_file), bool(flags.get("b"))
    if probabilities and not model.has_probabilities:
        raise InputError(f"{model_file} has no probabilities; train it with -b 1.")
    predictor = Predictor(model, probabilities and not model.regresses)
    y, predicted = [], []
    with atomic_write(output) as stream, progress(f"Predicting {data}"):
        stream.write(predictor.heading())
        for batch in read_batches(str(data), read_lines(data)):
            values, lines = predictor.predict(batch)
            stream.writelines(lines)
            y.append(batch.numbers(0))
            predicted.append(values)
    if "q" in flags:
        return
    if probabilities and model.regresses:
        print("Prob. model for test data: target value = predicted value + z,")
        sigma = model.fields["probA"][0]
        print(f"z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={sigma:g}")
    task = "regression" if model.regresses else "classification"
    print(*_score_lines(np.hstack(y), np.hstack(predicted), model.regresses, task), sep="\n")


def svm_scale(flags: dict[str, Any], files: list[Path]) -> None:
    """Scale as LIBSVM's svm-scale does, to standard output.

    \b
    -l LOWER        what each feature's least value becomes (-1)
    -u UPPER        what its greatest becomes (1)
    -y LOWER UPPER  scale the labels too
    -s FILE         save the ranges
    -r FILE         use saved ranges
    """  # noqa: D301
    import numpy as np

    from dualgap.files.atomic import atomic_write, check_output
    from dualgap.files.libsvm.data import format_pairs, read_rows
    from dualgap.files.libsvm.ranges import Ranges, read_ranges

    (data,) = files
    limits, y_limits = (flags.get("l", -1.0), flags.get("u", 1.0)), flags.get("y")
    if any(lower >= upper for lower, upper in filter(None, (limits, y_limits))):
        raise InputError("Each lower limit must be below its upper limit.")
    if "s" in flags and "r" in flags:
        raise InputError("Give -s or -r, not both.")
    check_output(flags.get("s"), data)
    rows = read_rows(data)
    X, y = rows.indexed, rows.numbers(0)
    ranges = Ranges.of(X, y, limits, y_limits)
    if "r" in flags:
        own, ranges = ranges, read_ranges(flags["r"])
        ranges = replace(ranges, labels=ranges.labels or own.labels)
        if len(new := np.setdiff1d(own.indices, ranges.indices)):
            some = ", ".join(map(str, new[:10])) + ", ..." * (len(new) > 10)
            note(f"Warning: {flags['r']} has no range for these features, which become 0: {some}.")
    labels, entries = iter(ranges.scale_labels(y).tolist()), 0
    with atomic_write(None) as stream:
        for block in ranges.scale(X):
            stream.writelines(f"{next(labels):.17g} {text}\n" for text in format_pairs(block, "%g"))
            entries += block.nnz
        if "s" in flags:
            with atomic_write(flags["s"]) as saved:
                saved.write(ranges.text())
    if entries > 2 * X.nnz:
        note(f"Warning: {X.nnz:,} entries became {entries:,}. With -l 0, zeros stay zeros.")


TOOLS = {
    "svm-train": Tool(svm_train, TRAIN, "[FLAGS] DATA [MODEL]"),
    "svm-predict": Tool(svm_predict, PREDICT, "[FLAGS] DATA MODEL OUTPUT"),
    "svm-scale": Tool(svm_scale, SCALE, "[FLAGS] DATA"),
}


def _score_lines(y: Any, predicted: Any, regression: bool, task: str | None) -> list[str]:
    """Return LIBSVM's lines of scores. Those of cross-validation name no `task`."""
    end = f" ({task})" if task else ""
    if not regression:
        right = int((y == predicted).sum())
        counts = f" ({right}/{len(y)})" if task else ""
        return [f"Accuracy = {right / len(y) * 100:g}%{counts}{end}"]
    a, b = y - y.mean(), predicted - predicted.mean()
    spread = math.sqrt(a @ a) * math.sqrt(b @ b)
    return [
        f"Mean squared error = {((predicted - y) ** 2).mean():g}{end}",
        f"Squared correlation coefficient = {(a @ b / spread) ** 2 if spread else math.nan:g}{end}",
    ]
