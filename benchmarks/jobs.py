"""Time whole jobs, each written once and run with dualgap's names and with the peers'.

    python benchmarks/jobs.py                       # all of them; a few minutes
    python benchmarks/jobs.py search elimination    # only these

Everyone has `n_jobs=-1`. Each job returns a score, so that the answers can be compared.
"""

import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
from data import clusters, mixture, words
from sklearn import datasets, feature_selection, model_selection, multiclass, multioutput, svm
from sklearn.preprocessing import scale
from timing import peers, report, summarise, warm_time

import dualgap


def scikit_learn(models=svm):
    """Return scikit-learn's names in one namespace, as dualgap has them, with a peer's `models`."""
    modules = feature_selection, model_selection, multiclass, multioutput, svm, models
    return SimpleNamespace(**{name: v for module in modules for name, v in vars(module).items()})


def leave_one_out(library):
    X, y = datasets.load_breast_cancer(return_X_y=True)
    folds = model_selection.LeaveOneOut()
    return library.cross_val_score(library.SVC(), scale(X), y, cv=folds, n_jobs=-1).mean()


def permutations(library):
    X, y = clusters(100, 2000, spread=0.5)
    model = library.SVC(kernel="linear")
    return library.permutation_test_score(model, X, y, n_permutations=200, n_jobs=-1)[0]


def elimination(library):
    X, y = clusters(100, 1000, spread=0.5)
    selector = library.RFECV(library.SVC(kernel="linear"), step=5, n_jobs=-1).fit(X, y)
    return selector.cv_results_["mean_test_score"].max()


def many_labels(library):
    X, topic = words(2000, 20_000, 20)
    labels = np.eye(20, dtype=int)[topic] | np.eye(20, dtype=int)[topic // 2]
    model = library.OneVsRestClassifier(library.SVC(C=10), n_jobs=-1).fit(X, labels)
    return (model.predict(X[:200]) == labels[:200]).mean()


def search(library):
    grid = {"C": np.logspace(-1, 2, 4), "gamma": np.logspace(-2, 0, 5)}
    return library.GridSearchCV(library.SVC(), grid, n_jobs=-1).fit(*mixture(3000, 20)).best_score_


JOBS = {
    job.__name__: job for job in (leave_one_out, permutations, elimination, many_labels, search)
}


def measure(job, library):
    scores = []
    return warm_time(lambda: scores.append(job(library))), scores[-1]


def compare(name):
    run = partial(measure, JOBS[name])
    ours, score = run(dualgap)
    results = {peer: run(scikit_learn(models)) for peer, models in peers().items()}
    title = f"{name}: score {score:.4f}, scikit-learn's {results['sklearn'][1]:.4f}"
    return report(title, ours, {peer: seconds for peer, (seconds, _) in results.items()})


if __name__ == "__main__":
    summarise([compare(name) for name in sys.argv[1:] or JOBS])
