"""A search that shares its work gives what scikit-learn's gives around the same estimator."""

import pickle
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from kernel_reference import blobs
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import loguniform
from sklearn import model_selection
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import GroupKFold, KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import dualgap
from dualgap import SVC, SVR, GridSearchCV, HingeClassifier, LinearSVC, NuSVC, NuSVR, OneClassSVM
from dualgap.search.plan import plan
from dualgap.search.searches import EdgeWarning

pytestmark = pytest.mark.filterwarnings("ignore::dualgap.search.searches.EdgeWarning")

TIGHT = {"tol": 1e-8}
X, Y = blobs(150, 3, features=50, class_sep=2.0)
WEIGHTS = np.random.default_rng(0).uniform(0.2, 3, len(Y))
KERNELS = {
    "C": [10, 0.1, 1],
    "kernel": ["rbf", "linear", "poly"],
    "degree": [1, 2],
    "gamma": ["scale", 0.01],
    "coef0": [0, 1],
}


def mean_score(estimator, X, y=None):
    return abs(estimator.decision_function(X)).mean()


def piped(step):
    return Pipeline([("scale", StandardScaler()), ("pca", PCA(5)), ("svm", step)])


CASES = {
    "kernels": (SVC(**TIGHT), KERNELS, {"return_train_score": True}, X, {}),
    "sparse": (
        SVC(**TIGHT),
        {"C": [1, 10]},
        {},
        sp.random_array((150, 2000), density=0.01, rng=0),
        {},
    ),
    "weights and several scorers": (
        SVC(class_weight="balanced", **TIGHT),
        {"C": [0.3, 3], "gamma": ["scale", "auto"]},
        {"scoring": ["accuracy", "f1_macro"], "refit": "f1_macro"},
        X,
        {"sample_weight": WEIGHTS},
    ),
    "pipeline and groups": (
        piped(SVC(**TIGHT)),
        {
            "pca__n_components": [2, 6],
            "scale": [StandardScaler(), "passthrough"],
            "svm__C": [0.1, 5],
        },
        {
            "cv": GroupKFold(3),
            "scoring": {"f1": make_scorer(f1_score, average="macro")},
            "refit": False,
        },
        X,
        {"groups": np.arange(150) % 7, "svm__sample_weight": WEIGHTS},
    ),
    "the last step varies": (
        piped(SVC()),
        [
            {"svm": [SVC(**TIGHT), LinearSVC(**TIGHT)], "svm__C": [0.1, 1]},
            {"svm": [NuSVC(**TIGHT)]},
        ],
        {},
        X,
        {},
    ),
    "frame and callable": (
        SVC(decision_function_shape="ovo", **TIGHT),
        {"C": [1, 3], "kernel": ["rbf", "laplacian"]},
        {"scoring": lambda model, X, y: {"size": mean_score(model, X)}, "refit": lambda table: 2},
        pd.DataFrame(X).add_prefix("x"),
        {},
    ),
    "precomputed": (SVC(kernel="precomputed", **TIGHT), {"C": [0.001, 1]}, {}, X @ X.T, {}),
    "precomputed by the grid": (SVC(**TIGHT), {"kernel": ["precomputed"]}, {}, X @ X.T, {}),
    "probabilities": (
        SVC(probability=True, random_state=np.random.RandomState(0), **TIGHT),
        {"C": [1]},
        {"scoring": "neg_log_loss"},
        X,
        {},
    ),
    "regression": (
        SVR(**TIGHT),
        {"C": [0.1, 1, 100], "epsilon": [0.1, 0.3]},
        {},
        X,
        {"sample_weight": WEIGHTS},
    ),
    "nu regression": (NuSVR(**TIGHT), {"C": [0.1, 1], "nu": [0.2, 0.5]}, {}, X, {}),
    "one class": (OneClassSVM(**TIGHT), {"nu": [0.1, 0.5]}, {"scoring": mean_score}, X, {}),
    "hinge": (HingeClassifier(**TIGHT), {"reg": [0.01, 1, 0.1]}, {}, X, {}),
    "sgd": (HingeClassifier(solver="sgd", random_state=0), {"reg": [1, 0.1]}, {}, X, {}),
    "not ours": (LogisticRegression(), {"C": [0.01, 0.1]}, {}, X, {}),
}


@pytest.mark.filterwarnings("ignore:(HingeClassifier|. of 2 candidates)")  # SGD stops short
@pytest.mark.parametrize("case", CASES)
def test_results_equal_scikit_learns(case):
    estimator, grid, options, rows, metadata = CASES[case]
    ours, theirs = (
        module.GridSearchCV(estimator, grid, **{"cv": 3, **options}).fit(rows, Y, **metadata)
        for module in (dualgap, model_selection)
    )
    assert ours.cv_results_.keys() - {"certificate_status"} == theirs.cv_results_.keys()
    for name, expected in theirs.cv_results_.items():
        if name.startswith("param"):
            assert list(map(str, ours.cv_results_[name])) == list(map(str, expected))
        elif "time" not in name:
            assert_allclose(ours.cv_results_[name], expected, atol=1e-5, err_msg=name)
    for name in ("best_index_", "best_params_", "n_splits_", "multimetric_"):
        assert getattr(ours, name, None) == getattr(theirs, name, None)
    if ours.refit:
        assert_array_equal(ours.predict(rows), theirs.predict(rows))


def test_a_large_search_equals_scikit_learns():
    rows, labels = blobs(4000, flip_y=0.1)
    arguments = SVC(tol=1e-5), {"C": [0.1, 1, 10]}
    cv = [(np.arange(3000), np.arange(3000, 4000))]
    ours, theirs = (
        module.GridSearchCV(*arguments, cv=cv, scoring=mean_score, refit=False).fit(rows, labels)
        for module in (dualgap, model_selection)
    )
    assert_allclose(*(s.cv_results_["mean_test_score"] for s in (ours, theirs)), atol=1e-4)


