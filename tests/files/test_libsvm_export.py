"""`save(..., format="libsvm")`, read back by us and, where it is installed, by LIBSVM."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dualgap
from dualgap import SVC, SVR, LinearSVC, NuSVC, NuSVR, OneClassSVM
from dualgap.files.libsvm.probability import class_probabilities

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.random((120, 3)), RANDOM.random((300, 3))
Y = 3 * (2 * (X[:, 0] + RANDOM.random(120))).astype(int) - 4
CASES = [
    (SVC(C=100, gamma=20, break_ties=False, probability=True), X, Y, NEW),
    (NuSVC(nu=0.7, kernel="poly", coef0=1, probability=True), sp.csr_array(X), Y > 0, NEW),
    (SVC(kernel="linear"), np.float32([[-1], [1]]), [7, 9], np.array([[-1.0], [0], [1]])),
    (SVC(kernel="precomputed", break_ties=False), X @ X.T, Y, NEW @ X.T),
    (SVR(kernel="sigmoid", gamma=0.1), X, Y, NEW),
    (NuSVR(), X, Y, NEW),
    (OneClassSVM(), X, None, NEW),
]
each_case = pytest.mark.parametrize(("model", "rows", "y", "new"), CASES)


@each_case
def test_we_read_back_the_same_predictions(model, rows, y, new, tmp_path):
    model = clone(model).fit(rows, y)
    dualgap.save(model, tmp_path / "model", format="libsvm")
    loaded = dualgap.load(tmp_path / "model", n_features=new.shape[1], first_index=1)
    assert_allclose(loaded.predict(new), model.predict(new), atol=1e-10)


@each_case
def test_libsvm_predicts_what_we_do(model, rows, y, new, tmp_path):
    libsvm = pytest.importorskip("libsvm.svmutil")
    model = clone(model).fit(rows, y)
    dualgap.save(model, tmp_path / "model", format="libsvm")
    theirs = libsvm.svm_load_model(str(tmp_path / "model"))
    serial = {0: 1} if model.kernel == "precomputed" else {}
    lines = [serial | dict(enumerate(row, 1)) for row in new.tolist()]
    assert_allclose(libsvm.svm_predict([], lines, theirs, "-q")[0], model.predict(new), atol=1e-10)
    if hasattr(model, "predict_proba"):
        classes = len(model.classes_)
        values = model.model_.values(new) * (-1 if classes == 2 else 1)
        ours = class_probabilities(values, model.probA_, model.probB_, classes)
        assert_allclose(libsvm.svm_predict([], lines, theirs, "-q -b 1")[2], ours, atol=1e-9)


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (SVC(), Y, "Set break_ties=False"),
        (SVC(), np.where(Y > 0, "yes", "no"), "whole numbers, and these include 'yes'"),
        (SVC(), (Y > 0) * 2**40, "32-bit"),
        (SVR(kernel="laplacian"), Y, "only kernels"),
        (LinearSVC(), Y, "ONNX"),
        (make_pipeline(StandardScaler(), SVR()), Y, "no place for a StandardScaler"),
    ],
)
def test_a_model_that_would_change_is_refused(model, y, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        dualgap.save(model.fit(X, y), tmp_path / "model", format="libsvm")
    assert not list(tmp_path.iterdir())
