"""Our ONNX graphs, run by onnxruntime."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse as sp
import skl2onnx
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import preprocessing as pre
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

import dualgap
from dualgap import SVC, SVR, LinearSVC, NystroemSVC, to_onnx
from dualgap.files.models.contents import ESTIMATORS

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.random((150, 4)), np.r_[RANDOM.random((400, 4)) * 1.2, np.zeros((1, 4))]
Y = (2.5 * (X[:, 0] + RANDOM.random(150))).astype(int)  # five classes that overlap
NAMES = np.array(["ash", "élm", "fir", "oak", "yew"])[Y]


def run(graph, inputs):
    onnx.checker.check_model(graph, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    return dict(
        zip((o.name for o in session.get_outputs()), session.run(None, inputs), strict=True)
    )


def assert_same(model, rows=NEW, **options):
    found = run(to_onnx(model, **options), {"X": rows})
    if "prediction" in found:
        assert_allclose(found["prediction"], model.predict(rows), atol=1e-9)
        return
    assert_array_equal(found["label"], model.predict(rows))
    assert_allclose(found["scores"], model.decision_function(rows), atol=1e-9)
    assert ("probabilities" in found) == hasattr(model, "predict_proba")
    if "probabilities" in found:
        assert_allclose(found["probabilities"], model.predict_proba(rows), atol=1e-9)


@pytest.mark.parametrize("y", [Y > 2, Y], ids=["two", "five"])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator(name, y):
    model = getattr(dualgap, name)()
    settings = {"probability": True, "nu": 0.2, "n_components": 20}
    model.set_params(**{key: settings[key] for key in settings.keys() & model.get_params()})
    assert_same(model.fit(X, y))


@pytest.mark.parametrize("kind", [SVC, NystroemSVC])
@pytest.mark.parametrize("kernel", ["linear", "poly", "sigmoid", "tanimoto", "laplacian", "chi2"])
def test_every_kernel_on_sparse_rows_with_text_labels(kind, kernel):
    rows = sp.csr_array(np.where(X > 0.2, X, 0))
    model = kind(kernel=kernel, gamma=0.5, coef0=-0.1)
    assert_same(model.set_params(**({} if kind is SVC else {"n_components": 9})).fit(rows, NAMES))


@pytest.mark.filterwarnings("ignore:.*constant")
def test_a_precomputed_kernel_and_a_model_without_support_vectors():
    assert_same(SVC(kernel="precomputed").fit(X @ X.T, Y), NEW @ X.T)
    assert_same(SVR(epsilon=100).fit(X, Y))


@pytest.mark.parametrize(
    "settings",
    [{}, {"break_ties": False}, {"class_weight": {0: 3}, "decision_function_shape": "ovo"}],
    ids=str,
)
def test_tied_votes_and_levelled_probabilities(settings):
    model = SVC(C=100, gamma=20, probability=True, **settings).fit(X, Y)
    other = clone(model).set_params(break_ties=not model.break_ties).fit(X, Y)
    assert (model.predict(NEW) != other.predict(NEW)).any()
    assert_same(model)


@pytest.mark.parametrize(
    "scaler",
    [
        pre.StandardScaler(),
        pre.StandardScaler(with_mean=False),
        pre.RobustScaler(),
        pre.MinMaxScaler((-1, 2), clip=True),
        pre.MaxAbsScaler(**dict.fromkeys(pre.MaxAbsScaler().get_params(), True)),  # also `clip`
        *map(pre.Normalizer, ["l1", "l2", "max"]),
    ],
    ids=str,
)
def test_every_scaler(scaler):
    assert_same(make_pipeline(scaler, "passthrough", SVC()).fit(X, Y))


def test_float32_rows_far_from_the_origin_and_a_search():
    search = dualgap.GridSearchCV(SVC(), {"gamma": [1, 5]}, cv=2).fit(X + 1e4, Y)
    assert_same(search, np.float32(NEW + 1e4), dtype=np.float32)


def test_a_compressed_model_of_float32_rows_keeps_its_vectors_in_float32():
    rows = np.float32(X)
    small = dualgap.compress(SVC(probability=True).fit(rows, Y), rows, 30)
    assert_same(small)
    stored = [array.dims for array in to_onnx(small).graph.initializer if array.data_type == 1]
    assert stored == [[4, 30]]


def test_refusals():
    with pytest.raises(ValueError, match="callable"):
        to_onnx(SVC(kernel=lambda A, B: A @ B.T).fit(X, Y))
    with pytest.raises(ValueError, match=r"no PCA.*register_onnx_converters"):
        to_onnx(make_pipeline(PCA(), SVC()).fit(X, Y))
    with pytest.raises(ValueError, match="holds 2 GB"):
        to_onnx(SVC(gamma=1).fit(sp.csr_array((X[:, 0], Y, np.arange(151)), (150, 2**23)), Y))


@pytest.mark.parametrize(
    "step",
    [SVC(probability=True), LinearSVC(probability=True), SVR(), dualgap.OneClassSVM()],
    ids=str,
)
def test_a_pipeline_that_skl2onnx_knows(step):
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": np.where(X[:, 2] > 0.5, "hi", "lo")})
    table = table.astype({"a": np.float32, "b": np.float32, "c": object})
    columns = make_column_transformer((pre.OneHotEncoder(), ["c"]), (PCA(), ["a", "b"]))
    pipeline = make_pipeline(columns, step).fit(table, NAMES if is_classifier(step) else Y)
    dualgap.register_onnx_converters()
    options = {id(step): {"zipmap": False}} if is_classifier(step) else None
    graph = skl2onnx.to_onnx(pipeline, table[:1], options=options)
    table = table.assign(a=np.float32(NEW[:150, 0]))  # training rows can lie on the boundary
    first, *rest = run(graph, {name: table[[name]].to_numpy() for name in table}).values()
    if is_classifier(step):
        assert_array_equal(first, pipeline.predict(table))
        assert_allclose(rest[0], pipeline.predict_proba(table), atol=1e-4)
    else:
        assert_allclose(first[:, 0], pipeline.predict(table), atol=1e-4)


def test_skl2onnx_maps_the_decision_values_of_two_classes():
    model, rows = SVC().fit(X, Y > 2), np.float32(NEW)
    dualgap.register_onnx_converters()
    labels, scores = run(skl2onnx.to_onnx(model, rows), {"X": rows}).values()
    assert_array_equal(labels, model.predict(rows))
    assert_allclose([row[1] for row in scores], model.decision_function(rows), atol=1e-6)
