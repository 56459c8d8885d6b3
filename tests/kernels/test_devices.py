"""Fits and predictions on Array API devices, from which NumPy cannot read."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_reference import awkward_rows, true_matrix, true_violation
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import make_classification

import dualgap
from dualgap import SVC, SVR, LinearSVC, NuSVC, NystroemSVR, OneClassSVM
from dualgap.core.devices import DeviceRows, fetch
from dualgap.core.run import Run
from dualgap.kernels import expansion
from dualgap.kernels.backends import device, kernel_operator
from dualgap.kernels.functions import Kernel
from dualgap.kernels.request import Placement, Request

pytest.importorskip("numpy", "2.1")
xp = pytest.importorskip("array_api_strict")

OTHER, SINGLE = xp.Device("device1"), xp.Device("no_x64")
X, Y = make_classification(300, 6, n_informative=4, n_classes=3, random_state=0)
METHODS = "predict", "decision_function", "predict_proba", "predict_log_proba", "score_samples"


@pytest.fixture(autouse=True, scope="module")
def dispatch():
    """Dispatch, and send even these small requests to the device, in several tiles."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCIPY_ARRAY_API", "1")
        patch.setattr(device, "_OVERHEAD", 1.0)
        patch.setattr(device, "_FETCHING", 0.0)
        patch.setattr(device, "_TILE_BYTES", 2**17)
        with sklearn.config_context(array_api_dispatch=True):
            yield


@pytest.fixture
def products(monkeypatch):
    """The dtype of each matrix product that a device computes."""
    dtypes, array = [], type(xp.asarray(0))
    multiply = array.__matmul__
    monkeypatch.setattr(array, "__matmul__", lambda a, b: dtypes.append(a.dtype) or multiply(a, b))
    return dtypes


@pytest.fixture
def tf32(monkeypatch):
    """Have float32 products drop all but 11 bits of their factors."""
    array = type(xp.asarray(0))
    multiply = array.__matmul__

    def cut(a):
        if a.dtype != xp.float32:
            return a
        return xp.asarray((fetch(a).view(np.int32) & -(2**13)).view(np.float32), device=a.device)

    monkeypatch.setattr(array, "__matmul__", lambda a, b: multiply(cut(a), cut(b)))


def put(values, place=OTHER):
    return xp.asarray(values, device=place)


def operator_on(place, kernel, rows, dtype):
    rows = DeviceRows.of(put(rows, place))
    host = kernel_operator(kernel, rows.on_host(), Run())
    return device.on_device(host, rows.device, rows).prepared(np.dtype(dtype), Run())


@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="longdouble is float64 here")
@settings(max_examples=10)
@given(st.integers(0, 10**6))
@pytest.mark.parametrize(
    ("name", "dtype", "place"),
    [
        ("rbf", "f4", OTHER),
        ("rbf", "f4", SINGLE),
        *((name, "f8", OTHER) for name in ("rbf", "poly", "sigmoid", "tanimoto")),
    ],
)
def test_products_and_entries_are_within_their_bound(name, dtype, place, seed):
    random = np.random.default_rng(seed)
    rows = awkward_rows(random, 90).astype("f4" if place == SINGLE else "f8")
    kernel, everyone = Kernel(name, 10 ** random.uniform(-3, 1), 2, 1.0), np.arange(90)
    operator, truth = operator_on(place, kernel, rows, dtype), true_matrix(kernel, rows)
    weights = random.normal(size=90) * 10 ** random.uniform(-3, 5)
    request = Request(everyone, everyone, np.array([0, 20, 20, 90]), np.array([0, 50, 50, 90]))
    values, errors = operator.matvec(request, weights, Run())
    expected = np.r_[truth[:20, :50] @ weights[:50], truth[20:, 50:] @ weights[50:]]
    assert (abs(values - expected) <= errors).all()

    table = np.zeros((90, 90), dtype)
    operator.write(table, Placement(everyone[:30], everyone[30:], 0, 30, mirror=True), Run())
    truth[:30, :30] = truth[30:, 30:] = 0
    assert (abs(table - truth) <= np.outer(*[operator.error_scales] * 2)).all()


