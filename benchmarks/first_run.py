"""Time small programs as new processes, imports included, beside the same with scikit-learn.

    python benchmarks/first_run.py

Every run has an empty compile cache. Install the package first: a source tree has no machine code,
so there this times the compiler.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial

from timing import best_time, report, summarise

START = """
from sklearn.datasets import load_digits
from {models} import SVC, SVR, LinearSVC
X, y = load_digits(return_X_y=True)
"""
PROGRAMS = {
    "SVC": "SVC().fit(X, y).predict(X)",
    "probabilities": "SVC(probability=True).fit(X, y).predict_proba(X)",
    "SVR": "SVR().fit(X, y).predict(X)",
    "LinearSVC": "LinearSVC().fit(X, y).predict(X)",
    "search": "from {searches} import GridSearchCV; GridSearchCV(SVC(), dict(C=[1, 10])).fit(X, y)",
}


def run(program):
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        subprocess.run([sys.executable, "-W", "ignore", "-c", program], env=environment, check=True)


def seconds(program, **modules):
    return min(best_time(partial(run, (START + program).format(**modules)), 0) for _ in range(3))


def compare(name):
    ours = seconds(PROGRAMS[name], models="dualgap", searches="dualgap")
    theirs = seconds(PROGRAMS[name], models="sklearn.svm", searches="sklearn.model_selection")
    return report(name, ours, {"sklearn": theirs})


if __name__ == "__main__":
    summarise([compare(name) for name in sys.argv[1:] or PROGRAMS])
