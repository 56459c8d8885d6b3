"""Whatever is drawn, sharing the work gives scikit-learn's answer around the same estimator."""

import warnings
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn import feature_selection, multiclass, multioutput
from sklearn import model_selection as theirs
from sklearn.base import BaseEstimator, TransformerMixin, is_classifier
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.kernel_approximation import RBFSampler
from sklearn.metrics import check_scoring, make_scorer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

import dualgap as ours

TOL = 1e-9
MODULES = theirs, feature_selection, multiclass, multioutput
THEIRS = SimpleNamespace(**{name: value for m in MODULES for name, value in vars(m).items()})


class CubeRoot(TransformerMixin, BaseEstimator):
    """It learns nothing, so scikit-learn takes it for unfitted."""

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return np.cbrt(X)


class Jitter(CubeRoot):
    """Like a target encoder, it gives other rows in `fit_transform` than in `transform`."""

    def fit_transform(self, X, y=None):
        return self.transform(X) + np.sin(np.arange(len(X)))[:, None] / 5


def mean_error(y, predicted):
    return np.mean(y != predicted) if y.dtype.kind != "f" else np.mean(abs(y - predicted))


def reads_the_model(model, X, y):
    final = model[-1] if isinstance(model, Pipeline) else model
    return {"score": model.score(X, y), "degree": getattr(final, "degree", 0)}


class Draw(NamedTuple):
    estimator: Any
    grid: dict
    X: Any
    y: Any
    cv: Any
    groups: Any
    params: dict
    scoring: Any


def draw(seed, kernels=("rbf", "rbf", "linear", "poly")):
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    rows, classes = int(rng.integers(24, 48)), pick(2, 2, 3, 5)
    labels = rng.permutation(rows) % classes
    labels[:3] = 0
    X = rng.normal(size=(rows, 4)) + rng.normal(size=(classes, 4))[labels]
    kernel = {"kernel": pick(*kernels), "gamma": pick("scale", 0.3)}
    weighting = {"class_weight": pick(None, None, "balanced")}
    final, grid = pick(
        (ours.SVC(**kernel, **weighting, break_ties=pick(True, False)), {"C": [3, 0.3]}),
        (ours.SVC(**kernel, probability=pick(True, False)), {"C": [1, 9], "degree": [1, 2]}),
        (ours.SVC(kernel="precomputed", **weighting), {"C": [0.5, 5]}),
        (ours.NuSVC(**kernel, nu=0.4), {"nu": [0.5, 2]}),
        (ours.SVR(**kernel), {"C": [0.1, 2], "epsilon": [0.05, 0.3]}),
        (ours.NuSVR(**kernel), {"C": [0.5, 2]}),
        (ours.LinearSVC(**weighting), {"C": [0.1, 1]}),
        (ours.LinearSVR(loss="squared_epsilon_insensitive"), {"C": [0.1, 1]}),
    )
    estimator, prefix = final.set_params(tol=TOL), ""
    if getattr(final, "kernel", "") == "precomputed":
        X = rbf_kernel(X)
    elif pick(True, False):
        transformers = StandardScaler(), MinMaxScaler(), PCA(3), SelectKBest(f_regression, k=3)
        others = CubeRoot(), Jitter(), FunctionTransformer(np.tanh), "passthrough"
        steps = [pick(*transformers, *others, RBFSampler(n_components=9, random_state=0))]
        steps += pick([], [StandardScaler()], [CubeRoot()])
        named = [(f"step{k}", step) for k, step in enumerate(steps)]
        estimator, prefix = Pipeline([*named, ("svm", final)]), "svm__"
        grid = {prefix + name: values for name, values in grid.items()}
        grid |= pick({}, {"step0": [steps[0], StandardScaler()]})
        X = pick(X, pd.DataFrame(X).add_prefix("x"))
    else:
        X = pick(X, X.tolist(), sp.csr_array(X), pd.DataFrame(X).add_prefix("x"))

    if is_classifier(final):
        uses_targets = "SelectKBest" in repr(estimator)
        y = pick(
            labels, 2 * labels - 1, labels if uses_targets else np.array(list("abcde"))[labels]
        )
        names = ["balanced_accuracy", "f1_macro", "roc_auc" if classes == 2 else "accuracy"]
        names += ["neg_log_loss"] * getattr(final, "probability", False)
    else:
        y, names = labels + rng.normal(size=rows) / 3, ["neg_mean_squared_error", "r2"]
    ready, own = check_scoring(final, names), make_scorer(mean_error, greater_is_better=False)
    scoring = pick(None, None, None, names[0], names[-1], names, ready, own, reads_the_model)
    shuffled = theirs.KFold(3, shuffle=True, random_state=seed)
    masks = [(np.arange(rows) % 3 != k, np.arange(rows) % 3 == k) for k in range(3)]
    cv, groups = pick((3, None), (shuffled, None), (masks, None), (theirs.GroupKFold(2), 5))
    groups = None if groups is None else np.arange(rows) % groups
    weights = rng.uniform(0.2, 3, rows) * (rng.random(rows) > 0.1)
    params = pick({}, {f"{prefix}sample_weight": weights})
    return Draw(estimator, grid, X, pick(y, pd.Series(y)), cv, groups, params, scoring)