@pytest.mark.parametrize(
    "model",
    [
        SVC(probability=True, cache_size=0.3),
        SVC(kernel="poly", coef0=1),
        SVC(kernel="linear"),
        SVC(kernel="laplacian"),
        NuSVC(nu=0.3),
        SVR(),
        OneClassSVM(),
        LinearSVC(probability=True),
        NystroemSVR(n_components=20),
    ],
    ids=repr,
)
def test_results_are_the_hosts_and_come_back_on_the_device(model, products):
    model, weights = clone(model).set_params(tol=1e-7), 1.0 + np.arange(300) % 3
    local = clone(model).fit(X, Y, weights)
    model.fit(put(X), put(Y), put(weights))
    assert model.certificate_.status == "optimal"
    is_served = hasattr(model, "support_") and model.kernel in ("rbf", "poly")
    assert bool(products) == is_served
    for name in filter(lambda name: hasattr(model, name), METHODS):
        products.clear()
        result = getattr(model, name)(put(X + 0.1))
        assert (result.device, bool(products)) == (OTHER, is_served)
        assert_allclose(fetch(result), getattr(model, name)(X + 0.1), atol=1e-9)
        if "proba" not in name:  # its folds are solved loosely
            assert_allclose(fetch(result), getattr(local, name)(X + 0.1), atol=1e-3)
    if hasattr(model, "score"):
        assert model.score(put(X), put(Y)) == pytest.approx(local.score(X, Y), abs=1e-4)


@pytest.fixture
def large(monkeypatch):
    """Rows enough for a decomposition in float32."""
    monkeypatch.setattr(device, "_TILE_BYTES", 2**22)
    monkeypatch.setattr(expansion, "_BATCH_WORK", 1.0)
    rows, labels = make_classification(2700, 4, flip_y=0, random_state=0)
    return rows.astype(np.float32), labels


@pytest.mark.parametrize("place", [OTHER, SINGLE])
def test_a_large_fit_is_solved_in_float32_and_proved_in_float64(large, products, place):
    rows, labels = large
    model = SVC().fit(put(rows, place), labels)
    assert products.count(xp.float32) > 3
    assert (xp.float64 in products) == (place == OTHER)
    assert model.certificate_.status == "optimal"
    assert true_violation(model, rows, labels) <= model.tol
    products.clear()
    assert_array_equal(fetch(model.predict(put(rows, place))), model.predict(rows))
    assert products.count(xp.float32) > 1
    scores = model.decision_function(put(rows, place))
    assert scores.dtype == (xp.float64 if place == OTHER else xp.float32)
    assert_allclose(fetch(scores), svm.SVC().fit(rows, labels).decision_function(rows), atol=0.01)


@pytest.mark.parametrize("place", [OTHER, SINGLE])
def test_a_device_that_multiplies_in_tf32_is_not_trusted_with_float32(large, tf32, products, place):
    rows, labels = large
    model = SVC().fit(put(rows, place), labels)
    assert products.count(xp.float32) == 1  # the trial
    assert model.certificate_.status == "optimal"
    assert true_violation(model, rows, labels) <= model.tol


def test_rows_far_from_the_centre_are_predicted_as_on_the_host():
    rows = X + 1e7 * (np.arange(300) % 3)[:, None]
    model = SVC(gamma=0.2).fit(put(rows), Y)
    scores = fetch(model.decision_function(put(rows + 0.1)))
    assert_allclose(scores, model.decision_function(rows + 0.1), atol=1e-9)
    assert model.score(rows, Y) > 0.7


def test_a_model_belongs_to_no_device(tmp_path):
    names = np.array(["a", "b", "c"])[Y]
    model, counts = SVC().fit(put(X), names), np.rint(X).astype(np.int64)
    dualgap.save(model, tmp_path / "model")
    for twin in (dualgap.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(twin.predict(put(counts)), model.predict(counts))
    assert dualgap.certify(model, put(X), names).status == "optimal"
    sparse = SVC().fit(sp.csr_array(X), Y)
    assert_array_equal(fetch(sparse.predict(put(X))), sparse.predict(X))


@pytest.mark.filterwarnings("ignore:The best")
def test_a_search_takes_the_rows_to_the_host():
    search = dualgap.GridSearchCV(SVC(), {"C": [1, 10]})
    expected = clone(search).fit(X, Y).predict(X)
    assert_array_equal(fetch(search.fit(put(X), put(Y)).predict(put(X))), expected)
    assert_allclose(*(dualgap.cross_val_score(SVC(), *data) for data in ((put(X), put(Y)), (X, Y))))


def test_a_callable_kernel_gets_the_devices_arrays():
    model = SVC(kernel=lambda a, b: a @ b.T).fit(put(X), Y)
    assert_array_equal(fetch(model.predict(put(X))), SVC(kernel="linear").fit(X, Y).predict(X))


def test_bad_rows():
    model, holed = SVC().fit(put(X), Y), put(np.where(X > 3, np.nan, X))
    for call in (model.predict, lambda rows: SVC().fit(rows, Y)):
        with pytest.raises(ValueError, match="NaN"):
            call(holed)
        with pytest.raises(ValueError, match="2D array"):
            call(put(X[:, 0]))
    with pytest.raises(ValueError, match="5 features"):
        model.predict(put(X[:, :5]))
