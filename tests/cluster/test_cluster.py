import contextlib
import itertools
import os
import pickle
import warnings

import dask
import dask.array as da
import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
import scipy.sparse as sp
import sklearn
from distributed import Client, LocalCluster
from sklearn.base import clone
from sklearn.datasets import make_classification

from dualgap import GridSearchCV, HingeClassifier, LinearSVC, LinearSVR, NystroemSVC, NystroemSVR
from dualgap.cluster import shards
from dualgap.cluster.tasks import ClusterError
from dualgap.core.errors import InputError

X, Y = make_classification(1200, 6, n_informative=4, n_classes=3, random_state=0)
X, Y = X[Y.argsort()], np.sort(Y)  # so the first chunks have one class
WEIGHTS = np.r_[np.zeros(250), np.arange(950) % 3]
ROWS = da.from_array(X, chunks=((200, 0, 1, 799, 200, 0), (2, 4)))
LABELS = da.from_array(Y, chunks=((0, 500, 700),))


def assert_same_optimum(model, local):
    assert model.certificate_.status == "optimal"
    assert (model.certificate_.duals <= local.certificate_.primals * (1 + 1e-12)).all()
    np.testing.assert_allclose(model.certificate_.primals, local.certificate_.primals, model.tol)


@pytest.fixture
def on_round(monkeypatch):
    """Return a function that has `action(number, message, sums)` called after each round."""

    def install(action):
        reduce, numbers = shards.Shards.reduce, itertools.count()

        def watched(source, function, message):
            sums = reduce(source, function, message)
            action(next(numbers), message, sums)
            return sums

        monkeypatch.setattr(shards.Shards, "reduce", watched)

    return install


def killer(client, round_number):
    process = psutil.Process(min(client.run(os.getpid).values()))
    return lambda number, *_: process.kill() if number == round_number else None


@pytest.mark.parametrize(
    "model",
    [
        LinearSVC(class_weight="balanced"),
        HingeClassifier(0.01, class_weight={0: 3}),
        NystroemSVC(n_components=20, cache_size=0.05),
        NystroemSVR(n_components=20),
        LinearSVR(loss="squared_epsilon_insensitive"),
    ],
    ids=lambda model: type(model).__name__,
)
def test_uneven_empty_weightless_and_one_class_chunks(client, model):
    local = clone(model).fit(X, Y, WEIGHTS)
    assert_same_optimum(model.fit(ROWS, LABELS, WEIGHTS), local)
    np.testing.assert_allclose(model.predict(ROWS).compute(), model.predict(X))
    if isinstance(model, NystroemSVC | NystroemSVR):
        np.testing.assert_array_equal(model.components_, local.components_)
        assert model.gamma_ == pytest.approx(local.gamma_, rel=1e-12)


@pytest.mark.parametrize("model", [LinearSVC(), NystroemSVC(n_components=10)], ids=["L", "N"])
def test_probabilities_are_calibrated_on_the_workers(client, model):
    model = clone(model).set_params(probability=True, class_weight={0: 3})
    local = clone(model).fit(X, Y, WEIGHTS).predict_proba(X)
    assert abs(model.fit(ROWS, LABELS, WEIGHTS).predict_proba(X) - local).mean() < 0.01


def test_sparse_chunks_and_sums_added_on_the_workers(client, monkeypatch):
    monkeypatch.setattr(shards, "_FAN_IN", 2)
    threads = dict.fromkeys(client.nthreads(), 2)
    monkeypatch.setattr(client, "nthreads", lambda: threads)
    rows = da.from_array(X, chunks=(250, -1)).map_blocks(sp.csr_array)
    local = NystroemSVC(n_components=10).fit(X, Y == 1)
    assert_same_optimum(clone(local).fit(rows, Y == 1), local)


@pytest.mark.filterwarnings("ignore:Dask currently has limited support")
def test_a_data_frame_with_names_and_a_warm_start(client, on_round):
    frames = pytest.importorskip("dask.dataframe")
    table = pd.DataFrame(X, columns=list("abcdef")).assign(kind=np.array(list("xyz"))[Y])
    rows = frames.from_pandas(table, npartitions=3)
    features, rounds = rows.drop(columns="kind"), []
    local = LinearSVC(warm_start=True).fit(table.drop(columns="kind"), table.kind)
    on_round(lambda number, *_: rounds.append(number))
    model = pickle.loads(pickle.dumps(local)).fit(features, rows.kind)
    assert_same_optimum(model, local)
    assert len(rounds) < 15
    assert model.feature_names_in_.tolist() == list("abcdef")
    assert (model.predict(features).compute() == local.predict(table[list("abcdef")])).all()
    with pytest.raises(ValueError, match="same order"):
        model.predict(features[list("fedcba")])


@pytest.mark.parametrize("rows", [200, np.nan])
def test_rows_and_labels_from_one_random_source_stay_together(client, rows):
    def table():
        values = np.random.default_rng().normal(size=(200, 2))
        return np.c_[values, values[:, 0] > 0]

    whole = da.concatenate([da.from_delayed(dask.delayed(table)(), (rows, 3), float) for _ in "ab"])
    model = LinearSVC().fit(whole[:, :2], whole[:, 2])
    assert model.coef_[0, 0] > 2


def bytes_between_workers(client):
    logs = client.run(lambda dask_worker: [e["total"] for e in dask_worker.transfer_incoming_log])
    return sum(map(sum, logs.values()))


