"""`compress`: a kernel model on far fewer support vectors."""

import copy
from typing import Any

from sklearn.base import is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from dualgap.core.errors import InputError
from dualgap.core.run import start_run
from dualgap.estimators import parameters as rule
from dualgap.estimators.deferred import computed
from dualgap.estimators.inputs import check_rows
from dualgap.estimators.kernel.base import KernelEstimator
from dualgap.problems.compression.functions import difference
from dualgap.problems.compression.reduced_set import reduce_model
from dualgap.problems.compression.report import Compression, largest_value, norm_bounds
from dualgap.tables.base_model import BaseTableModel
from dualgap.tables.model import Head, of_heads


def compress(model: Any, X: Any, n_vectors: int) -> Any:
    """Return a copy of a kernel model that has fewer support vectors, and predicts nearly the same.

    It is smaller, and predicts sooner. Its `compression_` says how many of the predictions for `X`
    have changed, and bounds the change on any row. It has no `certificate_`.

    Parameters
    ----------
    model : estimator
        A fitted `SVC`, `NuSVC`, `SVR`, `NuSVR` or `OneClassSVM` with a built-in positive definite
        kernel; a Pipeline that ends in one; a fitted search, whose best model is taken; or a model
        from `dualgap train`.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        Rows like those to be predicted, such as the training rows. They need no labels.
    n_vectors : int
        The most support vectors to keep.

    Returns
    -------
    estimator
        Of the same kind as `model`. With an RBF kernel and dense rows, its vectors may have moved
        from the training rows that `support_` names.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from dualgap import SVC, compress
    >>> X, y = make_moons(2000, noise=0.3, random_state=0)
    >>> small = compress(SVC().fit(X, y), X, n_vectors=20)
    >>> len(small.support_), small.compression_.changed_rows < 10
    (20, True)
    """
    rule.check_values("compress", {"n_vectors": n_vectors}, {"n_vectors": rule.integer(1)})
    check_is_fitted(model)
    if hasattr(model, "best_estimator_"):
        return compress(model.best_estimator_, X, n_vectors)
    (X,) = computed(X)
    if isinstance(model, Pipeline):
        last = compress(model[-1], model[:-1].transform(X) if len(model) > 1 else X, n_vectors)
        return copy.deepcopy(model, {id(model[-1]): last})  # the memo stands in for a copy
    if isinstance(model, BaseTableModel):
        X = model.transform(X)
        heads = [
            Head(part.target, compress(part.estimator, X, n_vectors), part.offset, part.scale)
            for part in model.parts
        ]
        return of_heads(model.features, model.encoder, heads)
    _check_compressible(model)
    return _compressed(model, X, int(n_vectors))


def _check_compressible(estimator: Any) -> None:
    if not isinstance(estimator, KernelEstimator):
        cure = " Lower its n_components." if hasattr(estimator, "n_components") else ""
        kind = type(estimator)
        raise InputError(
            "compress takes dualgap's SVC, NuSVC, SVR, NuSVR and OneClassSVM, not "
            f"{kind.__module__.partition('.')[0]}'s {kind.__name__}.{cure}"
        )
    kernel = estimator.model_.kernel
    if kernel.name in ("precomputed", "callable", "sigmoid") or (
        kernel.name == "poly" and kernel.coef0 < 0
    ):
        name = "poly with a negative coef0" if kernel.name == "poly" else kernel.name
        raise InputError(
            "compress needs a kernel that is known to be positive definite, since no other lets it "
            f"bound the change. This model's is {name}."
        )


def _compressed(estimator: KernelEstimator, X: Any, count: int) -> KernelEstimator:
    original, rows = estimator.model_, check_rows(estimator, X)
    has_labels = not is_regressor(estimator)
    with start_run(estimator.n_jobs) as run:
        reduced = reduce_model(original, rows, count, has_labels, run)
        change = difference(reduced, original)
        distances, largest_change = norm_bounds(change, run), largest_value(change, rows, run)
    small = copy.copy(estimator).adopt(model_=reduced)
    small.__dict__.pop("certificate_", None)
    changed = int((small.predict(X) != estimator.predict(X)).sum()) if has_labels else None
    report = Compression(
        original_vectors=len(original.support),
        vectors=len(reduced.support),
        distances=distances,
        intercept_changes=change.intercept,
        rows=rows.shape[0],
        changed_rows=changed,
        largest_change=largest_change,
    )
    return small.adopt(compression_=report)
