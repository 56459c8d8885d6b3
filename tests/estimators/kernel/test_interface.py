"""The kernel estimators as scikit-learn's users meet them."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from kernel_reference import blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.model_selection import cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from dualgap import SVC, SVR, NuSVC, NuSVR, OneClassSVM, to_sklearn
from dualgap.solvers.kernel import forecast

KINDS = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.filterwarnings("ignore:NuSVC.*raise nu")  # one check has labels that are noise
@parametrize_with_checks(
    [
        SVC(tol=1e-10),
        NuSVC(nu=0.3, tol=1e-10),
        SVR(tol=1e-10),
        NuSVR(tol=1e-10),
        OneClassSVM(tol=1e-10),
    ],
    expected_failed_checks=lambda estimator: (
        {"check_class_weight_classifiers": "its weights make nu infeasible"}
        if isinstance(estimator, NuSVC)
        else {}
    ),
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kind", KINDS)
def test_a_weight_is_so_many_copies(kind, layout):
    X, y = blobs(classes=3)
    X[abs(X) < 0.3] = 0
    weights = np.random.default_rng(0).integers(4, size=len(y)) * (y > 0)
    model = kind(tol=1e-9, **({"class_weight": "balanced"} if kind in (SVC, NuSVC) else {}))
    expected = scores(model.fit(X.repeat(weights, axis=0), y.repeat(weights)), X)
    assert_allclose(scores(model.fit(layout(X), y, weights), X), expected, atol=1e-5)
    assert weights[model.support_].all()


def test_one_class_flags_at_most_nu_of_its_training_rows():
    for rows in (500, 3000):
        X = np.random.default_rng(0).normal(size=(rows, 10))
        model = OneClassSVM(nu=0.01, gamma=0.5).fit(X)
        assert (model.predict(X) == -1).mean() <= 0.01
        assert_allclose(
            model.score_samples(X) - model.offset_, model.decision_function(X), atol=1e-12
        )


def test_labels_frames_and_pickles():
    X, y = blobs(classes=3)
    frame, labels = pd.DataFrame(X, columns=list("abcde")), np.array(["x", "b", "m"])[y]
    model = SVC().fit(frame, labels)
    expected = model.predict(frame)
    assert (expected == labels).mean() > 0.8
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(frame), expected)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[list("edcba")])
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@pytest.mark.parametrize("columns", [None, list("abcde")])
def test_a_frame_to_predict_is_checked_like_any_rows(columns):
    X, y = blobs()
    frame = pd.DataFrame(X.round(), columns=columns)
    model, first = SVC().fit(frame, y), frame.columns[0]
    expected = SVC().fit(X.round(), y).decision_function(X.round())
    for kind in (float, int, "Int64", object):
        assert_allclose(model.decision_function(frame.astype({first: kind})), expected, atol=1e-9)
    with pytest.raises(ValueError, match="NaN"):
        model.predict(frame.shift())
    with pytest.raises(ValueError, match="feature"):
        model.predict(frame.drop(columns=first))


@pytest.mark.parametrize(("entry", "message"), [((np.nan, 0), "NaN"), ((1.0, 7), "ind")])
def test_bad_sparse_rows_are_refused(entry, message):
    X, y = blobs()
    rows = sp.csr_array(X[:1])
    rows.data[0], rows.indices[0] = entry
    with pytest.raises(ValueError, match=message):
        SVC().fit(X, y).predict(rows)


@pytest.mark.parametrize("rows", [1, 7, 127, 300])
@pytest.mark.parametrize("classes", [2, 25])
def test_sparse_rows_of_any_number_get_the_values_of_dense_ones(rows, classes):
    X = sp.csr_array(sp.random(700, 3000, density=0.004, random_state=0))
    model = SVC(gamma=0.5, decision_function_shape="ovo").fit(X[:400], np.arange(400) % classes)
    twin = to_sklearn(model)
    assert_allclose(
        model.decision_function(X[-rows:]), twin.decision_function(X[-rows:]), atol=1e-9
    )


def test_untidy_sparse_rows_are_read_right_and_left_alone():
    X, y = blobs()
    order = np.tile(np.arange(5)[::-1], 2)
    parts = (X[:, order] / 2).ravel(), np.tile(order, len(X)), 10 * np.arange(len(X) + 1)
    untidy = sp.csr_array(parts, shape=X.shape, copy=True)
    model = SVC(tol=1e-9).fit(untidy, y)
    assert_allclose(
        model.decision_function(untidy), SVC(tol=1e-9).fit(X, y).decision_function(X), atol=1e-6
    )
    assert_array_equal(untidy.indices, parts[1])


@pytest.mark.parametrize(
    ("model", "change", "message"),
    [
        (SVC(), lambda X, y: (X * np.nan, y), "NaN"),
        (SVC(), lambda X, y: (X + np.inf, y), "infinity"),
        (SVC(), lambda X, y: (X, 0 * y), "1 class"),
        (SVC(), lambda X, y: (X[:0], y[:0]), "0 sample"),
        (SVC(), lambda X, y: (X, y, 1 - 2 * y), "must not be negative"),
        (SVR(), lambda X, y: (X, np.where(y, 1.0, None)), "y contains NaN"),
        (SVC(C=0), None, "'C' parameter of SVC"),
        (SVC(kernel="cubic"), None, "'kernel' parameter"),
        (SVC(class_weight={0: 0}), None, "class_weight is 0"),
        (SVC(class_weight={0: -1}), None, "class_weight must be"),
        (SVC(kernel="precomputed"), None, "square"),
        (SVC(kernel="precomputed"), lambda X, y: (sp.csr_array(X @ X.T), y), "Sparse precomputed"),
        (SVC(kernel=lambda A, B: A), None, "returned shape"),
        (SVC(kernel=lambda A, B: A @ B.T * np.nan), None, "returned NaN"),
        (SVC(kernel="poly", degree=200, gamma=100), None, "overflows"),
        (SVC(), lambda X, y: (X * 1e200, y), "overflows"),
        (NuSVC(nu=0.6), lambda X, y: (X, np.arange(120) < 15), r"nu can be at most 0\.25"),
    ],
)
def test_bad_input_names_its_cause(model, change, message):
    X, y = blobs()
    with pytest.raises(ValueError, match=message):
        model.fit(*(change(X, y) if change else (X, y)))


def test_rows_beyond_the_kernels_reach_get_the_intercept_exactly():
    model = SVC(gamma=1e6).fit([[0.0], [1.0]], [0, 1])
    assert_array_equal(model.decision_function([[-5.0], [5.0]]), 0)


def test_rows_whose_squares_overflow_are_infinitely_far_apart():
    X, y = blobs()
    model = SVC(gamma=1, tol=1e-9).fit(X * 1e200, y)
    expected = SVC(kernel="precomputed", tol=1e-9).fit(np.eye(len(y)), y)
    assert_allclose(model.decision_function(X * 1e200), expected.decision_function(np.eye(len(y))))


def test_a_prediction_that_overflows_is_an_error():
    X, y = blobs()
    with pytest.raises(ValueError, match="overflows"):
        SVC(kernel="poly").fit(X, y).predict(X * 1e150)


def test_meta_estimators_and_metadata_routing():
    X, y = blobs(classes=3)
    for model in (
        RFE(SVC(kernel="linear"), n_features_to_select=4),
        OneVsRestClassifier(SVC()),
        BaggingClassifier(SVC(), n_estimators=3, random_state=0),
        CalibratedClassifierCV(SVC(), cv=3),
    ):
        assert model.fit(X, y).score(X, y) > 0.8
    with sklearn.config_context(enable_metadata_routing=True):
        model = SVC().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        without_one = cross_val_score(model, X, y, params={"sample_weight": y > 0})
    assert without_one.mean() < 0.7


def test_features_are_selected_from_sparse_rows_as_from_dense_ones():
    pytest.importorskip("sklearn", minversion="1.9")  # older selectors fail on any sparse coef_
    X, y = blobs(classes=3)
    selector = SelectFromModel(SVC(kernel="linear"))
    assert_array_equal(
        selector.fit(sp.csr_matrix(X), y).get_support(), selector.fit(X, y).get_support()
    )


def test_verbose_shows_the_violation(capsys):
    SVC(verbose=True).fit(*blobs(3000))
    assert "KKT violation" in capsys.readouterr().err


def test_a_fit_that_will_take_very_long_says_so(monkeypatch):
    monkeypatch.setattr(forecast, "PATIENCE", 1e-4)
    with pytest.warns(UserWarning, match="NystroemSVC"):
        SVC().fit(*blobs(5000))


def test_a_small_prediction_compiles_nothing(tmp_path):
    X, y = blobs(600, classes=3, flip_y=0.5)
    (tmp_path / "model").write_bytes(pickle.dumps((SVC(probability=True).fit(X, y), X[:100])))
    program = """
