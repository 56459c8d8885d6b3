"""`compress`, against kernels from scikit-learn and dense algebra."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.base import clone, is_regressor
from sklearn.datasets import load_digits, make_moons
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dualgap
from dualgap import SVC, SVR, NuSVC, NuSVR, OneClassSVM, compress
from dualgap.core.arrays import as_dense
from dualgap.tables.arrow import table_of
from dualgap.tables.dataset import Roles, prepare
from dualgap.tables.training import Recipe

X, Y = make_moons(1500, noise=0.3, random_state=0)
NEW = make_moons(1500, noise=0.3, random_state=1)[0]
KERNELS = "rbf", "linear", "poly", "laplacian", "chi2"


def values(model, rows):
    method = model.predict if is_regressor(model) else model.decision_function
    return method(rows).reshape(rows.shape[0], -1)


@pytest.mark.filterwarnings("ignore:NuSVC stopped short")  # the bound needs no optimum
@given(
    kind=st.sampled_from([SVC, NuSVC, SVR, NuSVR, OneClassSVM]),
    kernel=st.sampled_from(KERNELS),
    form=st.sampled_from([np.asarray, np.float32, sp.csr_array]),
    classes=st.integers(2, 4),
    count=st.integers(1, 30),
    given_rows=st.sampled_from([1, 60]),
    seed=st.integers(0, 999),
)
def test_the_bound_holds_on_any_row_and_is_the_distance(
    kind, kernel, form, classes, count, given_rows, seed
):
    random = np.random.default_rng(seed)
    rows, settings = random.random((60, 3)), {"gamma": 10 ** random.uniform(-1, 0.7), "coef0": 1}
    y = (rows[:, 0] + random.random(60) / 2).argsort().argsort() * classes // 60
    model = kind(kernel=kernel, **settings).fit(form(rows), y)
    if kind in (SVC, NuSVC):
        model.set_params(decision_function_shape="ovo")
    small = compress(model, form(rows[:given_rows]), count)
    report = small.compression_
    assert report.vectors == len(small.support_) <= count

    def gram(A):
        A = as_dense(A).astype(float)
        return pairwise_kernels(A, metric=kernel, filter_params=True, degree=3, **settings)

    new = np.vstack([rows, random.random((200, 3)) * 3])
    moved = values(small, new) - values(model, new) - report.intercept_changes
    assert (abs(moved) <= np.sqrt(gram(new).diagonal())[:, None] * report.distances + 1e-9).all()

    change = np.hstack([as_dense(small.model_.coefficients), -as_dense(model.model_.coefficients)])
    vectors = np.vstack([as_dense(each.support_vectors_) for each in (small, model)])
    squares = ((change @ gram(vectors)) * change).sum(axis=1)
    assert_allclose(report.distances**2, squares, rtol=1e-3, atol=1e-9 * (change**2).sum())


@pytest.mark.parametrize("model", [SVC(), OneClassSVM(nu=0.2)], ids=str)
def test_a_tenth_of_the_vectors_give_nearly_the_same_labels(model):
    before = model.fit(X, Y).predict(NEW)
    small = compress(model, X, len(model.support_) // 10)
    assert (small.predict(NEW) != before).mean() < 0.01
    assert small.compression_.changed_rows == (small.predict(X) != model.predict(X)).sum()
    largest = abs(values(small, X) - values(model, X)).max()
    assert small.compression_.largest_change == pytest.approx(largest)
    assert_array_equal(model.predict(NEW), before)


def test_a_regression_stays_close_on_the_targets_scale():
    model = SVR(C=1e3, epsilon=10).fit(X, 1e3 * (Y + 5))
    small = compress(model, X, 40)
    assert np.std(small.predict(NEW) - model.predict(NEW)) < 0.01 * np.std(model.predict(NEW))
    assert small.compression_.changed_rows is None


def test_many_classes_keep_their_accuracy_on_any_threads_and_export():
    rows, y = load_digits(return_X_y=True)
    model = SVC(probability=True, break_ties=False).fit(rows[::2], y[::2])
    small = compress(model, rows[::2], len(model.support_) // 3)
    assert small.score(rows[1::2], y[1::2]) > model.score(rows[1::2], y[1::2]) - 0.01
    assert abs(small.predict_proba(rows) - model.predict_proba(rows)).mean() < 0.005
    assert_array_equal(dualgap.to_sklearn(small).predict(rows), small.predict(rows))
    alone = compress(model.set_params(n_jobs=1), rows[::2], len(small.support_))
    assert_array_equal(alone.dual_coef_, small.dual_coef_)
    assert len(compress(compress(small, rows, 3), rows, 2).support_) == 2


def test_moving_the_vectors_of_dense_wide_rows_halves_the_distance():
    rows, y = load_digits(return_X_y=True)
    forms = rows, sp.csr_array(rows)
    moved, kept = (compress(SVC().fit(form, y % 2), form, 40) for form in forms)
    assert moved.compression_.distances < kept.compression_.distances / 2
    assert_array_equal(kept.support_vectors_.toarray(), rows[kept.support_])


def test_it_has_no_certificate_until_it_is_fitted_again():
    model = SVC(warm_start=True).fit(X, Y)
    small = compress(model, X, 20)
    assert hasattr(model, "certificate_")
    assert not hasattr(small, "certificate_")
    with pytest.raises(ValueError, match="Certify its original"):
        dualgap.certify(small, X, Y)
    assert small.fit(X, Y).certificate_.primal == pytest.approx(model.certificate_.primal, 1e-3)
    assert not hasattr(small, "compression_")


@pytest.mark.filterwarnings("ignore:.*constant")
@pytest.mark.parametrize("model", [SVC(), SVR(epsilon=9)], ids=str)
def test_a_model_that_is_small_enough_is_unchanged(model):
    small = compress(model.fit(X, Y), X, len(X))
    assert_array_equal(values(small, NEW), values(model, NEW))
    assert small.compression_.distances < 1e-3


def test_a_search_of_pipelines_and_a_model_of_a_table():
    steps, columns = make_pipeline(StandardScaler(), SVC()), {"a": X[:, 0], "b": X[:, 1]}
    search = dualgap.GridSearchCV(steps, {"svc__C": [1]}, cv=2).fit(X, Y)
    small = compress(search, X, 20)
    assert len(small[-1].support_) == 20 < len(search.best_estimator_[-1].support_)
    trained = Recipe([SVC()]).fit(prepare(table_of(columns | {"y": Y}), Roles(["y"])))
    assert_allclose(
        compress(trained, columns, 20).decision_function(columns),
        small.decision_function(X),
        atol=0.1,
    )


@pytest.mark.parametrize(
    ("model", "count", "message"),
    [
        (SVC(kernel="sigmoid"), 5, "positive definite.* is sigmoid"),
        (SVC(kernel="poly", coef0=-1, degree=1), 5, "negative coef0"),
        (SVC(kernel=lambda A, B: A @ B.T), 5, "is callable"),
        (svm.SVC(), 5, "not sklearn's SVC"),
        (dualgap.NystroemSVC(n_components=9), 5, "Lower its n_components"),
        (SVC(), 0, "n_vectors"),
    ],
)
def test_refusals(model, count, message):
    with pytest.raises(ValueError, match=message):
        compress(clone(model).fit(X[:50], Y[:50]), X, count)
