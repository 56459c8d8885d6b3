"""Ways in which code written for scikit-learn uses an estimator."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.ensemble import BaggingClassifier, StackingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline

import dualgap
from dualgap import SVC, HingeClassifier, LinearSVC, LinearSVR, NystroemSVC

X, Y = load_iris(return_X_y=True)
NAMES = np.array(["ash", "elm", "oak"])[Y]


@pytest.mark.parametrize("kind", [SVC, LinearSVC, HingeClassifier, NystroemSVC])
def test_class_weight_may_name_a_class_without_weight_but_no_stranger(kind):
    with pytest.raises(ValueError, match="class_weight"):
        kind(class_weight={"ash": 1, "oaks": 20}).fit(X, NAMES, Y != 1)
    named = kind(class_weight={"elm": 5, "oak": 2}).fit(X, NAMES, Y != 1)
    assert named.classes_.tolist() == ["ash", "oak"]


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("labels", [Y, Y == 2], ids=["three", "two"])
@pytest.mark.parametrize(
    "model",
    [LinearSVC(), LinearSVC(multi_class="crammer_singer"), HingeClassifier(), NystroemSVC()],
    ids=str,
)
def test_the_only_class_with_any_weight_is_predicted(model, labels, class_weight):
    model = clone(model).set_params(class_weight=class_weight).fit(X, labels, Y == 2)
    assert_array_equal(model.classes_, np.unique(labels))
    assert (model.predict(X) == labels[-1]).all()


@pytest.mark.parametrize("order", [("coef_", "intercept_"), ("intercept_", "coef_")])
@pytest.mark.parametrize("kind", [LinearSVC, HingeClassifier, LinearSVR])
def test_a_linear_model_is_rebuilt_from_its_weights(kind, order, tmp_path):
    trained, rebuilt = kind().fit(X, Y), kind()
    for name in order if kind is LinearSVR else (*order, "classes_"):
        setattr(rebuilt, name, getattr(trained, name).copy())
    dualgap.save(rebuilt, tmp_path / "model")
    assert_array_equal(dualgap.load(tmp_path / "model").predict(X), trained.predict(X))
    assert dualgap.certify(rebuilt, X, Y).status == "optimal"


def test_an_intercept_alone_is_no_model():
    model = LinearSVR()
    model.intercept_ = 1
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize("name", ["coef_", "intercept_"])
def test_new_weights_void_the_certificate_and_a_new_layout_does_not(name):
    model = LinearSVC().fit(X, Y).sparsify().densify()
    assert model.certificate_.status == "optimal"
    setattr(model, name, 2 * getattr(model, name))
    assert not hasattr(model, "certificate_")


@pytest.mark.parametrize(
    "wrapper",
    [
        CalibratedClassifierCV(LinearSVC(), cv=2),
        BaggingClassifier(SVC(), 2, random_state=0),
        OneVsRestClassifier(make_pipeline(RFE(HingeClassifier()), SVC())),
        StackingClassifier(
            [("a", dualgap.GridSearchCV(SVC(), {"C": [1]}, cv=2))], LinearSVC(), cv=2
        ),
    ],
    ids=lambda wrapper: type(wrapper).__name__,
)
def test_to_sklearn_converts_at_any_depth(wrapper):
    twin = dualgap.to_sklearn(wrapper.fit(X, Y))
    assert b"dualgap" not in pickle.dumps(twin)
    assert b"dualgap" in pickle.dumps(wrapper)
    method = "predict_proba" if isinstance(twin, CalibratedClassifierCV) else "predict"
    assert_allclose(getattr(twin, method)(X), getattr(wrapper, method)(X))


def test_certify_refuses_a_pipeline_that_resamples():
    class Sampler(BaseEstimator):
        def fit_resample(self, X, y):
            return X[::2], y[::2]

    pipeline = make_pipeline(Sampler(), svm.SVC().fit(X[::2], Y[::2]))
    with pytest.raises(ValueError, match="'sampler' resamples"):
        dualgap.certify(pipeline, X, Y)
