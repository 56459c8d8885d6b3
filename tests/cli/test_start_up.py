"""A command imports only what it needs."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

import dualgap


def imported(line):
    command = [sys.executable, "-X", "importtime", "-m", "dualgap", *line.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return set(done.stderr.split())


def test_help():
    modules = imported("--help")
    assert "typer" in modules
    assert not {"numpy", "sympy", "pyarrow", "rich"} & modules


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("svm-predict rows model out", "sklearn typer scipy.special"),
        ("predict model rows -o out", "clevercsv"),
    ],
)
def test_predicting_some_hundred_rows(run, line, unwanted):
    X = np.random.default_rng(0).normal(size=(900, 3))
    dump_svmlight_file(X, X[:, 0] * X[:, 1] > 0, "rows", zero_based=False)
    run("svm-train rows model")
    assert not {"numba", *unwanted.split()} & imported(line)
    with open("out") as stream:
        assert list(map(float, stream.readlines()[-900:])) == [*dualgap.load("model").predict(X)]
