"""The short cuts, forced onto small awkward problems, against dense `longdouble`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kernel_reference import true_matrix, worst_violation
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from dualgap import SVC, SVR, NuSVC, OneClassSVM, certify
from dualgap.core.run import Run
from dualgap.kernels import shortcuts
from dualgap.kernels.backends import kernel_operator
from dualgap.kernels.functions import Kernel
from dualgap.kernels.request import Request
from dualgap.kernels.shortcuts import leaves, prediction
from dualgap.kernels.shortcuts.sharp import SkippingOperator
from dualgap.kernels.shortcuts.smooth import LowRankOperator
from dualgap.solvers.kernel import planner


@pytest.fixture(autouse=True, scope="module")
def small_is_large():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(leaves, "_LEAF", 64)
        patch.setattr(planner, "LARGEST_BLOCK", 300)
        patch.setattr(planner, "_TABLE_SHARE", 0)
        patch.setattr(shortcuts, "affordable_rank", lambda *_: 150)
        patch.setattr(prediction, "_FEWEST_ROWS", 500)
        for module in (shortcuts, prediction):
            patch.setattr(module, "LONG", 0)
        yield


def awkward_rows(random, rows):
    X = random.normal(size=(rows, random.choice([1, 2])))
    X[: rows // 10] = X[-(rows // 10) :]
    X[random.integers(rows, size=5)] *= random.choice([1, 4, 1e6])
    return X + random.choice([0, 1e5])


def assert_within_bounds(operator, kernel, X, random):
    matrix, weights = (
        true_matrix(kernel, X),
        random.normal(size=len(X)) * 10 ** random.uniform(-2, 4),
    )
    weights = abs(weights) if random.random() < 0.5 else weights
    for _ in range(3):  # a few weights change, and a few columns leave
        weights[random.integers(len(X), size=20)] *= -2
        rows, columns = np.arange(len(X)), np.flatnonzero(random.random(len(X)) < 0.98)
        values, errors = operator.matvec(Request.of(rows, columns), weights[columns], Run())
        assert (abs(values - matrix[:, columns] @ weights[columns]) <= errors).all()
        assert np.median(errors) < 1e-3 * abs(weights).sum()


@given(st.integers(0, 10**6), st.sampled_from(["f4", "f8"]))
def test_skipped_entries_are_within_the_bound(seed, dtype):
    random = np.random.default_rng(seed)
    X, kernel = awkward_rows(random, 400), Kernel("rbf", 10 ** random.uniform(1.5, 4))
    operator = SkippingOperator.of(kernel_operator(kernel, X, Run())).prepared(
        np.dtype(dtype), Run()
    )
    assert not operator.is_near.all()
    assert_within_bounds(operator, kernel, X, random)


@given(st.integers(0, 10**6))
def test_a_low_rank_model_is_within_the_bound(seed):
    random = np.random.default_rng(seed)
    X, kernel = awkward_rows(random, 600), Kernel("rbf", 10 ** random.uniform(-4, -0.8))
    operator = LowRankOperator.of(kernel_operator(kernel, X, Run()), 60 * X.shape[1], Run())
    assert_within_bounds(operator, kernel, X, random)
    assert any(each.values.any() for each in operator.running)


@pytest.mark.parametrize("model", [SVC(C=5), NuSVC(), SVR(), OneClassSVM(nu=0.2)], ids=repr)
@pytest.mark.parametrize(("gamma", "phrase"), [(300, "Skip"), (0.5, "landmarks")])
def test_a_fit_by_a_short_cut_is_optimal(model, gamma, phrase, capsys):
    random = np.random.default_rng(0)
    X = random.uniform(0, 3, (1200, 2))
    y = (X.sum(axis=1) + random.normal(0, 0.5, 1200)).clip(0, 5.9) // 2
    model = clone(model).set_params(gamma=gamma, verbose=2, n_jobs=16).fit(X, y)
    assert phrase in capsys.readouterr().err
    assert model.certificate_.status == certify(model, X, y).status == "optimal"
    if type(model) in (SVC, SVR):
        assert worst_violation(model, X, y) <= model.tol
    assert_array_equal(clone(model).set_params(n_jobs=1).fit(X, y).dual_coef_, model.dual_coef_)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("gamma", "kind"), [(300, "SkippingExpansion"), (0.5, "LowRankExpansion")])
def test_a_large_batch_predicts_as_small_ones_do(classes, gamma, kind):
    random = np.random.default_rng(0)
    X = random.uniform(0, 3, (1000, 2))
    y = (X.sum(axis=1) + random.normal(0, 0.5, 1000)).clip(0, 5.9) * classes // 6
    model = SVC(gamma=gamma, decision_function_shape="ovo").fit(X, y)
    new = np.vstack([random.uniform(-1, 4, (1998, 2)), [[1e200, 0], [0, -1e9]]])
    assert type(prediction.with_shortcut(model.model_._expansion, new, 1)).__name__ == kind
    parts = np.split(new, 5)
    assert_array_equal(model.predict(new), np.concatenate([*map(model.predict, parts)]))
    expected = np.concatenate([*map(model.decision_function, parts)])
    assert_allclose(model.decision_function(new), expected, rtol=0, atol=1e-10)
