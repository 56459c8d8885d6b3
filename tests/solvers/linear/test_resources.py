"""Threads and time limits."""

import threading
import time
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from linear_reference import assert_brackets_optimum, blobs
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from dualgap import HingeClassifier, LinearSVC
from dualgap.core.run import Run
from dualgap.solvers.linear import automatic, layout
from dualgap.solvers.linear.descent import method as descent
from dualgap.solvers.linear.time_sharing import map_in_shares


@pytest.mark.parametrize(
    ("model", "form", "first"),
    [
        (LinearSVC(C=0.01, loss="hinge"), np.asarray, "descent"),
        (LinearSVC(C=0.001), sp.csr_array, "descent"),
        (LinearSVC(C=100), np.asarray, "newton"),
        (HingeClassifier(1), np.asarray, "descent"),
    ],
)
def test_sixteen_threads_give_the_model_of_one(model, form, first, methods_run):
    X, y, _ = blobs(0, rows=10_000, features=120)
    alone, shared = (clone(model).set_params(n_jobs=n).fit(form(X), y) for n in (1, 16))
    assert methods_run[0] == first
    assert_array_equal(shared.coef_, alone.coef_)
    assert_array_equal(shared.certificate_.duals, alone.certificate_.duals)


def test_sixteen_jobs_solve_sixteen_classes_at_once(monkeypatch):
    def when_all_have_begun(task):
        everyone.wait()
        return solve(task)

    everyone, solve = threading.Barrier(16, timeout=30), automatic._solve_task
    monkeypatch.setattr(layout, "group_size", lambda *_: 1)
    monkeypatch.setattr(automatic, "_solve_task", when_all_have_begun)
    X, y, _ = blobs(0, rows=200, classes=16)
    assert LinearSVC(n_jobs=16).fit(X, y).certificate_.status == "optimal"


@pytest.mark.parametrize("model", [LinearSVC(C=0.1), HingeClassifier(0.1)])
def test_a_sweep_can_be_made_in_pieces(model, monkeypatch, methods_run):
    X, y, weights = blobs(0, rows=60)
    monkeypatch.setattr(descent, "_WORK_PER_CALL", 500)
    monkeypatch.setattr(automatic, "_methods", lambda task: iter([by_descent]))
    assert_brackets_optimum(model := clone(model).fit(X, y, weights), X, y, weights)
    assert model.certificate_.status == "optimal"
    assert methods_run == ["descent"]


def by_descent(task):
    return descent.Descent(task).solve(1e12)


def test_each_item_gets_its_share_of_the_time_that_is_left():
    now = time.perf_counter()
    run = Run(deadline=now + 12_000)
    shares = map_in_shares(run, lambda _, share: share.deadline - now, range(4))
    assert shares == pytest.approx([3000, 4000, 6000, 12_000], rel=0.05)


def test_classes_that_had_no_time_are_not_measured(monkeypatch):
    X, y, _ = blobs(0, classes=4)
    monkeypatch.setattr(layout, "group_size", lambda *_: 1)
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        model = LinearSVC(time_limit=1e-9).fit(X, y)
    assert np.isinf(model.certificate_.primals).tolist() == [False, True, True, True]
    assert model.certificate_.status == "time_limit"
    assert "before some classes were begun" in repr(model.certificate_)


def test_classes_that_outran_their_share_are_finished_with_the_time_left(monkeypatch):
    def starving_all_but_the_last(run, function, items):
        sizes.append(len(items))
        expired = replace(run, deadline=0)
        return [function(item, run if item is items[-1] else expired) for item in items]

    (X, y, weights), sizes = blobs(0), []
    monkeypatch.setattr(layout, "group_size", lambda *_: 1)
    monkeypatch.setattr(automatic, "map_in_shares", starving_all_but_the_last)
    model = LinearSVC(tol=1e-9, time_limit=1e6).fit(X, y, weights)
    assert sizes == [3, 2, 1]
    assert model.certificate_.status == "optimal"
    assert_brackets_optimum(model, X, y, weights)
