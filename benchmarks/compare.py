"""Time dualgap's SVC beside scikit-learn's, and beside scikit-learn-intelex's if it is installed.

    python benchmarks/compare.py                          # generated data
    python benchmarks/compare.py data/ -C 10 --gamma 0.1  # each data set in a folder

A data set is a file in LIBSVM's text format, or an .npz file with the arrays X and y. Every model
is graded by `dualgap.certify`. The floor is the time of the inner products between all rows and all
support vectors alone.
"""

import argparse
import importlib
from pathlib import Path

import joblib
import numpy as np
from sklearn import datasets, preprocessing
from threadpoolctl import threadpool_limits
from timing import best_time

import dualgap


def generated():
    for rows, features, classes in ((20_000, 10, 2), (10_000, 100, 2), (10_000, 20, 10)):
        data = datasets.make_classification(
            rows, features, n_informative=8, n_classes=classes, random_state=0
        )
        yield f"{rows} x {features}, {classes} classes", *data


def stored(folder):
    for path in sorted(folder.iterdir()):
        if path.suffix == ".npz":
            with np.load(path) as arrays:
                yield path.name, arrays["X"].astype(float), arrays["y"]
        else:
            X, y = datasets.load_svmlight_file(path)
            yield path.name, X.toarray() if X.shape[1] < 2000 else X, y


def floor(rows, features, vectors):
    """The seconds for rows × vectors inner products, by float32 BLAS on tiles, on every core."""
    left, right = np.ones((2, 512, min(features, 4096)), np.float32)
    tile = np.empty((512, 512), np.float32)
    with threadpool_limits(1):
        seconds, _ = best_time(lambda: np.matmul(left, right.T, out=tile), 0.2)
    return seconds / (tile.size * left.shape[1]) * rows * vectors * features / joblib.cpu_count()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("-C", type=float, default=1.0)
    parser.add_argument("--gamma", type=float, help='the default is "scale"')
    parser.add_argument("--standardise", action="store_true")
    arguments = parser.parse_args()
    parameters = {"C": arguments.C, "gamma": arguments.gamma or "scale", "cache_size": 2000}
    modules = ["dualgap", "sklearn.svm"]
    if importlib.util.find_spec("sklearnex"):
        modules.append("sklearnex.svm")

    for name, X, y in stored(arguments.folder) if arguments.folder else generated():
        if arguments.standardise:
            X = preprocessing.scale(X)
        print(name)
        first = dualgap.SVC(**parameters).fit(X, y)
        first.predict(X)  # both compile, the first time
        print(f"  {'floor':14} fit {floor(*X.shape, len(first.support_)):8.3f} s")
        for module in modules:
            model = importlib.import_module(module).SVC(**parameters)
            fit, _ = best_time(lambda model=model, X=X, y=y: model.fit(X, y))
            predict, _ = best_time(lambda model=model, X=X: model.predict(X))
            violation = dualgap.certify(model, X, y).kkt_violation
            print(
                f"  {module:14} fit {fit:8.3f} s   predict {predict:8.3f} s   KKT {violation:.1e}"
            )


if __name__ == "__main__":
    main()
