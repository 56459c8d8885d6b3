"""A kernel's values between the input rows and a model's vectors."""

import numpy as np

from dualgap.core.arrays import Floats, Rows
from dualgap.kernels.functions import Kernel
from dualgap.onnx.graph import Value

_TINY = np.finfo(float).tiny


def kernel_values(kernel: Kernel, X: Value, rows: Rows) -> Value:
    """Return the matrix of rows × vectors, for a kernel with a name and one vector or more."""
    vectors, gamma = X.graph.dense(rows), float(kernel.gamma)
    if kernel.name in ("laplacian", "chi2"):
        return (_feature_distances(X, vectors, kernel.name) * -gamma).apply("Exp")
    columns = X.graph.apply("Identity", vectors.T.astype(rows.dtype)).astype(float)  # as stored
    if kernel.name == "rbf":  # centring keeps the squared norms from swamping the distances
        centre = vectors.mean(axis=0)
        X, columns = X - centre, columns - centre[:, None]
    products = X @ columns
    if kernel.name == "linear":
        return products
    if kernel.name == "poly":
        return (products * gamma + float(kernel.coef0)).apply("Pow", float(kernel.degree))
    if kernel.name == "sigmoid":
        return (products * gamma + float(kernel.coef0)).apply("Tanh")
    squares = (X * X).sum() + (columns * columns).sum(0)
    if kernel.name == "rbf":
        return ((products * 2.0 - squares).apply("Min", 0.0) * gamma).apply("Exp")
    union = squares - products  # Tanimoto's
    return (union > 0.0).where(products / union, 1.0)


def _feature_distances(X: Value, vectors: Floats, name: str) -> Value:
    """Add up a feature at a time, so that no tensor is rows × vectors × features."""

    def term(feature: int) -> Value:
        x, column = X.take([feature]), X.graph.apply("Identity", vectors[:, feature])
        gap = x - column
        if name == "laplacian":
            return gap.apply("Abs")
        return gap * gap / (x + column).apply("Max", _TINY)

    return sum(map(term, range(1, vectors.shape[1])), term(0))
