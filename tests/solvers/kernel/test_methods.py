"""Each method of the kernel solver, forced onto a problem small enough to run without the JIT."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest
import scipy.sparse as sp
from kernel_reference import blobs, worst_violation
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from dualgap import SVC, SVR, NuSVC, NuSVR, OneClassSVM, certify
from dualgap.estimators.kernel import base
from dualgap.kernels.cache import KernelCache
from dualgap.solvers.kernel import direct, solve
from dualgap.solvers.kernel.decomposition import Decomposition
from dualgap.solvers.kernel.plan import FLOAT32, FLOAT64, Method, Plan, Sizes, Stage, Storage
from dualgap.solvers.kernel.selection import Selection

MB = 2**20


class Forced(NamedTuple):
    evidence: tuple  # a function that runs only if the method does
    method: Method = Method.DIRECT
    storage: Storage = Storage.NONE
    dtype: np.dtype = FLOAT64
    block: int = 200
    storage_bytes: int = MB
    tabulates: bool = False

    def plan(self, qp, operator, memory, run):
        everyone = np.arange(qp.n_subproblems)
        batches = [everyone] if self.method is Method.DIRECT else list(everyone[:, None])
        dtype = self.dtype if operator.has_float32 else FLOAT64
        sizes = Sizes(self.block, first_chunk=20)
        stage = Stage(batches, self.method, self.storage, dtype, sizes, 2, MB, self.storage_bytes)
        return Plan([stage], self.tabulates)


METHODS = {
    "points": Forced((direct, "solve_blocks")),
    "float32": Forced((direct, "solve_blocks"), dtype=FLOAT32),
    "whole table": Forced((solve, "tabulate"), tabulates=True),
    "table of classes": Forced((solve, "tabulate_pairs"), storage=Storage.TABLE),
    "sweep": Forced((Decomposition, "sweep"), Method.SWEEP, dtype=FLOAT32),
    "cache": Forced((KernelCache, "block"), Method.GREEDY, Storage.CACHE),
    "cache that overflows": Forced(
        (KernelCache, "block"), Method.GREEDY, Storage.CACHE, block=24, storage_bytes=8 * 26**2
    ),
    "small blocks": Forced((Decomposition, "descend"), Method.SWEEP, block=24),
}
MODELS = [
    SVC(probability=True),
    SVC(C=300, gamma=0.05),
    SVC(kernel="poly", coef0=1),
    SVC(kernel="sigmoid", gamma=0.02),
    NuSVC(),
    SVR(),
    NuSVR(),
    OneClassSVM(),
]


@pytest.fixture
def force(monkeypatch):
    calls, wanted = Counter(), []

    def force(forced):
        monkeypatch.setattr(base, "make_plan", forced.plan)
        original = getattr(*forced.evidence)

        def counted(*arguments, **named):
            calls[forced.evidence] += 1
            return original(*arguments, **named)

        monkeypatch.setattr(*forced.evidence, counted)
        wanted.append(forced.evidence)

    yield force
    assert all(calls[evidence] for evidence in wanted), "the forced method did not run"


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("method", METHODS)
def test_every_method_meets_tol(method, model, force):
    X, y = blobs(60, classes=3, features=4)
    force(METHODS[method])
    model = clone(model).fit(X, y)
    assert model.certificate_.converged
    assert certify(model, X, y).converged
    if type(model) in (SVC, SVR):
        assert worst_violation(model, X, y) <= model.tol


def test_free_variables_that_outnumber_a_block_are_solved_by_neighbourhoods(force):
    X, y = blobs(150, features=4, flip_y=0.3)
    force(Forced((Selection, "neighbourhood"), Method.SWEEP, block=48))
    model = SVC(C=10, gamma=2).fit(X, y)
    assert np.count_nonzero(abs(model.dual_coef_) < model.C) > 2 * 48
    assert worst_violation(model, X, y) <= model.tol


@pytest.mark.parametrize("kernel", ["rbf", "tanimoto"])
@pytest.mark.parametrize("method", ["whole table", "cache"])
def test_sparse_rows_give_the_dense_model(method, kernel, force):
    X = sp.random_array((40, 2100), density=0.03, format="csr", random_state=0)
    y, model = np.arange(40) % 2, SVC(kernel=kernel, tol=1e-6)
    expected = values(clone(model).fit(X.toarray(), y), X)
    force(METHODS[method])
    assert_allclose(values(model.fit(X, y), X), expected, atol=1e-5)


def test_bands_of_classes_give_the_model_of_one_table(capsys):
    X, y = blobs(192, classes=12, features=300)
    whole, banded = (SVC(cache_size=size, tol=1e-9, verbose=2).fit(X, y) for size in (200, 0.2))
    plans = capsys.readouterr().err
    assert plans.count(Storage.TABLE.value) == 2
    assert plans.count("Batches: 1,") == 1
    assert_allclose(banded.dual_coef_, whole.dual_coef_, atol=1e-6)
    assert_allclose(certify(banded, X, y).duals, whole.certificate_.duals)


def disturb_two_coefficients(blocks):
    free = np.flatnonzero((blocks.low < blocks.beta) & (blocks.beta < blocks.high))[:2]
    blocks.beta[free] += [0.3, -0.3][: len(free)]


def break_the_sum(blocks):
    blocks.beta[blocks.beta.argmax()] *= 0.5


def leave_the_box(blocks):
    blocks.beta[:] *= 3


def undo_most_of_the_work(blocks):
    blocks.beta[:] *= 0.1


@pytest.mark.parametrize(
    "fault", [disturb_two_coefficients, break_the_sum, leave_the_box, undo_most_of_the_work]
)
@pytest.mark.parametrize("method", ["points", "float32", "sweep", "cache"])
def test_a_faulty_solver_earns_no_proof(method, fault, force, monkeypatch):
    X, y = blobs(60, features=4, flip_y=0.2)
    force(METHODS[method])
    sound = direct.solve_blocks

    def faulty(source, blocks, *others):
        done = sound(source, blocks, *others)
        fault(blocks)
        blocks.gradient[:] = 0  # which would say that all is well
        return done

    monkeypatch.setattr(direct, "solve_blocks", faulty)
    with pytest.warns(ConvergenceWarning):
        model = SVC(C=10, max_iter=300).fit(X, y)
    assert not model.certificate_.converged
    if fault is disturb_two_coefficients:
        assert_allclose(model.certificate_.kkt_violation, worst_violation(model, X, y), rtol=1e-4)
