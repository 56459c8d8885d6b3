"""A search that shares its work gives what scikit-learn's gives around the same estimator."""

import pickle
import threading
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from kernel_reference import blobs
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import loguniform
from sklearn import model_selection
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer, pairwise_distances
from sklearn.model_selection import GroupKFold, KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler, scale

import dualgap
from dualgap import (
    SVC,
    SVR,
    GridSearchCV,
    HingeClassifier,
    LinearSVC,
    LinearSVR,
    NuSVC,
    NuSVR,
    OneClassSVM,
)
from dualgap.engine.job import Sample
from dualgap.engine.plan import plan
from dualgap.search.ranges import explore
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
        sp.random_array((150, 2000), density=0.01, random_state=0),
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

    candidates = list(model_selection.ParameterGrid(KERNELS))
    (setting,) = plan(SVC(), candidates, Sample(X, Y, {}), frozenset({"predict"}))
    distinct = sum(len(walk) for walks in setting.kernels for walk in walks)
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
    with pytest.raises(ValueError, match="refit must be set to a scorer key"):
        GridSearchCV(SVC(), {"C": [1]}, scoring=["accuracy"]).fit(X, Y)


@pytest.mark.filterwarnings("ignore:(One or more|Scoring failed)")
def test_a_search_with_no_finite_score_is_an_error():
    with pytest.raises(ValueError, match="No candidate has a finite score"):
        GridSearchCV(LogisticRegression(), {"C": [1]}, scoring="roc_auc").fit(X, Y)
    with (
        pytest.warns(UserWarning, match="not be scored"),
        pytest.raises(ValueError, match="finite"),
    ):
        GridSearchCV(SVC(), {"C": [1]}, scoring="roc_auc").fit(X, Y)


@pytest.mark.filterwarnings("ignore:One or more")
def test_rows_that_the_head_refuses_fail_only_their_split():
    codes = np.where(np.arange(150) == 0, 9, Y)[:, None]  # the first fold never saw a 9
    arguments = make_pipeline(OneHotEncoder(), SVC()), {"svc__C": [1]}
    with pytest.warns(UserWarning, match="1 fits could not be scored, of 5"):
        table = GridSearchCV(*arguments, error_score=-1).fit(codes, Y).cv_results_
    assert [table[f"split{k}_test_score"][0] for k in range(3)] == [-1, 1, 1]


@pytest.mark.parametrize("form", ["precomputed", "callable"])
def test_a_cell_on_an_indefinite_kernel_does_not_depend_on_the_others(form):
    def kernel(first, second):
        return np.exp(-(pairwise_distances(first, second, metric="chebyshev") ** 2))

    rows, labels = blobs(200, flip_y=0.2, features=4)
    model, rows = (
        (SVC(kernel=kernel), rows) if form == "callable" else (SVC(kernel=form), kernel(rows, rows))
    )
    ours, theirs = (
        module.GridSearchCV(model, {"C": [0.1, 1, 10, 100]}, scoring="roc_auc", cv=3).fit(
            rows, labels
        )
        for module in (dualgap, model_selection)
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


def test_a_users_code_runs_on_the_calling_thread_so_a_seed_repeats_it():
    threads = set()

    def noisy(rows):
        threads.add(threading.get_ident())
        return rows + np.random.normal(size=rows.shape)  # noqa: NPY002

    def scores(scoring):
        np.random.seed(0)  # noqa: NPY002
        pipeline = make_pipeline(FunctionTransformer(noisy), SVC())
        search = GridSearchCV(pipeline, {"svc__gamma": [0.01, 0.02]}, scoring=scoring, n_jobs=4)
        return search.fit(X, Y).cv_results_["mean_test_score"].tolist()

    assert scores("f1_macro") == scores("f1_macro")
    assert scores(mean_score) == scores(mean_score)
    assert threads == {threading.get_ident()}


def test_a_random_search_that_shares_nothing_draws_scikit_learns_candidates():
    arguments = LogisticRegression(), {"C": loguniform(0.01, 1)}
    ours, theirs = (
        module.RandomizedSearchCV(*arguments, n_iter=2, cv=2, random_state=np.random.RandomState(0))
        for module in (dualgap, model_selection)
    )
    assert ours.fit(X, Y).cv_results_["params"] == theirs.fit(X, Y).cv_results_["params"]


@pytest.mark.skipif(not hasattr(GridSearchCV, "set_callbacks"), reason="new in scikit-learn 1.9")
@pytest.mark.parametrize("grid", [{"C": [1, 2]}, "auto"])
def test_callbacks_see_every_fit(grid):
    class Recorder:
        tasks: ClassVar = []

        def setup(self, estimator, context): ...
        def teardown(self, estimator, context): ...
        def on_fit_task_begin(self, estimator, context): ...
        def on_fit_task_end(self, estimator, context):
            self.tasks.append(context.task_name)

    search = GridSearchCV(SVC(), grid, cv=2).set_callbacks(Recorder()).fit(X, Y)
    assert Recorder.tasks.count("candidate-split-evaluation") == 2 * len(
        search.cv_results_["params"]
    )


def test_a_dask_frame_is_searched_like_its_pandas_twin():
    dd = pytest.importorskip("dask.dataframe")
    frame = pd.DataFrame(X).add_prefix("x").assign(y=Y)
    found, expected = (
        GridSearchCV(LinearSVC(), {"C": [0.01, 1]}, cv=3).fit(each.drop(columns="y"), each["y"])
        for each in (dd.from_pandas(frame, 3), frame)
    )
    assert found.best_score_ == expected.best_score_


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


def test_the_automatic_grid_reaches_through_wrappers():
    class OtherPipeline(Pipeline): ...

    rows, labels = load_wine(return_X_y=True)
    cv = KFold(2, shuffle=True, random_state=0)
    pipeline = OtherPipeline([("scale", StandardScaler()), ("svm", SVC())])
    assert GridSearchCV(pipeline, "auto", cv=cv).fit(rows, labels).best_score_ > 0.95
    wrapper = TransformedTargetRegressor(LinearSVR(), transformer=StandardScaler())
    search = GridSearchCV(wrapper, "auto", cv=cv).fit(scale(rows), 1e6 * labels)
    assert search.best_score_ > 0.8
    assert search.best_params_["regressor__C"] < 1e3  # it suits the targets after their scaling


@pytest.mark.parametrize(("peak", "highest"), [(1, 16), (64, 256)])
def test_the_automatic_grid_climbs_only_while_the_scores_rise(peak, highest):
    tried = []

    def evaluate(candidates):
        tried.extend(each["C"] for each in candidates)
        return np.minimum(tried, peak)

    explore({"C": (4.0 ** np.arange(-2, 6)).tolist()}, evaluate)
    assert max(tried) == highest
