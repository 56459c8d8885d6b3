"""Exact kernel models on a cluster."""

import itertools
import os

import dask.array as da
import numpy as np
import psutil
import pytest
import scipy.sparse as sp
from kernel_reference import awkward_rows, true_matrix, true_violation
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_classification

from dualgap import SVC, SVR, NuSVC, OneClassSVM
from dualgap.cluster import kernel as back_end
from dualgap.cluster.rows import RemoteRows
from dualgap.cluster.shards import Shards
from dualgap.cluster.tasks import ClusterError
from dualgap.core.blocks import StoredBlock
from dualgap.core.run import Run
from dualgap.kernels.functions import Kernel
from dualgap.kernels.request import Placement, Request

X, Y = make_classification(300, 6, n_informative=4, n_classes=3, random_state=0)
X, Y = X[Y.argsort()], np.sort(Y)  # so the first chunk has one class
WEIGHTS = np.r_[np.zeros(30), np.arange(270) % 3]
CHUNKS = (40, 0, 1, 199, 60), (2, 4)
MANY, LABELS = make_classification(4000, 10, flip_y=0, class_sep=2, random_state=0)
MANY_ROWS = da.from_array(MANY, chunks=(1000, -1))


def remote(client, rows):
    chunks = client.scatter([rows[:10], rows[10:70], rows[70:]], hash=False)
    builders = [lambda chunk: StoredBlock(chunk, None, None)] * 3
    return RemoteRows(Shards.of(client, chunks, [10, 60, 20], rows.shape[1], builders))


@pytest.fixture
def on_round(monkeypatch):
    """Return a function that has `action(number)` called after each round."""

    def install(action):
        compute, numbers = RemoteRows.map, itertools.count()

        def watched(*arguments):
            result = compute(*arguments)
            action(next(numbers))
            return result

        monkeypatch.setattr(RemoteRows, "map", watched)

    return install


@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="longdouble is float64 here")
@pytest.mark.parametrize(
    ("seed", "name", "dtype"),
    [(2, "rbf", "f4"), (3, "rbf", "f4"), (4, "rbf", "f8"), (5, "poly", "f8")],
)
def test_products_and_entries_are_within_their_bound(client, monkeypatch, seed, name, dtype):
    monkeypatch.setattr(back_end, "_COLUMNS", 40)
    monkeypatch.setattr(back_end, "_ENTRIES", 1200)
    random = np.random.default_rng(seed)
    rows, kernel = awkward_rows(random, 90), Kernel(name, 0.1, 2, 1.0)
    source = remote(client, sp.csr_array(rows) if seed % 2 else rows)
    operator = back_end.ClusterOperator(kernel, source).prepared(np.dtype(dtype), Run())
    order, weights = random.integers(90, size=90), random.normal(size=90)
    truth = true_matrix(kernel, rows)[order][:, order]
    request = Request(order, order, np.array([0, 20, 20, 90]), np.array([0, 50, 50, 90]))
    values, errors = operator.matvec(request, weights, Run())
    expected = np.r_[truth[:20, :50] @ weights[:50], truth[20:, 50:] @ weights[50:]]
    assert (abs(values - expected) <= errors).all()

    table = np.zeros((90, 90), dtype)
    operator.write(table, Placement(order[:60], order[60:], 0, 60, mirror=True), Run())
    truth[:60, :60] = truth[60:, 60:] = 0
    assert (abs(table - truth) <= np.outer(*[operator.error_scales[order]] * 2)).all()


@pytest.mark.parametrize(
    "model",
    [
        SVC(class_weight="balanced", probability=True),
        NuSVC(nu=0.2, kernel="laplacian"),
        SVR(kernel="linear"),
        OneClassSVM(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_uneven_empty_weightless_and_one_class_chunks(client, on_round, model):
    model, rounds = clone(model).set_params(tol=1e-6), []
    on_round(rounds.append)
    local = clone(model).fit(X, Y, WEIGHTS)
    model.fit(da.from_array(X, CHUNKS), da.from_array(Y, 77), WEIGHTS)
    assert 0 < len(rounds) < 10
    assert model.certificate_.status == "optimal"
    assert_allclose(model.certificate_.primals, local.certificate_.primals, 1e-5)
    assert_array_equal(model.support_vectors_, X[model.support_])
    name = "predict" if isinstance(model, SVR) else "decision_function"
    assert_allclose(getattr(model, name)(X), getattr(local, name)(X), atol=1e-3)


def test_hashed_features_that_the_sample_lacks(client, monkeypatch):
    monkeypatch.setattr(back_end, "_SAMPLE", 5)
    words = np.random.default_rng(0).integers(400, size=900) * 2**20
    rows = sp.csr_array((np.ones(900), (np.arange(900) // 3, words)), (300, 2**30))
    chunks = [rows[:100], rows[100:]]
    lazy = [
        da.from_delayed(c, chunk.shape, meta=rows[:0])
        for c, chunk in zip(client.scatter(chunks), chunks, strict=True)
    ]
    model, local = SVC(gamma=0.3).fit(da.concatenate(lazy), Y), SVC(gamma=0.3).fit(rows, Y)
    assert_allclose(model.certificate_.primals, local.certificate_.primals, 1e-3)


def test_a_precomputed_kernel_is_brought_to_the_client(client):
    model = SVC(kernel="precomputed").fit(da.from_array(X @ X.T, 100), da.from_array(Y))
    assert_array_equal(model.dual_coef_, SVC(kernel="precomputed").fit(X @ X.T, Y).dual_coef_)


def killer(client, round_number):
    process = psutil.Process(min(client.run(os.getpid).values()))
    return lambda number: process.kill() if number == round_number else None


def test_the_rows_stay_and_a_killed_worker_changes_nothing(client, on_round, monkeypatch):
    fetched, fetch = [], RemoteRows.__getitem__
    monkeypatch.setattr(RemoteRows, "__getitem__", lambda X, at: fetched.extend(at) or fetch(X, at))
    calm, before = SVC().fit(MANY_ROWS, LABELS), set(client.nthreads())
    assert true_violation(calm, MANY, LABELS) <= calm.tol
    assert len(fetched) == back_end._SAMPLE + len(calm.support_) < len(MANY) / 4
    on_round(killer(client, 4))
    model = SVC().fit(MANY_ROWS, LABELS)
    assert set(client.nthreads()) != before
    assert_array_equal(model.dual_coef_, calm.dual_coef_)


def test_rows_that_died_with_their_worker(client, on_round):
    halves = [client.scatter(MANY[k::2], workers=[w]) for k, w in enumerate(client.nthreads())]
    rows = da.concatenate([da.from_delayed(half, (2000, 10), float) for half in halves])
    on_round(killer(client, 2))
    with pytest.raises(ClusterError, match="cannot compute again"):
        SVC().fit(rows, np.r_[LABELS[::2], LABELS[1::2]])


def test_a_small_table_of_many_classes_takes_few_rounds(client, on_round):
    labels, rounds = np.arange(len(X)) % 12, []
    on_round(rounds.append)
    model = SVC().fit(da.from_array(X, chunks=100), labels)
    assert len(rounds) < 10
    assert_allclose(model.dual_coef_, SVC().fit(X, labels).dual_coef_, atol=1e-9)
