"""Refits after the rows have changed."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from kernel_reference import blobs
from numpy.testing import assert_allclose
from sklearn.base import clone

from dualgap import SVC, SVR, NuSVC, NuSVR, OneClassSVM, certify
from dualgap.kernels.backends.points import PointsOperator


@given(st.integers(0, 10**6))
@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
def test_a_refit_is_the_fit_of_the_new_rows(kind, seed):
    random = np.random.default_rng(seed)
    X, y = blobs(150, classes=random.choice([2, 3]), seed=seed)
    X[:10] = X[10:20]
    convert = sp.csr_array if seed % 3 == 0 else np.asarray
    kernel, gamma = random.choice(["rbf", "poly", "linear"]), [0.2, "scale"][seed % 2]
    model = kind(kernel=str(kernel), gamma=gamma, tol=1e-6, warm_start=True)
    model = model.set_params(nu=0.7) if kind is NuSVC else model
    for _ in range(4):
        rows = random.permutation(150)[: random.integers(130, 151)]
        X[random.integers(150)] += 1
        y[random.integers(150)] = 0
        weights = random.choice([0, 1, 2], len(rows), p=[0.02, 0.96, 0.02])
        data = convert(X[rows]), y[rows], weights
        proof, fresh = model.fit(*data).certificate_, certify(model, *data)
        assert fresh.status == "optimal"
        assert_allclose(proof.duals, fresh.duals, rtol=1e-9)
    assert_allclose(proof.duals, clone(model).fit(*data).certificate_.duals, rtol=1e-5)


def test_a_refit_computes_entries_in_proportion_to_the_change(monkeypatch):
    X, y = blobs(6000, flip_y=0.3)
    entries, products = [], PointsOperator._products

    def counted(self, left, right, request, *others):
        entries.append(request.entries)
        return products(self, left, right, request, *others)

    monkeypatch.setattr(PointsOperator, "_products", counted)
    model, totals = SVC(gamma=0.1, warm_start=True), []
    for rows in (np.arange(5970), np.arange(5970)[::-1], np.arange(30, 6000)):
        entries.clear()
        model.fit(X[rows], y[rows])
        totals.append(sum(entries))
    cold, reordered, changed = totals
    assert reordered < cold / 100
    assert changed < cold / 5
