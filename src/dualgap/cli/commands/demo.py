"""`dualgap demo`: the whole job on two data sets that come with scikit-learn."""

import time
import warnings
from typing import Any

from dualgap.cli.terminal import progress

GRID = {
    "C": [1, 6],
    "kernel": ["rbf", "linear", "poly"],
    "degree": [1, 3, 5, 7, 9],
    "gamma": ["scale", "auto"],
    "coef0": [-10, -5, 0, 5],
}
FOLDS = 3


def demo() -> None:
    """Tune, fit and certify an SVM, timed beside scikit-learn."""
    from sklearn import datasets

    with progress("Warming up"):
        for load in (datasets.load_iris, datasets.load_digits):
            _warm_up(*load(return_X_y=True))
    _show("iris", *datasets.load_iris(return_X_y=True))
    _show("digits", *datasets.load_digits(return_X_y=True))
    print("\nNext, try it on a table of your own: dualgap train FILE --target COLUMN -o MODEL")


def _show(name: str, X: Any, y: Any) -> None:
    from sklearn import model_selection, svm

    import dualgap
    from dualgap.cli.layout import grid
    from dualgap.estimators.kernel.choice import USED_PARAMETERS

    X, X_test, y, y_test = model_selection.train_test_split(X, y, stratify=y, random_state=42)
    count = len(model_selection.ParameterGrid(GRID))
    print(f"\n{name}: {len(y):,} training rows, {len(y_test):,} test rows, {X.shape[1]} features")
    print(f"Searching {count} candidates with {FOLDS}-fold cross-validation, then refitting.\n")
    searches = {
        "dualgap": dualgap.GridSearchCV(dualgap.SVC(), GRID, cv=FOLDS),
        "scikit-learn": model_selection.GridSearchCV(svm.SVC(), GRID, cv=FOLDS, n_jobs=-1),
    }
    rows, seconds = [["", "search", "one fit", "validation", "test accuracy"]], []
    for library, search in searches.items():
        with progress(f"Searching with {library}"):
            seconds.append(_seconds(search, X, y))
        best = type(search.estimator)(**searches["dualgap"].best_params_)
        fit = min(_seconds(best, X, y) for _ in range(3))
        scores = f"{search.best_score_:.2%}", f"{search.score(X_test, y_test):.2%}"
        rows.append([library, f"{seconds[-1]:.2f} s", f"{1e3 * fit:.1f} ms", *scores])
    ours = searches["dualgap"]
    used = "kernel", "C", *USED_PARAMETERS.get(ours.best_params_["kernel"], ())
    best = ", ".join(f"{key}={ours.best_params_[key]}" for key in used)
    print(grid(rows))
    print(f"\nscikit-learn's search took {seconds[1] / seconds[0]:.1f} times as long. Best: {best}")
    print(ours.best_estimator_.certificate_)


def _warm_up(X: Any, y: Any) -> None:
    """Run both libraries once, so that neither is timed while it loads code or starts workers."""
    from sklearn import model_selection, svm

    import dualgap

    kernels = {"kernel": GRID["kernel"], "C": GRID["C"]}
    _seconds(dualgap.GridSearchCV(dualgap.SVC(), kernels, cv=FOLDS), X, y)
    _seconds(model_selection.GridSearchCV(svm.SVC(), kernels, cv=FOLDS, n_jobs=-1), X, y)


def _seconds(estimator: Any, X: Any, y: Any) -> float:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the grid has poor candidates on purpose
        start = time.perf_counter()
        estimator.fit(X, y)
        return time.perf_counter() - start
