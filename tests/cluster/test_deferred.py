import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError

import dualgap

X, Y = load_iris(return_X_y=True)
ROWS = da.from_array(X, chunks=((70, 0, 1, 79), (3, 1)))
METHODS = "predict", "decision_function", "predict_proba", "predict_log_proba", "score_samples"
ESTIMATORS = [
    name for name in dualgap.__all__ if name.endswith(("SVC", "SVR", "SVM", "HingeClassifier"))
]


def refuse(*arguments, **options):
    raise AssertionError("something was computed")


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_prediction_is_lazy_and_right(name):
    model = getattr(dualgap, name)(**({"probability": True} if name == "SVC" else {}))
    model.fit(X, Y if name.endswith("SVR") else np.array(["a", "bb", "ccc"])[Y])
    for method in filter(None, (getattr(model, each, None) for each in METHODS)):
        with dask.config.set(scheduler=refuse):
            result, expected = method(ROWS), method(X)
        assert isinstance(result, da.Array)
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        assert result.compute().ravel().tolist() == pytest.approx(
            expected.ravel().tolist(), abs=1e-9
        )


def test_a_later_fit_leaves_a_pending_prediction_alone():
    model = dualgap.LinearSVC().fit(X, Y)
    pending, expected = model.predict(ROWS), model.predict(X)
    model.fit(X, 2 - Y)
    np.testing.assert_array_equal(pending.compute(), expected)
    np.testing.assert_array_equal(model.predict(ROWS).compute(), 2 - expected)


def test_rows_of_unknown_number():
    model = dualgap.LinearSVC().fit(X, Y)
    result = model.decision_function(ROWS[ROWS[:, 0] > 6]).compute()
    np.testing.assert_allclose(result, model.decision_function(X[X[:, 0] > 6]))


def test_mistakes_are_caught_before_anything_is_computed():
    with dask.config.set(scheduler=refuse):
        with pytest.raises(NotFittedError):
            dualgap.SVC().predict(ROWS)
        model = dualgap.SVC().fit(X, Y)
        with pytest.raises(ValueError, match="3 features"):
            model.predict(ROWS[:, :3])
        with pytest.raises(ValueError, match="two dimensions"):
            model.predict(ROWS[:, 0])


def test_without_a_cluster_a_fit_is_local():
    fits = [dualgap.LinearSVC().fit(rows, Y) for rows in (ROWS, X)]
    np.testing.assert_array_equal(fits[0].coef_, fits[1].coef_)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["LinearSVC", "LinearSVR", "NystroemSVR"])
def test_a_data_frame_is_scored_and_certified(name):
    table = pd.DataFrame(X, columns=list("abcd")).assign(y=Y, weight=1 + Y)
    frame = dd.from_pandas(table, npartitions=3).shuffle("a")
    here, there = ((each[list("abcd")], each["y"], each["weight"]) for each in (table, frame))
    model = getattr(dualgap, name)().fit(*here)
    assert model.score(*there) == pytest.approx(model.score(*here))
    assert dualgap.certify(model, *there).primal == pytest.approx(model.certificate_.primal)


def test_dask_is_not_imported_for_other_rows():
    script = """
import sys, dualgap
dualgap.NystroemSVC().fit([[0], [1]], [0, 1]).predict([[2]])
assert not {"dask", "distributed"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
