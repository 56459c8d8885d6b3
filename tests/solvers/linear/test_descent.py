"""Momentum, and the rows on which descent is tried."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from linear_reference import assert_brackets_optimum, blobs
from numpy.testing import assert_array_equal
from sklearn.base import clone

from dualgap import HingeClassifier, LinearSVC, LinearSVR
from dualgap.solvers.linear import automatic
from dualgap.solvers.linear.columns import take_columns
from dualgap.solvers.linear.descent import method
from dualgap.solvers.linear.descent.inner_loop import SweepStatus


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (LinearSVC(C=10), 2),
        (LinearSVC(C=10, loss="hinge"), 2),
        (LinearSVR(C=3, epsilon=0.1), 2),
        (LinearSVC(C=10, multi_class="crammer_singer"), 3),
        (HingeClassifier(1e-3), 3),
    ],
)
def test_momentum_saves_most_of_the_work_on_ill_conditioned_rows(model, classes, monkeypatch):
    rng, work = np.random.default_rng(0), []
    X = rng.normal(size=(90, 30)) * np.geomspace(0.1, 3, 30)
    y, weights = rng.integers(classes, size=90), rng.integers(1, 3, 90)

    def counting(task):
        descent = method.Descent(task)
        solution = descent.solve(1e12)
        work.append(descent.statuses[0].work)
        return solution

    monkeypatch.setattr(automatic, "_methods", lambda _: iter([counting]))
    model = clone(model).set_params(max_iter=-1).fit(X, y, weights)
    assert model.certificate_.status == "optimal"
    assert_brackets_optimum(model, X, y, weights)
    never = SweepStatus(age=-(10**9))
    monkeypatch.setattr(method, "SweepStatus", lambda *some: SweepStatus(*some) if some else never)
    clone(model).fit(X, y, weights)
    assert work[0] < work[1] / 2


def test_separable_rows_at_a_large_cost_need_no_other_method(methods_run):
    X, y, _ = blobs(0, rows=3000, features=400, classes=2)
    assert LinearSVC(C=1000).fit(X, y).certificate_.status == "optimal"
    assert methods_run == ["descent"]


@pytest.mark.parametrize("columns", [[0], [1, 4, 8], range(9)])
def test_columns_are_taken_as_scipy_takes_them(columns):
    X = sp.random_array((20, 9), density=0.4, format="csr", random_state=0)
    assert_array_equal(take_columns(X, np.array(columns)).toarray(), X.toarray()[:, columns])


def test_momentum_keeps_the_duals_feasible_after_a_sweep_is_cut_short(monkeypatch):
    def with_no_time_in_late_rounds(run, function, items):
        rounds.append(None)
        is_cut = len(rounds) > 1 and len(rounds) % 2
        return [function(item, replace(run, deadline=0) if is_cut else run) for item in items]

    def recording(rows, loss, penalty, state, status, goal):
        status = sweep_until(rows, loss, penalty, state, status, goal)
        alphas.append(state.duals[:, 0] * (1 - 2 * rows.y))
        return status

    rng, rounds, alphas, sweep_until = np.random.default_rng(0), [], [], method.sweep_until
    X, y = rng.normal(size=(90, 30)) * np.geomspace(0.1, 3, 30), rng.integers(2, size=90)
    monkeypatch.setattr(method, "map_in_shares", with_no_time_in_late_rounds)
    monkeypatch.setattr(method, "sweep_until", recording)
    monkeypatch.setattr(method, "_WORK_PER_CALL", 2000)
    monkeypatch.setattr(method, "_EVALUATION", 100)
    monkeypatch.setattr(automatic, "_methods", lambda _: iter([by_descent]))
    assert LinearSVC(C=10, loss="hinge", max_iter=-1).fit(X, y).n_iter_ > 4
    assert 0 <= np.min(alphas) < np.max(alphas) <= 10 * (1 + 1e-13)


def by_descent(task):
    return method.Descent(task).solve(1e12)
