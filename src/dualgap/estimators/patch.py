"""Our classes under `sklearn.svm`'s names, for libraries that import those on their own."""

from contextlib import ExitStack

from sklearn import svm

from dualgap.estimators import linear
from dualgap.estimators.kernel.audit import KINDS

_OURS = KINDS | {name: getattr(linear, name) for name in ("LinearSVC", "LinearSVR", "l1_min_c")}
ORIGINALS = {name: getattr(svm, name) for name in _OURS}


def patch_sklearn() -> ExitStack:
    """Make `sklearn.svm` hand out dualgap's estimators, until `unpatch_sklearn` is called.

    Call it before importing the library that should use them: a name that was imported earlier
    keeps what it had.

    Returns
    -------
    context manager
        In a `with` statement, it undoes the patch at the end of the block.
    """
    undo = ExitStack()
    undo.callback(vars(svm).update, {name: getattr(svm, name) for name in _OURS})
    vars(svm).update(_OURS)
    return undo


def unpatch_sklearn() -> None:
    """Give `sklearn.svm` its own estimators back."""
    vars(svm).update(ORIGINALS)
