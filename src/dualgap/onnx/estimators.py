"""What each estimator computes from its input rows."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier, is_regressor

from dualgap.core.errors import InputError
from dualgap.estimators.pipelines import check_ours
from dualgap.onnx.graph import Value, join_columns
from dualgap.onnx.kernels import kernel_values
from dualgap.onnx.probabilities import by_opponent, level, pairwise_probabilities
from dualgap.problems.kernel.model import KernelModel
from dualgap.problems.linear.model import LinearModel


class Outputs(NamedTuple):
    """An estimator's results.

    Attributes
    ----------
    scores : rows × `width`: the decision values, or a regressor's predictions
    winners : each row's place in `labels_of`; None for a regressor
    probabilities : rows × classes, if the estimator has them
    """

    scores: Value
    width: int = 1
    winners: Value | None = None
    probabilities: Value | None = None


def labels_of(estimator: Any) -> np.ndarray:
    """Return what `estimator` can predict, in a type that ONNX has."""
    labels = np.array(getattr(estimator, "classes_", np.array([-1, 1])).tolist())
    if labels.dtype.kind not in "bifU":
        raise InputError(f"ONNX has no type for labels such as {labels[0]!r}: use numbers or text.")
    return labels.astype(object) if labels.dtype.kind == "U" else labels


def outputs_of(estimator: Any, X: Value) -> Outputs:
    """Add `estimator` to the graph of the float64 rows `X`."""
    check_ours(estimator)
    if callable(getattr(estimator, "kernel", None)):
        raise InputError("An ONNX graph holds no Python code, such as a callable kernel.")
    values = _functions(estimator.model_, X)
    if is_regressor(estimator):
        return Outputs(values)
    if not is_classifier(estimator):
        return Outputs(values, winners=(values.take(0) >= 0.0).astype(np.int64))
    if isinstance(estimator.model_, KernelModel):
        return _by_votes(estimator, values)
    return _by_scores(estimator, values)


def _functions(model: Any, X: Value) -> Value:
    """Return the model's decision functions, as rows × functions."""
    intercept = X.graph.dense(model.intercept[None])
    if isinstance(model, LinearModel):
        return X @ X.graph.dense(model.coef).T + intercept
    if not isinstance(model, KernelModel):
        return kernel_values(model.kernel, X, model.landmarks) @ model.coef.T + intercept
    if len(model.support) == 0:
        return X.take([0]) * 0.0 + intercept
    if model.kernel.name == "linear":
        return X @ X.graph.dense(model.coef).T + intercept
    is_given = model.kernel.name == "precomputed"
    K = X.take(model.support) if is_given else kernel_values(model.kernel, X, model.vectors)
    if (classes := len(model.counts)) <= 2:
        return K @ model.dual_coef.T + intercept
    # Each class's vectors are summed once for each opponent, and a pair adds two such sums.
    ends = model.counts.cumsum()
    sums = join_columns(
        [
            K.apply("Slice", [start], [end], [1]) @ model.dual_coef[:, start:end].T
            for start, end in zip(ends - model.counts, ends, strict=True)
        ]
    )
    first, second = np.triu_indices(classes, 1)
    opponents = classes - 1
    return (
        sums.take(first * opponents + second - 1)
        + sums.take(second * opponents + first)
        + intercept
    )


def _by_scores(estimator: Any, scores: Value) -> Outputs:
    classes = len(estimator.classes_)
    per_class = join_columns([scores * 0.0, scores]) if classes == 2 else scores
    outputs = Outputs(scores, 1 if classes == 2 else classes, winners := per_class.argmax())
    if not (estimator.probability and hasattr(estimator, "calibration_")):
        return outputs
    softmax = estimator.calibration_
    chances = (per_class * float(softmax.slope) + softmax.offsets).apply("Softmax", axis=1)
    chances = level(chances, winners, classes) if softmax.is_levelled else chances
    return outputs._replace(probabilities=chances)


def _by_votes(estimator: Any, values: Value) -> Outputs:
    classes = len(estimator.classes_)
    if classes == 2:
        outputs = Outputs(values, winners=(winners := (values.take(0) > 0.0).astype(np.int64)))
        values *= -1.0
    else:
        duels, below = by_opponent(values, classes), np.tri(classes, k=-1)
        wins, draws = (duels > 0.0).astype(float), duels.apply("Equal", 0.0).astype(float)
        confidence = duels.sum(2, keepdims=False)
        # A draw goes to the earlier class in scikit-learn's scores, and to the later in LIBSVM.
        scores = (wins + draws * below.T).sum(2, keepdims=False)
        scores += confidence / ((confidence.apply("Abs") + 1.0) * 3.0)
        ranking = scores if estimator.break_ties else (wins + draws * below).sum(2, keepdims=False)
        outputs = Outputs(scores, classes, winners := ranking.argmax())
        if estimator.decision_function_shape == "ovo":
            outputs = outputs._replace(scores=values, width=classes * (classes - 1) // 2)
    if not (hasattr(estimator, "predict_proba") and len(estimator.probA_)):
        return outputs
    chances = pairwise_probabilities(values, estimator.probA_, estimator.probB_, classes)
    is_tilted = np.ptp(estimator.class_weight_) > 0
    return outputs._replace(
        probabilities=chances if is_tilted else level(chances, winners, classes)
    )