def test_a_randomized_search_equals_scikit_learns():
    arguments = SVC(**TIGHT), {"C": loguniform(0.01, 100), "kernel": ["rbf", "linear"]}
    ours, theirs = (
        module.RandomizedSearchCV(*arguments, n_iter=6, cv=3, random_state=0).fit(X, Y)
        for module in (dualgap, model_selection)
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert pickle.loads(pickle.dumps(ours)).score(X, Y) == theirs.score(X, Y)


@pytest.mark.parametrize("wrap", [lambda step: step, piped])
def test_held_out_rows_do_not_reach_a_folds_model(wrap):
    estimator = wrap(SVC(class_weight="balanced", decision_function_shape="ovo", **TIGHT))
    grid = {"svm__C" if isinstance(estimator, Pipeline) else "C": [0.1, 1, 10]}
    held_out = np.arange(len(Y)) < 50

    def on_fixed_rows(rows, labels):
        search = GridSearchCV(estimator, grid, cv=KFold(3), scoring=lambda m, *_: mean_score(m, X))
        return search.fit(rows, labels).cv_results_

    before = on_fixed_rows(X, Y)
    after = on_fixed_rows(np.where(held_out[:, None], 5 * X + 3, X), np.where(held_out, 0, Y))
    assert_allclose(after["split0_test_score"], before["split0_test_score"], atol=1e-6)
    assert not np.allclose(after["split1_test_score"], before["split1_test_score"], atol=1e-3)


def test_equivalent_candidates_and_earlier_steps_are_fitted_once():
    class Counted(StandardScaler):
        fits: ClassVar = []

        def fit(self, X, y=None):
            self.fits.append(len(X))
            return super().fit(X, y)

    (setting,) = plan(SVC(), list(model_selection.ParameterGrid(KERNELS)))
    distinct = sum(len(walk) for group in setting.groups.values() for walk in group.values())
    assert distinct == 3 * (2 + 1 + 2 + 4)  # rbf, linear, poly of degree 1, poly of degree 2
    grid = {f"svc__{name}": values for name, values in KERNELS.items()}
    GridSearchCV(make_pipeline(Counted(), SVC()), grid, cv=3).fit(X, Y)
    assert Counted.fits == [100, 100, 100, 150]


def test_failures_get_the_error_score_and_one_warning():
    search = GridSearchCV(NuSVC(), {"nu": [0.5, 2], "degree": [3, -1]}, cv=3, error_score=-1)
    with pytest.warns(FitFailedWarning, match="9 fits failed, of 12") as caught:
        table = search.fit(X, Y).cv_results_
    assert len(caught) == 1
    assert table["certificate_status"].tolist() == ["optimal", "failed", "failed", "failed"]
    assert table["mean_test_score"][1:].tolist() == [-1, -1, -1]
    with pytest.raises(ValueError, match="'nu' parameter"):
        search.set_params(error_score="raise").fit(X, Y)
    with pytest.raises(ValueError, match="All the 5 fits failed"):
        GridSearchCV(SVC(), {"C": [-1]}).fit(X, Y)
    with pytest.raises(ValueError, match="Invalid parameter 'D'"):
        GridSearchCV(SVC(), {"D": [1]}).fit(X, Y)
    with pytest.raises(ValueError, match="refit must be one of"):
        GridSearchCV(SVC(), {"C": [1]}, scoring=["accuracy"]).fit(X, Y)
    with pytest.warns(UserWarning, match="could not be scored"):
        GridSearchCV(SVC(), {"C": [1]}, scoring="roc_auc", refit=False).fit(X, Y)


def test_one_warning_covers_all_that_did_not_converge(capsys):
    search = GridSearchCV(SVC(), {"max_iter": [1, 2, -1]}, cv=3, verbose=1)
    with pytest.warns(ConvergenceWarning, match="2 of 3 candidates") as caught:
        search.fit(X, Y)
    assert len(caught) == 1
    assert search.cv_results_["certificate_status"].tolist() == ["max_iter", "max_iter", "optimal"]
    assert "9/9" in capsys.readouterr().err


def test_a_best_value_on_the_edge_is_pointed_out():
    with pytest.warns(EdgeWarning, match="C=1 is the highest"):
        assert GridSearchCV(SVC(), {"C": [0.01, 0.1, 1]}).fit(X, Y).edge_params_ == {"C": "highest"}
    assert GridSearchCV(SVC(), {"C": [1e3, 1e4, 1e5]}).fit(X, Y).edge_params_ == {}


@pytest.mark.parametrize(
    "step", [SVC(), SVC(kernel="linear"), NuSVC(), SVR(), HingeClassifier()], ids=str
)
def test_the_automatic_grid_does_well_at_any_scale(step):
    rows, labels = load_wine(return_X_y=True)
    rows, cv = StandardScaler().fit_transform(rows), KFold(3, shuffle=True, random_state=0)
    labels = 1000.0 * labels if isinstance(step, SVR) else labels
    assert GridSearchCV(step, "auto", cv=cv).fit(rows * 1e4, labels).best_score_ > 0.92
    assert (
        GridSearchCV(make_pipeline(PCA(), step), "auto", cv=cv).fit(rows, labels).best_score_ > 0.92
    )


def test_the_automatic_grid_needs_an_estimator_of_ours():
    with pytest.raises(ValueError, match="needs an estimator of dualgap"):
        GridSearchCV(LogisticRegression(), "auto").fit(X, Y)
