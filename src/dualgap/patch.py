"""Our classes and functions under scikit-learn's names, for libraries that import those."""

from contextlib import ExitStack
from types import ModuleType
from typing import Any

from sklearn import feature_selection, model_selection, multiclass, multioutput, svm

from dualgap import search
from dualgap.estimators import export, linear
from dualgap.estimators.kernel.audit import KINDS
from dualgap.meta import multiple, selection


def _named(module: ModuleType, *names: str) -> dict[str, Any]:
    return {name: getattr(module, name) for name in names}


_OURS: dict[ModuleType, dict[str, Any]] = {
    svm: KINDS | _named(linear, "LinearSVC", "LinearSVR", "l1_min_c"),
    model_selection: _named(
        search,
        "GridSearchCV",
        "RandomizedSearchCV",
        "cross_validate",
        "cross_val_score",
        "cross_val_predict",
        "permutation_test_score",
    ),
    feature_selection: _named(selection, "RFE", "RFECV"),
    multiclass: _named(multiple, "OneVsRestClassifier"),
    multioutput: _named(multiple, "MultiOutputRegressor"),
}
_ORIGINALS = {module: _named(module, *names) for module, names in _OURS.items()}
_ORIGINALS[svm] = export.ORIGINALS  # `to_sklearn` must have taken its own before any patch


def patch_sklearn() -> ExitStack:
    """Make scikit-learn hand out dualgap's SVMs, and all that share work between their fits.

    Call it before importing the library that should use them: a name that was imported earlier
    keeps what it had. `unpatch_sklearn` undoes it.

    Returns
    -------
    context manager
        In a `with` statement, it undoes the patch at the end of the block.
    """
    undo = ExitStack()
    for module, ours in _OURS.items():
        undo.callback(vars(module).update, _named(module, *ours))
        vars(module).update(ours)
    return undo


def unpatch_sklearn() -> None:
    """Give scikit-learn its own classes and functions back."""
    for module, originals in _ORIGINALS.items():
        vars(module).update(originals)
