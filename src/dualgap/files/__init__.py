"""Reading and writing: tables, LIBSVM's text formats and model files."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from dualgap.core.errors import InputError

__all__ = ["load", "save"]


def save(model: Any, path: str | os.PathLike[str], *, format: str = "dualgap") -> None:
    """Write a fitted model to one file, atomically and without pickle.

    Parameters
    ----------
    model : estimator
        One of dualgap's estimators, alone or at the end of a `Pipeline` of `TableEncoder` and
        scikit-learn's `StandardScaler`, `MinMaxScaler`, `MaxAbsScaler`, `RobustScaler` and
        `Normalizer`; an `RFE`, `OneVsRestClassifier` or `MultiOutputRegressor` of ours around one;
        a fitted search or `RFECV`, whose best model is saved; or a model that `load` returned.
    path : path-like
    format : {"dualgap", "libsvm"}, default="dualgap"
        `"libsvm"` is the text that `svm-train` writes, for a kernel model with numbered classes.

    Raises
    ------
    ValueError
        If the model is of another kind, is not fitted, or has a callable kernel; or if LIBSVM would
        predict other labels.
    """
    from dualgap.files.models import checks, codec, container

    if format not in ("dualgap", "libsvm"):
        raise InputError(f"format must be 'dualgap' or 'libsvm', not {format!r}.")
    if hasattr(model, "cv_results_") and hasattr(model, "refit"):
        if not hasattr(model, "best_estimator_"):
            raise InputError("This search has no best model to save: fit it with refit=True.")
        model = model.best_estimator_
    if format == "libsvm":
        from dualgap.files.libsvm.export import write_libsvm

        return write_libsvm(model, Path(path))
    arrays: container.Arrays = {}
    try:
        tree = codec.encode(model, arrays)
        checks.check_model(model)
    except InputError as error:
        raise InputError(f"Cannot save this {type(model).__name__}: {error}.") from None
    container.write(Path(path), tree, arrays)


def load(
    path: str | os.PathLike[str], *, n_features: int | None = None, first_index: int | None = None
) -> Any:
    """Read a model that `save`, `dualgap train` or LIBSVM's `svm-train` wrote.

    Nothing in the file is run, and every shape and index is checked.

    Parameters
    ----------
    path : path-like
    n_features : int, optional
        The width of the rows, for a LIBSVM model, whose file does not say. By default it is the
        highest index among the support vectors.
    first_index : {0, 1}, optional
        For a model of LIBSVM text, the index of the rows' first column. By default it is 0 if the
        model has a feature 0, and otherwise 1. It must be given with `n_features` if the model
        has neither feature 0 nor feature `n_features`.

    Returns
    -------
    estimator
        It predicts exactly what the saved model did. For a file from `dualgap train` it is a
        `TableModel`, whose `predict` takes a DataFrame.

    Raises
    ------
    ValueError
        If the file is not a model, is cut short or changed, or is in a newer format.
    """
    from dualgap.files.models import checks, codec, container

    path = Path(path)
    if first_index not in (None, 0, 1):
        raise InputError(f"first_index must be 0 or 1, not {first_index!r}.")
    if not container.is_container(path):
        from dualgap.files.libsvm.estimator import read_estimator

        return read_estimator(path, n_features, first_index)[0]
    tree, arrays = container.read(path)
    try:
        model = codec.decode(tree, arrays)
        checks.check_model(model)
    except InputError as error:
        raise InputError(f"{path} is damaged: {error}.") from None
    if first_index is not None and hasattr(getattr(model, "features", None), "first_index"):
        return replace(model, features=replace(model.features, first_index=int(first_index)))
    return model
