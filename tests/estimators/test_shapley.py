"""`shapley_values` against the definition."""

from itertools import product
from math import comb

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

import dualgap
from dualgap import SVC, SVR, plot, shapley_values

RANDOM = np.random.default_rng(0)
X = RANDOM.random((90, 8)) * (RANDOM.random((90, 8)) < 0.7)
Y = np.arange(90) % 3
X[:, 0] += Y / 2
X[:8, 5] = 0.5  # the same in all rows that are explained or in the background


def outputs(model, rows):
    return getattr(model, "decision_function", model.predict)(rows).reshape(len(rows), -1)


def by_definition(model, row, background):
    coalitions = np.array(list(product([False, True], repeat=8)))
    mixed = np.where(coalitions[:, None], row, background).reshape(-1, 8)
    worths = outputs(model, mixed).reshape(256, len(background), -1).mean(axis=1)
    sizes = coalitions.sum(axis=1)
    shares = np.array([1 / (8 * comb(7, size)) for size in range(8)])
    return np.array(
        [shares[sizes[~has]] @ (worths[has] - worths[~has]) for has in coalitions.T]
    ).squeeze()


@pytest.mark.parametrize(
    "model",
    [
        SVC(gamma=2, decision_function_shape="ovo"),
        SVC(kernel="linear", decision_function_shape="ovo"),
        make_pipeline(StandardScaler(with_mean=False), SVR(gamma=30)),
        SVR(kernel="laplacian"),
        SVR(kernel="chi2"),
        SVR(epsilon=10),
        dualgap.OneClassSVM(gamma=1e-3),
        dualgap.LinearSVC(),
        dualgap.LinearSVR(),
        dualgap.NystroemSVC(n_components=40),
        dualgap.NystroemSVR(kernel="linear"),
    ],
    ids=str,
)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_they_are_those_of_the_definition(model, form):
    model = clone(model).fit(form(X), Y)
    expected = [by_definition(model, row, X[1:6]) for row in X[:2]]
    assert_allclose(shapley_values(model, form(X[:2]), form(X[1:6])), expected, atol=1e-12)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(1, 120), st.floats(-3, 2), st.integers(0, 2**31))
def test_they_sum_to_the_decision_value_less_the_backgrounds(features, sharpness, seed):
    rows = np.random.default_rng(seed).normal(size=(40, features))
    model = SVC(gamma=10**sharpness / features).fit(rows, np.arange(40) % 2)
    decisions = model.decision_function(rows)
    values = shapley_values(model, rows, rows[:4])
    assert_allclose(values.sum(axis=1), decisions - decisions[:4].mean(), atol=1e-12)


def test_threads_do_not_matter_and_a_row_against_itself_has_none():
    alone, many = (SVC(n_jobs=n_jobs).fit(X, Y) for n_jobs in (1, 3))
    assert_array_equal(shapley_values(alone, X[:3], X), shapley_values(many, X[:3], X))
    assert not shapley_values(alone, X[:1], X[:1]).any()


@pytest.mark.parametrize(
    ("model", "message"),
    [(SVC(kernel="poly"), "model's is poly"), (make_pipeline(Normalizer(), SVC()), "Normalizer")],
)
def test_a_model_without_exact_values_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        shapley_values(model.fit(X, Y), X, X)


def test_the_picture_has_the_features_that_matter_most():
    frame = pd.DataFrame(X, columns=["$a$", *"bcdefgh"])
    values = shapley_values(SVR().fit(frame, Y), frame, frame[:9])
    ax = plot.shapley_summary(values, frame, 3, ax=Figure().subplots())
    assert ax.get_yticklabels()[0].get_text() == r"\$a\$"
    assert_array_equal(ax.collections[0].get_offsets()[:90, 0], values[:, 0])
    with pytest.raises(ValueError, match="pass one"):
        plot.shapley_summary(values[:, :, None], frame)