import pickle, sys
from numba.core import event
with event.install_recorder("numba:compiler_lock") as compilations:
    model, X = pickle.load(open(sys.argv[1], "rb"))
    before = len(compilations.buffer)
    model.predict(X), model.predict_proba(X), model.decision_function(X[:1])
    sys.exit(len(compilations.buffer) - before)
"""
    subprocess.run([sys.executable, "-c", program, tmp_path / "model"], check=True)


def test_a_failed_fit_leaves_the_earlier_model_whole():
    X, y = blobs()
    model = SVC().fit(X, y)
    expected = model.predict(X)
    with pytest.raises(ValueError, match="1 class"):
        model.fit(X[:, :2], 0 * y)
    assert_array_equal(model.predict(X), expected)


def test_a_warning_names_the_callers_line():
    with pytest.warns(UserWarning, match="max_iter") as caught:
        OneClassSVM(max_iter=1).fit(blobs()[0])
    assert caught[0].filename == __file__


def test_a_model_without_support_vectors_keeps_wide_rows_sparse():
    X = sp.eye_array(3000, 2**26, format="csr")
    assert_allclose(SVR(epsilon=5).fit(X[:10], np.arange(10)).predict(X), 4.5)


def test_a_model_of_many_classes_and_no_support_vectors_predicts():
    X, y = blobs()[0], np.arange(120) % 20
    with pytest.warns(ConvergenceWarning):
        model = SVC(max_iter=0).fit(X, y)
    assert (len(model.support_), model.predict(X[:2]).shape) == (0, (2,))


def test_class_weight_may_name_a_class_that_has_no_weight():
    X, y = blobs(classes=3)
    assert SVC(class_weight={1: 2, 2: 3}).fit(X, y, y < 2).class_weight_.tolist() == [1, 2]
