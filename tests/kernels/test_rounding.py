"""The operator's error bounds, and the certificates that rest on them, against `longdouble`."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from kernel_reference import awkward_rows, true_matrix, true_violation
from numpy.testing import assert_allclose

from dualgap import SVC, OneClassSVM
from dualgap.core.run import Run
from dualgap.kernels.backends import kernel_operator
from dualgap.kernels.functions import Kernel
from dualgap.kernels.request import Request

pytestmark = pytest.mark.skipif(
    np.finfo(np.longdouble).eps > 1e-18, reason="longdouble is no wider than float64 here"
)


@given(st.integers(0, 10**6))
@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("rbf", "f4"),
        ("linear", "f4"),
        *((name, "f8") for name in ("rbf", "linear", "poly", "sigmoid", "tanimoto")),
    ],
)
def test_products_are_within_their_bound(name, dtype, seed):
    random = np.random.default_rng(seed)
    X, kernel = awkward_rows(random, 90), Kernel(name, 10 ** random.uniform(-3, 1), 2, 1.0)
    X = sp.csr_array(X) if seed % 2 else X
    operator = kernel_operator(kernel, X, Run()).prepared(np.dtype(dtype), Run())
    weights, rows = random.normal(size=90) * 10 ** random.uniform(-3, 5), np.arange(90)
    request = Request.of(rows, rows)._replace(is_symmetric=seed % 3 == 0)
    values, errors = operator.matvec(request, weights, Run())
    assert (abs(values - true_matrix(kernel, X) @ weights) <= errors).all()


@pytest.mark.parametrize("distance", [1e3, 1e6, 1e9])
def test_groups_far_from_the_centre_are_solved_to_tol(distance):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 3))
    y = X[:, 0] * X[:, 1] + 0.3 * random.normal(size=300) > 0
    X[:, 2] += distance * random.integers(-1, 2, size=300)
    model = SVC(C=100, gamma=0.5).fit(X, y)
    assert model.certificate_.status == "optimal"
    assert true_violation(model, X, y) <= model.tol
    expected = true_matrix(model.model_.kernel, X)[:, model.support_] @ model.dual_coef_[0]
    assert_allclose(
        model.decision_function(X), expected.astype(float) + model.intercept_, atol=1e-8
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("origin", [1e4, 1e6, 1.7e9])
def test_a_linear_kernel_on_timestamps_is_not_falsely_optimal(origin):
    random = np.random.default_rng(0)
    X = random.normal(size=(80, 2))
    y = X.sum(axis=1) + random.normal(size=80) > 0
    X[:, 0] += origin
    model = SVC(kernel="linear").fit(X, y)
    assert model.certificate_.status != "optimal" or true_violation(model, X, y) <= model.tol


@given(st.integers(0, 10**6))
def test_one_class_converges_on_raw_tables_and_flags_at_most_nu(seed):
    random = np.random.default_rng(seed)
    X = np.round(random.lognormal(size=(200, 4)) * 10 ** random.uniform(-1, 5, 4), 1)
    X += random.choice([0, 2000]) * (random.random(4) < 0.5)
    model = OneClassSVM().fit(X)
    assert model.certificate_.status == "optimal"
    assert np.mean(model.predict(X) < 0) <= model.nu
