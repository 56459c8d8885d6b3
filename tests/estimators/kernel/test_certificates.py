"""A status is earned: by a fit that stops early, by an altered model and on awkward data."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_reference import awkward_problem, blobs, classifier_measures, worst_violation
from numpy.testing import assert_allclose
from sklearn import svm
from sklearn.datasets import load_breast_cancer, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import euclidean_distances
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import dualgap
from dualgap import SVC, SVR, NuSVC, certify

NAMES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]


def test_the_certificate_keeps_each_pair_and_reports_the_worst():
    X, y = blobs(classes=4)
    model = SVC().fit(X, y)
    primals, duals, violations = np.transpose([*classifier_measures(model, X, y)])
    proof = model.certificate_
    assert_allclose([proof.primals, proof.duals], [primals, duals], rtol=1e-8)
    assert_allclose(proof.kkt_violation, violations.max(), atol=1e-12)
    assert_allclose(proof.relative_gap, (1 - duals / primals).max(), atol=1e-8)
    assert proof.statuses.tolist() == ["optimal"] * 6
    assert "optimal" in str(proof)
    assert "worst of 6 problems" in str(proof)


@pytest.mark.parametrize(
    "change",
    [
        lambda model: replace(model, intercept=model.intercept + 0.01),
        lambda model: replace(model, dual_coef=model.dual_coef * 0.9),
        lambda model: replace(model, dual_coef=model.dual_coef * 1.1),
        lambda model: replace(model, dual_coef=np.maximum(model.dual_coef, -0.9)),
    ],
    ids=["intercept", "shrunk", "outside the box", "unbalanced"],
)
def test_an_altered_model_is_rejected_and_its_bounds_still_hold(change):
    X, y = blobs()
    model = SVC(tol=1e-6).fit(X, y)
    optimum = model.certificate_.primal
    proof = certify(model.adopt(model_=change(model.model_)), X, y)
    assert proof.status == "unconverged"
    assert proof.dual <= optimum * (1 + 1e-6)
    assert proof.primal >= optimum * (1 - 1e-6)


@pytest.mark.parametrize("name", NAMES)
def test_certify_repeats_our_certificate_and_audits_scikit_learns(name):
    X, y = blobs(classes=3)
    weights = np.arange(len(y)) % 3
    ours = getattr(dualgap, name)(gamma=0.2).fit(X, y, weights)
    again = certify(ours, X, y, weights)
    assert again.status == "optimal"
    assert_allclose(
        [again.primals, again.duals], [ours.certificate_.primals, ours.certificate_.duals]
    )

    theirs = getattr(svm, name)(tol=1e-6).fit(X, y, weights).set_params(tol=1e-3)
    assert certify(theirs, X, y, weights).status == "optimal"
    with pytest.warns(ConvergenceWarning):
        theirs.set_params(max_iter=5).fit(X, y)
    assert certify(theirs, X, y).status == "unconverged"


@pytest.mark.parametrize("seed", range(8))
def test_certify_restores_a_tube_of_no_width(seed):
    X, y = blobs(200, features=30, seed=seed)
    model = dualgap.NuSVR(C=10).fit(X, y)
    assert abs(model.dual_coef_).sum() < 0.5 * (10 * 0.5 * 200)
    assert certify(model, X, y).status == "optimal"


def test_certify_finds_that_scikit_learn_misses_its_tol_at_large_c():
    X, y = make_moons(600, noise=0.35, random_state=0)
    assert certify(svm.SVC(C=2**15, gamma=0.5).fit(X, y), X, y).kkt_violation > 2e-3
    assert certify(SVC(C=2**15, gamma=0.5).fit(X, y), X, y).kkt_violation <= 1e-3


def test_certify_takes_pipelines_and_refuses_other_rows_and_models():
    X, y = blobs()
    for step in (svm.SVC(class_weight="balanced", tol=1e-4), dualgap.LinearSVC()):
        assert certify(make_pipeline(StandardScaler(), step).fit(X, y), X, y).status == "optimal"
    model = SVC().fit(X, y)
    with pytest.raises(ValueError, match="not the rows"):
        certify(model, X[::-1], y[::-1])
    with pytest.raises(ValueError, match="classes"):
        certify(model, X, y + 1)
    with pytest.raises(ValueError, match="support vector machine"):
        certify(DecisionTreeClassifier().fit(X, y), X, y)


@pytest.mark.parametrize("rows", [300, 5000])
@pytest.mark.parametrize("limit", [{"max_iter": 5}, {"time_limit": 1e-9}])
def test_a_limit_gives_its_status_a_warning_and_true_bounds(limit, rows):
    X, y = blobs(rows)
    (name,) = limit
    with pytest.warns(ConvergenceWarning, match=f"Raise {name}"):
        model = SVC(**limit).fit(X, y)
    assert (model.certificate_.status, model.fit_status_) == (name, 1)
    assert model.certificate_.dual < SVC().fit(X, y).certificate_.dual < model.certificate_.primal
    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize("rows", [10, 200, 3000])
def test_a_max_iter_that_suffices_for_scikit_learn_suffices(rows):
    X, y = blobs(rows)
    needed = svm.SVC(C=10).fit(X, y).n_iter_.max()
    assert SVC(C=10, max_iter=needed + 1).fit(X, y).certificate_.status == "optimal"


def test_a_hopeless_fit_stops_and_names_the_cause():
    X, y = blobs(80, flip_y=0.3)
    with pytest.warns(ConvergenceWarning, match=r"Feature 3 has .* variance.*standardise"):
        model = SVC(kernel="poly", gamma=1.0).fit(X * [1, 1, 1, 1e6, 1], y)
    assert model.certificate_.status == "stalled"


def test_a_nu_that_leaves_no_margin_is_never_called_optimal():
    with pytest.warns(ConvergenceWarning, match="raise nu"):
        NuSVC(kernel="linear", nu=0.1).fit(*blobs(flip_y=0.8))


def test_a_nu_that_leaves_no_margin_is_soon_given_up():
    with pytest.warns(ConvergenceWarning, match="raise nu"):
        model = NuSVC(nu=0.1).fit(*make_moons(3000, noise=0.3, random_state=0))
    assert model.n_iter_ < 100_000


def test_a_margin_far_thinner_than_tol_is_still_found():
    X, y = load_breast_cancer(return_X_y=True)
    model = NuSVC(nu=0.02).fit(X, y)
    assert model.certificate_.status == "optimal"
    assert model.score(X, y) >= 0.98


def test_the_printout_states_what_it_assumes():
    X, y = blobs()
    assert SVC(kernel="sigmoid").fit(X, y).certificate_.status == "stationary"
    assert "indefinite" in str(SVC(kernel="poly", coef0=-1).fit(X, y).certificate_)
    assert "assumes" in str(SVC(kernel="precomputed").fit(X @ X.T, y).certificate_)


@settings(max_examples=120)
@given(st.integers(0, 10**6), st.sampled_from([SVC, SVR]))
def test_awkward_problems_are_solved_or_say_that_they_are_not(seed, kind):
    X, y, parameters = awkward_problem(seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = kind(**parameters).fit(X, y)
    assert np.isfinite(getattr(model, "decision_function", model.predict)(X)).all()
    assert [each.category for each in caught] == [ConvergenceWarning] * model.fit_status_
    if model.certificate_.converged:
        assert worst_violation(model, X, y) <= 1.05e-3


def test_a_matrix_of_distances_is_found_not_to_be_a_kernel():
    X, y = blobs()
    proof = SVC(kernel="precomputed").fit(euclidean_distances(X), y).certificate_
    assert proof.status == "stationary"
    assert "not positive semidefinite" in str(proof)