def test_rounds_are_few_and_small_and_the_rows_stay(client, on_round):
    sizes, largest, moved = [], [], []

    def record(number, *traffic):
        sizes.append(len(pickle.dumps(traffic)))
        if len(sizes) == 1:
            moved.append(bytes_between_workers(client))

    on_round(record)
    for count in (2000, 200_000):
        rows = da.random.default_rng(0).normal(size=(count, 10), chunks=(count // 4, -1))
        sizes.clear()
        LinearSVC().fit(rows, rows[:, 0] + da.sin(9 * rows[:, 1]) > 0)
        largest.append(max(sizes))
        assert len(sizes) < 40
        assert bytes_between_workers(client) == moved[-1]
    assert largest[1] < 1.01 * largest[0]  # for a hundred times the rows


def test_rows_that_one_worker_holds_are_shared_out(client):
    first = min(client.nthreads())
    chunks = client.scatter([X[k::4] for k in range(4)], workers=[first])
    source = shards.Shards.of(client, chunks, [300] * 4, 6, [len] * 4)
    assert client.gather(source.shards) == [[300, 300], [300, 300]]
    assert len(set(client.who_has(source.shards).values())) == 2


@pytest.mark.parametrize(
    ("rows", "labels", "weights", "message"),
    [
        (da.where(ROWS > 4, np.nan, ROWS), Y, None, "In one chunk .* NaN"),
        (ROWS, Y[1:], None, "1200 rows"),
        (ROWS, Y + 0.5, None, "continuous"),
        (ROWS, 0 * Y, None, "1 class"),
        (ROWS, None, None, "requires y"),
        (ROWS, Y, -WEIGHTS, "negative"),
        (ROWS, Y, 0, "Every sample_weight is zero"),
        (ROWS[:0], Y[:0], None, "no rows"),
        (ROWS.map_blocks(lambda x: sp.csr_array(x) if len(x) == 1 else x), Y, None, "alike"),
    ],
)
def test_bad_input(client, rows, labels, weights, message):
    with pytest.raises(InputError, match=message):
        LinearSVC().fit(rows, labels, weights)


def test_sgd_is_refused(client):
    with pytest.raises(InputError, match="solver='auto'"):
        HingeClassifier(solver="sgd").fit(ROWS, Y)


def test_a_worker_killed_during_a_fit(client, on_round):
    model = NystroemSVC(n_components=20)
    calm, before = clone(model).fit(ROWS, Y), set(client.nthreads())
    on_round(killer(client, 12))
    model.fit(ROWS, Y)
    assert set(client.nthreads()) != before
    np.testing.assert_allclose(model.decision_function(X), calm.decision_function(X), atol=1e-9)


def test_rows_that_died_with_their_worker(client, on_round):
    halves = [client.scatter(X[k::2], workers=[w]) for k, w in enumerate(client.nthreads())]
    rows = da.concatenate([da.from_delayed(half, (600, 6), float) for half in halves])
    model = LinearSVC()
    on_round(killer(client, 5))
    with pytest.raises(ClusterError, match="cannot compute again"):
        model.fit(rows, np.r_[Y[::2], Y[1::2]])
    assert not hasattr(model, "model_")


def test_rows_that_come_out_differently_the_second_time(client, on_round):
    on_round(killer(client, 5))
    with pytest.raises(InputError, match="came out differently"):
        LinearSVC().fit(ROWS.map_blocks(lambda x: x + np.random.default_rng().random()), Y)


@pytest.mark.filterwarnings("ignore:The best")
def test_a_search_outlives_a_worker_and_its_tasks_carry_no_rows(client, tmp_path):
    doomed = tmp_path / "doomed"

    def accuracy(model, rows, labels):
        with contextlib.suppress(FileNotFoundError):
            doomed.unlink()
            os._exit(1)
        return np.mean(model.predict(rows) == labels)

    grid = {"C": [0.1, 1, 10], "gamma": [0.01, 0.1, 1]}
    search = GridSearchCV(NystroemSVC(n_components=10), grid, scoring=accuracy, cv=3)
    local = clone(search).fit(X, Y).cv_results_["mean_test_score"]
    doomed.touch()
    small_tasks = dask.config.set(
        {"distributed.admin.large-graph-warning-threshold": X.nbytes // 4}
    )
    with small_tasks, joblib.parallel_config(backend="dask"), warnings.catch_warnings():
        warnings.filterwarnings("error", "Sending large graph")
        search.fit(X, Y)
    assert not doomed.exists()
    np.testing.assert_allclose(search.cv_results_["mean_test_score"], local)


def test_a_search_on_a_cluster_keeps_the_callers_configuration(client):
    def working_memory(*_):
        return sklearn.get_config()["working_memory"]

    search = GridSearchCV(NystroemSVC(n_components=10), {"C": [1]}, scoring=working_memory, cv=2)
    with sklearn.config_context(working_memory=77), joblib.parallel_config(backend="dask"):
        assert search.fit(X, Y).best_score_ == 77


@pytest.mark.filterwarnings("ignore:Port 8787")
def test_a_cluster_without_workers_is_no_hang():
    cluster = LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None)
    impatient = dask.config.set({"distributed.comm.timeouts.connect": "0.9s"})
    with impatient, cluster, Client(cluster), pytest.raises(ClusterError, match="no workers"):
        LinearSVC().fit(ROWS, Y)


@pytest.mark.filterwarnings("ignore:Port 8787")
def test_workers_that_are_threads_of_this_process():
    address = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    cluster = LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **address)
    model = NystroemSVC(n_components=10)
    with cluster, Client(cluster):
        assert_same_optimum(model.fit(ROWS, LABELS, WEIGHTS), clone(model).fit(X, Y, WEIGHTS))
        with pytest.raises(InputError, match="In one chunk"):
            model.fit(ROWS, Y, -WEIGHTS)
