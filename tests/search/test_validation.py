"""Cross-validation and permutation tests: what the drawn comparisons do not reach."""

import tracemalloc
from copy import deepcopy

import numpy as np
import pytest
from kernel_reference import blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.model_selection import KFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import dualgap
from dualgap import SVC, cross_val_predict, cross_val_score, cross_validate, permutation_test_score
from dualgap.engine import folds
from dualgap.engine.heads import standardised

X, Y = blobs(60)


@pytest.mark.parametrize("head", [None, StandardScaler(), MinMaxScaler()])
def test_a_held_out_row_does_not_reach_the_model_that_predicts_the_others(head):
    model = SVC(class_weight="balanced", tol=1e-9)
    model = model if head is None else make_pipeline(head, model)
    changed, labels = X.copy(), Y.copy()
    changed[0], labels[0] = 50 * X[0], 1 - Y[0]
    before, after = (
        cross_val_predict(model, *data, cv=KFold(30), method="decision_function")
        for data in ((X, Y), (changed, labels))
    )
    assert after[1] == pytest.approx(before[1], abs=1e-6)  # it is held out with row 0
    assert not np.allclose(after[2:], before[2:], atol=1e-3)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_standardising_is_scikit_learns(dtype):
    rows = np.column_stack([X, np.full(60, 1e6 / 3), np.arange(60) >= 40, 1e9 + X[:, 0]])
    rows, train = rows.astype(dtype), np.arange(40)
    expected = StandardScaler().fit(rows[train]).transform(rows)
    assert_allclose(standardised(rows, train), expected, rtol=1e-5, atol=1e-5)


def test_a_fold_without_a_class_gets_scikit_learns_column_for_it():
    rows, labels = blobs(60, 3)
    labels[0], model = 3, SVC(probability=True)
    with pytest.warns(RuntimeWarning, match="Number of classes"):
        found, expected = (
            module.cross_val_predict(model, rows, labels, cv=KFold(3), method="predict_proba")
            for module in (dualgap, model_selection)
        )
    assert_array_equal(found, expected)


def test_predictions_need_a_partition():
    for cv in (ShuffleSplit(3, random_state=0), [(np.arange(30), np.arange(30, 60))]):
        with pytest.raises(ValueError, match="only works for partitions"):
            cross_val_predict(SVC(), X, Y, cv=cv)


def test_a_failed_fit_gets_the_error_score():
    rows = X.copy()
    rows[0] = np.nan
    cv = [(np.arange(30), np.arange(30, 60)), (np.arange(30, 60), np.arange(1, 30))]
    with pytest.warns(FitFailedWarning, match="1 fits failed, of 2"):
        table = cross_validate(SVC(), rows, Y, cv=cv, error_score=-1, return_indices=True)
    assert table["test_score"].tolist() == [-1, SVC().fit(X[30:], Y[30:]).score(X[1:30], Y[1:30])]
    assert_array_equal(table["indices"]["test"][1], cv[1][1])
    with pytest.raises(ValueError, match="All the 5 fits failed"):
        cross_val_score(SVC(C=-1), X, Y)


def test_fits_that_did_not_converge_are_counted_in_one_warning(capsys):
    with pytest.warns(ConvergenceWarning, match=r"12 of 12 fits .*\(12 max_iter\)") as caught:
        permutation_test_score(SVC(max_iter=1), X, Y, cv=3, n_permutations=3, verbose=1)
    assert len(caught) == 1
    assert "12/12" in capsys.readouterr().err


@pytest.mark.parametrize("seed", [None, np.random.RandomState(0)])
def test_unseeded_splits_and_permutations_follow_scikit_learns_order_of_draws(seed):
    def test(module):
        np.random.seed(0)  # noqa: NPY002
        options = {
            "cv": KFold(2, shuffle=True),
            "n_permutations": 4,
            "random_state": deepcopy(seed),
        }
        return module.permutation_test_score(SVC(tol=1e-8), X, Y, **options)[1]

    assert_array_equal(test(dualgap), test(model_selection))


def test_memory_does_not_grow_with_the_permutations(monkeypatch):
    monkeypatch.setattr(folds, "_MOST_SPLITS", 16)
    rows, labels = blobs(300)

    def peak(permutations):
        tracemalloc.start()
        permutation_test_score(
            SVC(gamma=1), rows, labels, cv=KFold(2), n_permutations=permutations, n_jobs=1
        )
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(150) < 1.15 * peak(40)