def both(call):
    """Return what `call` makes of our module and of scikit-learn's, or None if both refuse."""
    answers = []
    for module in (ours, THEIRS):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                answers.append(call(module))
            except ValueError as error:
                answers.append(error)
    refusals = [isinstance(answer, ValueError) for answer in answers]
    assert refusals[0] == refusals[1], answers
    return None if refusals[0] else answers


def assert_same_scores(found, expected):
    for name in expected:
        if ("test_" in name or "train_" in name) and not name.startswith("rank"):
            assert_allclose(found[name], expected[name], atol=2e-4, err_msg=name)


@pytest.mark.parametrize("seed", range(30))
def test_a_search(seed):
    estimator, grid, X, y, cv, groups, params, scoring = draw(seed)
    options = {
        "scoring": scoring,
        "cv": cv,
        "refit": lambda _: 0,
        "return_train_score": seed % 3 == 0,
    }

    def search(module):
        return module.GridSearchCV(estimator, grid, **options).fit(X, y, groups=groups, **params)

    if answers := both(search):
        found, expected = answers
        assert found.cv_results_.keys() - expected.cv_results_.keys() == {"certificate_status"}
        assert_same_scores(found.cv_results_, expected.cv_results_)
        assert repr(found.scorer_) == repr(expected.scorer_)
        assert found.multimetric_ == expected.multimetric_


@pytest.mark.parametrize("seed", range(100, 125))
def test_cross_validate(seed):
    estimator, _, X, y, cv, groups, params, scoring = draw(seed)
    options = {"cv": cv, "groups": groups, "params": params, "scoring": scoring}
    options |= {"return_train_score": seed % 3 == 0, "return_estimator": seed % 5 == 0}
    if answers := both(lambda module: module.cross_validate(estimator, X, y, **options)):
        found, expected = answers
        assert list(found) == list(expected)
        assert_same_scores(found, expected)
        for model, twin in zip(*(each.get("estimator", ()) for each in answers), strict=True):
            assert repr(model) == repr(twin)
            assert model.n_features_in_ == twin.n_features_in_


@pytest.mark.parametrize("seed", range(200, 225))
def test_cross_val_predict_and_score(seed):
    estimator, _, X, y, cv, groups, params, scoring = draw(seed)
    cv = theirs.LeaveOneOut() if seed % 6 == 0 or isinstance(cv, list) else cv
    options = {"cv": cv, "groups": groups, "params": params}
    methods = [
        m for m in ("predict", "decision_function", "predict_proba") if hasattr(estimator, m)
    ]
    method = methods[seed % 7 % len(methods)]
    if answers := both(lambda m: m.cross_val_predict(estimator, X, y, method=method, **options)):
        found, expected = answers
        assert found.dtype == expected.dtype
        assert found.ravel().tolist() == pytest.approx(expected.ravel().tolist(), abs=2e-4)
    options |= {"cv": 3, "scoring": scoring}
    if answers := both(lambda module: module.cross_val_score(estimator, X, y, **options)):
        assert_allclose(*answers, atol=2e-4)


@pytest.mark.parametrize("seed", range(300, 320))
def test_a_permutation_test(seed):
    estimator, _, X, y, cv, groups, params, scoring = draw(seed, ["rbf"])  # others can tie at w = 0
    scoring = scoring if isinstance(scoring, str) else None
    options = {"cv": cv, "groups": groups, "params": params, "scoring": scoring}
    options |= {"n_permutations": 3, "random_state": seed}
    if answers := both(lambda module: module.permutation_test_score(estimator, X, y, **options)):
        for found, expected in zip(*answers, strict=True):
            assert_allclose(found, expected, atol=2e-4)


@pytest.mark.parametrize("seed", range(400, 415))
def test_a_model_per_class_or_target(seed):
    estimator, _, X, y, *_ = draw(seed)
    name, method = "OneVsRestClassifier", ("decision_function", "predict")[seed % 2]
    if not is_classifier(estimator):
        name, method, y = "MultiOutputRegressor", "predict", np.column_stack([y, np.sin(y)])
    elif seed % 3 == 0:
        y = np.column_stack([np.asarray(y) == label for label in np.unique(y)])
    if answers := both(lambda m: getattr(getattr(m, name)(estimator).fit(X, y), method)(X)):
        found, expected = answers
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        assert found.ravel().tolist() == pytest.approx(expected.ravel().tolist(), abs=2e-4)


@pytest.mark.parametrize("seed", range(500, 515))
def test_an_elimination(seed):
    estimator, _, X, y, cv, groups, params, scoring = draw(seed, ["linear"])
    options = {"step": 1 + seed % 2}
    final = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    vars(final).update(
        {k: v for k, v in {"kernel": "linear", "nu": 0.8}.items() if k in vars(final)}
    )
    if final is not estimator:  # a selector's head must keep the features apart
        estimator = Pipeline([("scaler", StandardScaler()), ("svm", final)])
        options["importance_getter"] = "named_steps.svm.coef_"
    if answers := both(lambda m: m.RFE(estimator, **options).fit(X, y, **params).ranking_):
        assert_allclose(*answers)
    options |= {"cv": cv, "scoring": scoring if isinstance(scoring, str) else None}
    options |= {"min_features_to_select": 2}  # with fewer, w is often 0 and the scores are ties
    if answers := both(
        lambda m: m.RFECV(estimator, **options).fit(X, y, groups=groups).cv_results_
    ):
        assert_same_scores(*answers)
