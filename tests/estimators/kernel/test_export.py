"""The ways back to scikit-learn: `to_sklearn` and `patch_sklearn`."""

import numpy as np
import onnxruntime
import pytest
import scipy.sparse as sp
from kernel_reference import blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection, svm
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dualgap
from dualgap import SVC, patch_sklearn, to_sklearn, unpatch_sklearn

NAMES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR", "HingeClassifier"]


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", NAMES)
def test_the_twin_has_equal_decision_values(name, classes, layout):
    X, y = blobs(classes=classes)
    model = getattr(dualgap, name)().fit(X := layout(X), y)
    twin = to_sklearn(model)
    method = "predict" if name.endswith("R") else "decision_function"
    assert type(twin).__module__.startswith("sklearn.svm")
    assert_allclose(getattr(twin, method)(X), getattr(model, method)(X), atol=1e-10)


@pytest.mark.parametrize("kind", [SVC, dualgap.LinearSVC])
def test_a_twin_that_cannot_hold_probabilities_keeps_the_rest_and_warns(kind, monkeypatch):
    monkeypatch.setattr(svm.SVC, "predict_proba", property(), raising=False)  # as from 1.11
    X, y = blobs(classes=3)
    model = kind(probability=True).fit(X, y)
    with pytest.warns(UserWarning, match="no predict_proba"):
        twin = to_sklearn(model)
    assert_allclose(twin.decision_function(X), model.decision_function(X), atol=1e-10)


@pytest.mark.skipif(not hasattr(svm.SVC, "predict_proba"), reason="scikit-learn 1.11 has none")
@pytest.mark.parametrize("classes", [2, 3])
def test_the_twin_has_our_sigmoids(classes):
    X, y = blobs(classes=classes)
    model = SVC(probability=True, class_weight={0: 1.1}).fit(X, y)
    assert_allclose(to_sklearn(model).predict_proba(X), model.predict_proba(X), atol=0.01)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "step", [SVC(break_ties=False), dualgap.SVR(), dualgap.LinearSVR()], ids=str
)
def test_a_pipeline_runs_in_onnx(step):
    skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)  # it trails scikit-learn
    X, y = blobs(classes=3)
    X = X.astype(np.float32)
    pipeline = make_pipeline(StandardScaler(), step).fit(X, y)
    graph = skl2onnx.to_onnx(to_sklearn(pipeline), X[:1]).SerializeToString()
    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    assert_allclose(np.ravel(session.run(None, {"X": X})[0]), pipeline.predict(X), atol=1e-4)


def test_a_model_without_a_counterpart_is_refused():
    X, y = blobs()
    with pytest.raises(ValueError, match="cannot hold the kernel 'laplacian'"):
        to_sklearn(SVC(kernel="laplacian").fit(X, y))
    with pytest.raises(ValueError, match="no counterpart"):
        to_sklearn(dualgap.NystroemSVC(n_components=10).fit(X, y))


def test_the_patch_is_reversible_and_leaves_to_sklearn_working():
    X, y = blobs()
    original = svm.SVC
    with patch_sklearn():
        assert svm.SVC is SVC
        twin = to_sklearn(svm.SVC().fit(X, y))
    assert svm.SVC is type(twin) is original
    assert_array_equal(twin.predict(X), SVC().fit(X, y).predict(X))
    patch_sklearn()
    unpatch_sklearn()
    assert svm.SVC is original


def test_the_patch_covers_model_selection_whose_originals_still_serve_other_estimators():
    X, y = blobs()
    original = model_selection.cross_val_score
    with patch_sklearn():
        assert model_selection.GridSearchCV is dualgap.GridSearchCV
        assert model_selection.cross_val_score is dualgap.cross_val_score
        scores = model_selection.cross_val_score(GaussianNB(), X, y)
    assert model_selection.cross_val_score is original
    assert_array_equal(scores, original(GaussianNB(), X, y))


def test_a_subclass_converts_and_scikit_learns_parameters_are_accepted():
    class Mine(SVC):
        pass

    X, y = blobs()
    model = Mine(**svm.SVC().get_params()).fit(X, y)
    assert not hasattr(model, "predict_proba")
    assert_array_equal(to_sklearn(model).predict(X), model.predict(X))


def test_the_twin_of_a_weighted_fit_is_still_certified():
    X, y = blobs()
    weights = np.arange(len(y)) % 3
    model = dualgap.NuSVC(class_weight={0: 2}).fit(X, y, weights)
    assert dualgap.certify(to_sklearn(model), X, y, weights).status == "optimal"
