"""A command imports only what it needs."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

import dualgap

SLOW_TO_IMPORT = "sklearn typer joblib pyarrow scipy.special scipy.linalg scipy.optimize"


def imported(line):
    return imported_by("-m", "dualgap", *line.split())


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", *arguments]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())


@pytest.fixture(scope="module")
def unavoidable():
    """An older SciPy imports its linear algebra along with its sparse matrices."""
    return imported_by("-c", "import scipy.sparse")


def test_help():
    modules = imported("--help")
    assert "typer" in modules
    assert not {"numpy", "sympy", "pyarrow", "rich"} & modules


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("svm-predict rows model out", SLOW_TO_IMPORT),
        ("predict model rows -o out", "clevercsv"),
    ],
)
def test_predicting_some_hundred_rows(run, unavoidable, line, unwanted):
    X = np.random.default_rng(0).normal(size=(900, 3))
    dump_svmlight_file(X, X[:, 0] * X[:, 1] > 0, "rows", zero_based=False)
    run("svm-train rows model")
    run(line)  # a checkout compiles here
    assert not {"numba", *unwanted.split()} & (imported(line) - unavoidable)
    with open("out") as stream:
        assert list(map(float, stream.readlines()[-900:])) == [*dualgap.load("model").predict(X)]


@pytest.mark.parametrize(
    "line", ["svm-train -b 1 rows", "svm-train -s 3 -t 0 -v 3 rows", "svm-scale rows"]
)
def test_training_on_some_hundred_rows(run, unavoidable, line):
    X = np.random.default_rng(0).normal(size=(300, 3))
    dump_svmlight_file(X, X[:, 0] * X[:, 1] > 0, "rows", zero_based=False)
    run(line)
    assert not {"numba", *SLOW_TO_IMPORT.split()} & (imported(line) - unavoidable)
