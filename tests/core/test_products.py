"""The products of rows in memory, against their definitions in NumPy."""

from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from dualgap.core import hessians
from dualgap.core.design import Design
from dualgap.core.products import StoredProducts
from dualgap.core.rows import RowMatrix

SHAPES = st.tuples(st.integers(0, 600), st.integers(1, 11), st.sampled_from([1, 2, 4]))
FORMS = pytest.mark.parametrize("form", [np.asarray, np.float32, sp.csr_array])


def draw(form, seed, rows, features):
    """Return some products, and the design matrix that they stand for."""
    rng = np.random.default_rng(seed)
    X = rng.integers(-3, 4, (rows, features)) * (rng.random((rows, features)) < 0.6) / 4
    centre = rng.normal(size=features) * (form is not sp.csr_array)
    products = StoredProducts(Design(RowMatrix.of(form(X)), centre, 1.0))
    return rng, products, np.column_stack([X - centre, np.ones(rows)])


@FORMS
@given(seed=st.integers(0, 999), shape=SHAPES)
def test_products_with_the_rows(form, seed, shape):
    rows, features, width = shape
    rng, products, A = draw(form, seed, rows, features)
    W, amounts = rng.normal(size=(3, width, features + 1)), rng.normal(size=(3, rows, width))
    live = np.array([True, False, True])
    assert_allclose(products.multiply(W, live)[live], A @ W[live].mT, atol=1e-12)
    assert_allclose(products.accumulate(amounts, live)[live], amounts[live].mT @ A, atol=1e-11)
    assert_allclose(products.column_squares(amounts[0]), amounts[0].T @ A**2, atol=1e-11)


@FORMS
@given(seed=st.integers(0, 999), shape=SHAPES)
def test_hessians(form, seed, shape):
    rows, features, width = shape
    rng, products, A = draw(form, seed, rows, features)
    members = rng.random((rows, width)) < 0.6
    sizes = rng.normal(size=(rows, 1)) if width == 1 else rng.random((rows, 1))
    inner = members[:, :, None] * np.eye(width)
    if width > 1:
        counts = np.maximum(members.sum(axis=1), 1)[:, None, None]
        inner -= members[:, :, None] * members[:, None, :] / counts
    exact = np.einsum("ikl,ia,ib->kalb", sizes[..., None] * inner, A, A)
    chosen, V = rng.random((width, features + 1)) < 0.8, rng.normal(size=(width, features + 1))
    assert_allclose(products.hessian(sizes * members, chosen), exact[chosen][:, chosen], atol=1e-10)
    assert_allclose(products.product(sizes * members, V), np.tensordot(exact, V), atol=1e-10)


@FORMS
@pytest.mark.parametrize("width", [1, 3])
def test_a_hessian_is_summed_in_batches_until_its_deadline(form, width, monkeypatch):
    _, products, _ = draw(form, 0, 100, 5)
    amounts, chosen = np.ones((100, width)), np.ones((width, 6), bool)
    whole = products.hessian(amounts, chosen)
    monkeypatch.setattr(hessians, "_WORK_PER_BATCH", 30)
    assert_allclose(products.hessian(amounts, chosen), whole, atol=1e-11)
    monkeypatch.setattr(hessians, "time", SimpleNamespace(time=count().__next__))
    assert 0 < products.hessian(amounts, chosen, 1).trace() < whole.trace() / 2
