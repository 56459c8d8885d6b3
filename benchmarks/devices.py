"""Check exact kernel models on a GPU, and time them beside the host's cores.

SCIPY_ARRAY_API=1 python benchmarks/devices.py check torch torch-tf32 cupy
SCIPY_ARRAY_API=1 python benchmarks/devices.py time wide numpy torch cupy

CuPy multiplies in TF32 if CUPY_TF32=1. The rows are on the device before the clock starts.
"""

import sys
import time

import numpy as np
import sklearn
from data import mixture
from scipy.spatial.distance import cdist

from dualgap import SVC, SVR, OneClassSVM
from dualgap.core.devices import DeviceRows, fetch
from dualgap.core.run import Run
from dualgap.kernels.backends import kernel_operator
from dualgap.kernels.backends.device import DeviceOperator
from dualgap.kernels.functions import Kernel
from dualgap.kernels.request import Request

CASES = {  # rows, features, classes, parameters
    "wide": (100_000, 784, 2, {"C": 10}),
    "classes": (60_000, 784, 10, {"C": 10}),
    "middle": (200_000, 100, 2, {"C": 1}),
    "narrow": (500_000, 16, 2, {"C": 1}),
    "small": (20_000, 100, 2, {"C": 1}),
}


def mover(library):
    """Return the function that puts a NumPy array on the library's device."""
    if library == "numpy":
        return np.asarray
    if library == "cupy":
        import cupy

        return cupy.asarray
    import torch

    torch.set_float32_matmul_precision("high" if library == "torch-tf32" else "highest")
    return lambda values: torch.asarray(values, device="cpu" if library == "torch-cpu" else "cuda")


def clusters(rows, features, classes):
    X, y = mixture(rows, features, classes)
    return X.astype(np.float32), y


def share_of_bound(put, X, dtype):
    """Return the largest error of an RBF product on the device, as a share of its bound."""
    rows, everyone = DeviceRows.of(put(X)), np.arange(len(X))
    host = kernel_operator(Kernel("rbf", 0.03), X, Run())
    operator = DeviceOperator(host, rows.device, rows).prepared(np.dtype(dtype), Run())
    weights = np.random.default_rng(0).normal(size=len(X))
    values, errors = operator.matvec(Request.of(everyone, everyone), weights, Run())
    exact = X.astype(np.longdouble)
    truth = [np.exp(-0.03 * ((exact - row) ** 2).sum(axis=1)) @ weights for row in exact[:30]]
    return float((abs(values[:30] - truth) / errors[:30]).max())


def true_violation(model, X, y):
    signs, beta = np.where(y, 1, -1), np.zeros(len(y))
    beta[model.support_] = model.dual_coef_[0]
    entries = np.exp(-model.gamma_ * cdist(X, model.support_vectors_, "sqeuclidean"))
    gradient = signs - entries @ model.dual_coef_[0]
    rises, falls = beta < np.maximum(0, model.C * signs), beta > np.minimum(0, model.C * signs)
    return gradient[rises].max() - gradient[falls].min()


def check(*libraries):
    X, y = clusters(8000, 64, 2)
    for library in libraries:
        put = mover(library)
        print(library, "multiplies in true float32:", DeviceRows.of(put(X)).device.has_true_float32)
        shares = {dtype: f"{share_of_bound(put, X, dtype):.2g}" for dtype in ("f4", "f8")}
        print("  error / bound, where float32 is forced:", shares)
        print(f"  true violation: {true_violation(SVC(C=10).fit(put(X), put(y)), X, y):.2g}")
        for model, target in [
            (SVC(C=10), y),
            (SVC(probability=True), y + 2 * (X[:, 0] > 0)),
            (SVC(kernel="poly", coef0=1), y),
            (SVR(), X[:, 0] * X[:, 1]),
            (OneClassSVM(nu=0.2), y),
        ]:
            local = sklearn.clone(model).fit(X, target)
            model.fit(put(X), put(target))
            name = "predict" if isinstance(model, SVR) else "decision_function"
            scores, predicted = getattr(model, name)(put(X)), model.predict(put(X))
            print(
                f"  {model}: {model.certificate_.status} on {scores.device}; objective off by "
                f"{abs(model.certificate_.primal / local.certificate_.primal - 1):.1e}, scores by "
                f"{abs(fetch(scores) - getattr(model, name)(X)).max():.1e}, predictions by "
                f"{abs(fetch(predicted) - model.predict(X)).max():.1e}"
            )


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)  # each call ends by waiting for the device
    return time.perf_counter() - start


def timings(case, *libraries):
    rows, features, classes, parameters = CASES[case]
    X, y = clusters(2 * rows, features, classes)
    for library in libraries:
        put, model = mover(library), SVC(**parameters)
        train, fresh = put(X[:rows]), put(X[rows:])
        model.fit(train[:10_000], y[:10_000]).decision_function(fresh[:10_000])  # loads the code
        model.predict(fresh[:10_000])
        print(
            f"{case} {rows:,} × {features}, {library}: "
            f"fit {seconds(model.fit, train, y[:rows]):.2f} s, "
            f"predict {seconds(model.predict, fresh):.2f} s, "
            f"decision_function {seconds(model.decision_function, fresh):.2f} s; "
            f"{len(model.support_):,} vectors, objective {model.certificate_.primal:.7g}, "
            f"{model.certificate_.status}",
            flush=True,
        )


if __name__ == "__main__":
    sklearn.set_config(array_api_dispatch=True)
    {"check": check, "time": timings}[sys.argv[1]](*sys.argv[2:])
