"""RFE, RFECV, OneVsRestClassifier and MultiOutputRegressor answer as scikit-learn's do."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import feature_selection, multiclass, multioutput, svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dualgap
from dualgap import (
    RFE,
    RFECV,
    SVC,
    SVR,
    LinearSVC,
    LinearSVR,
    MultiOutputRegressor,
    NuSVC,
    NuSVR,
    NystroemSVC,
    OneVsRestClassifier,
    certify,
    to_sklearn,
)
from dualgap.core.arrays import as_dense

TOL = 1e-9
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(45, 7)) * [1, 1, 2, 1, 30, 1, 0.5]
TARGETS = X[:, :3] + RANDOM.normal(size=(45, 3))
LABELS, TWO = (TARGETS > 0).astype(int), (TARGETS[:, 0] > 0).astype(int)
THREE = np.array(["ant", "bee", "gnu"])[TARGETS.argmax(axis=1)]
FRAME, WEIGHTS = pd.DataFrame(X).add_prefix("x"), RANDOM.integers(4, size=45) / 2
METHODS = ("predict", "decision_function", "predict_proba")


def scaled(estimator):
    return make_pipeline(StandardScaler(), estimator)


def assert_same_outputs(found, expected, rows, atol=1e-4, methods=METHODS):
    for method in methods:
        assert hasattr(found, method) == hasattr(expected, method)
        if hasattr(found, method):
            first, second = (getattr(model, method)(rows) for model in (found, expected))
            assert (sp.issparse(first), first.dtype) == (sp.issparse(second), second.dtype)
            if first.dtype.kind == "f":
                assert_allclose(first, second, atol=atol)
            else:
                assert_array_equal(as_dense(first), as_dense(second))


def through_a_file(model, folder):
    dualgap.save(model, folder / "model")
    return dualgap.load(folder / "model")


ONE_VS_REST = {
    "labels": (SVC(tol=TOL, class_weight="balanced"), X, LABELS),
    "sparse": (SVC(tol=TOL, kernel="linear", C=0.1), sp.csr_array(X), sp.csr_array(LABELS)),
    "classes": (scaled(NuSVC(nu=0.3, tol=TOL, probability=True)), FRAME, THREE),
    "two classes": (SVC(tol=TOL, probability=True), FRAME, TWO > 0),
    "precomputed": (SVC(tol=TOL, kernel="precomputed"), rbf_kernel(X, gamma=0.01), THREE),
    "linear": (LinearSVC(tol=TOL, probability=True), X.tolist(), LABELS),
    "low rank": (NystroemSVC(n_components=9, tol=TOL), X, THREE),
}


@pytest.mark.filterwarnings("ignore:scikit-learn.* has no probabilities")
@pytest.mark.parametrize("case", ONE_VS_REST)
def test_one_against_the_rest(case, tmp_path):
    estimator, rows, y = ONE_VS_REST[case]
    found = OneVsRestClassifier(estimator).fit(rows, y)
    expected = multiclass.OneVsRestClassifier(estimator).fit(rows, y)
    assert "estimators_" not in vars(found)
    assert_same_outputs(found, expected, rows)
    for part, twin in zip(found.estimators_, expected.estimators_, strict=True):
        assert repr(part) == repr(twin)
        assert_same_outputs(part, twin, rows)
    for name in ("classes_", "n_features_in_", "feature_names_in_", "multilabel_", "n_classes_"):
        assert_array_equal(getattr(found, name, None), getattr(expected, name, None))
    assert found.certificate_.status == "optimal"
    assert_allclose(certify(found, rows, y).primals, found.certificate_.primals, rtol=1e-6)
    assert_same_outputs(through_a_file(found, tmp_path), found, rows, atol=0)
    if case != "low rank":
        twin = to_sklearn(found)
        assert b"dualgap" not in pickle.dumps(twin)
        assert_same_outputs(twin, found, rows, methods=METHODS[:2])


def test_a_label_that_never_varies_is_predicted_as_it_is(tmp_path):
    y = np.column_stack([np.ones(45, int), TWO, np.zeros(45, int)])
    models = []
    for kind in (OneVsRestClassifier, multiclass.OneVsRestClassifier):
        with pytest.warns(UserWarning, match="Label (0|not 2) is present in all"):
            models.append(kind(SVC(tol=TOL, probability=True)).fit(X, y))
    assert_same_outputs(through_a_file(models[0], tmp_path), models[1], X)
    assert_array_equal(to_sklearn(models[0]).predict(X), models[1].predict(X))
    assert len(certify(models[0], X, y).codes) == 1


def test_each_support_vector_is_held_once():
    rows, y = RANDOM.normal(size=(60, 500)), RANDOM.integers(2, size=(60, 12))
    model = OneVsRestClassifier(SVC()).fit(rows, y)
    assert sum(len(part.support_) for part in model.estimators_) > 10 * len(rows)
    assert len(pickle.dumps(model)) < 1.3 * rows.nbytes


@pytest.mark.parametrize(
    ("estimator", "weights"),
    [
        (SVR(tol=TOL), WEIGHTS),
        (scaled(NuSVR(tol=TOL)), None),
        (LinearSVR(tol=TOL, loss="squared_epsilon_insensitive"), WEIGHTS),
    ],
    ids=["kernel", "pipeline", "linear"],
)
def test_several_targets(estimator, weights, tmp_path):
    found = MultiOutputRegressor(estimator).fit(FRAME, pd.DataFrame(TARGETS), weights)
    expected = multioutput.MultiOutputRegressor(estimator).fit(FRAME, TARGETS, weights)
    for model in (found, through_a_file(found, tmp_path), to_sklearn(found)):
        assert_same_outputs(model, expected, FRAME)
    assert_allclose(
        certify(found, FRAME, TARGETS, weights).primals, found.certificate_.primals, rtol=1e-6
    )
    with pytest.raises(ValueError, match="feature names should match"):
        found.predict(FRAME.add_prefix("other"))


def test_other_estimators_get_scikit_learns_loops_even_after_a_shared_fit():
    model = OneVsRestClassifier(SVC()).fit(X, THREE)
    for other in (LogisticRegression(max_iter=999), make_pipeline(SelectKBest(k=2), SVC())):
        expected = multiclass.OneVsRestClassifier(other).fit(X, THREE)
        assert_same_outputs(model.set_params(estimator=other).fit(X, THREE), expected, X, atol=0)
        assert not hasattr(model, "certificate_")
    assert MultiOutputRegressor(Ridge()).fit(X, TARGETS).predict(X).shape == TARGETS.shape
    assert RFE(svm.SVC(kernel="linear")).fit(X[:, :4], TWO).n_features_ == 2


def test_unconverged_fits_are_reported_once():
    for fit in (
        lambda: OneVsRestClassifier(SVC(max_iter=1)).fit(X, LABELS),
        lambda: MultiOutputRegressor(SVR(max_iter=1)).fit(X, TARGETS),
    ):
        with pytest.warns(ConvergenceWarning, match="3 of 3 fits did not converge") as caught:
            fit()
        assert len(caught) == 1


def own_scorer(model, rows, y):
    return model.score(rows, y) + np.abs(model.coef_).sum() / 100


ELIMINATIONS = {
    "two classes": (SVC(kernel="linear", tol=TOL), X, TWO, {"scoring": "roc_auc"}),
    "classes": (SVC(kernel="linear", class_weight="balanced", tol=TOL), FRAME, THREE, {"step": 2}),
    "regression": (SVR(kernel="linear", tol=1e-7), X + 50, TARGETS[:, 0], {"step": 0.6}),
    "squared hinge": (LinearSVC(tol=TOL, C=0.1), X, THREE, {"cv": GroupKFold(2)}),
    "scaled": (
        scaled(SVC(kernel="linear", tol=TOL)),
        X,
        TWO,
        {"importance_getter": "named_steps.svc.coef_"},
    ),
    "sparse": (LinearSVC(tol=TOL), sp.csr_array(X), TWO, {}),
    "nu": (NuSVC(kernel="linear", nu=0.7, tol=TOL), X[:, :4], TWO, {}),
    "own scorer": (LinearSVR(tol=TOL), X, TARGETS[:, 1], {"scoring": own_scorer}),
    "a class is missing": (
        SVC(kernel="linear", tol=TOL),
        X,
        np.where(np.arange(45) < 3, 2, TWO),
        {"cv": KFold(3)},
    ),
}


@pytest.mark.parametrize("case", ELIMINATIONS)
def test_cross_validated_elimination(case, tmp_path):
    estimator, rows, y, options = ELIMINATIONS[case]
    options = {"cv": 3, "min_features_to_select": 2} | options
    groups = {"groups": np.arange(45) % 4} if isinstance(options["cv"], GroupKFold) else {}
    found, expected = (
        kind(estimator, **options).fit(rows, y, **groups)
        for kind in (RFECV, feature_selection.RFECV)
    )
    names = list(expected.cv_results_)  # an older scikit-learn has fewer
    assert [name for name in found.cv_results_ if name in names] == names
    for name, values in expected.cv_results_.items():
        assert found.cv_results_[name].dtype == values.dtype
        assert_allclose(found.cv_results_[name], values, atol=1e-4, err_msg=name)
    assert_array_equal(found.ranking_, expected.ranking_)
    assert found.n_features_ == expected.n_features_
    assert certify(found, rows, y).status == "optimal"
    assert_same_outputs(through_a_file(found, tmp_path), expected, rows)
    twin = to_sklearn(found)
    assert type(twin) is type(expected)
    assert_same_outputs(twin, expected, rows)


@pytest.mark.parametrize("wanted", [None, 1, 0.3])
@pytest.mark.parametrize("step", [1, 20])
def test_elimination_among_features_of_very_different_sizes(wanted, step):
    rows = RANDOM.normal(size=(45, 40)) * np.geomspace(1, 3000, 40)
    rows[:, 5] = 0
    found, expected = (
        kind(SVC(kernel="linear", tol=1e-7), n_features_to_select=wanted, step=step)
        .fit(rows[:12], TWO[:12], sample_weight=WEIGHTS[:12] + 0.5)
        .ranking_
        for kind in (RFE, feature_selection.RFE)
    )
    assert_array_equal(found, expected)


def test_the_patch_covers_them():
    with dualgap.patch_sklearn():
        assert feature_selection.RFECV is RFECV
        assert multiclass.OneVsRestClassifier is OneVsRestClassifier
        twin = to_sklearn(multioutput.MultiOutputRegressor(svm.SVR()).fit(X, TARGETS))
    assert type(twin) is multioutput.MultiOutputRegressor is not MultiOutputRegressor
