"""Time each command as a whole process, start-up included, beside what it replaces.

    python benchmarks/commands.py            # 100, 3,000 and 100,000 rows; under three minutes
    python benchmarks/commands.py 100 3000   # only these numbers of rows

The peers are LIBSVM's programs, where they are on the PATH, and scripts of pandas and scikit-learn
that do the same work. scikit-learn has no certificate, so `certify` stands beside a second fit.
"""

import contextlib
import shutil
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
import pandas as pd
from sklearn.datasets import dump_svmlight_file
from timing import best_time

READ = """
import pickle
import pandas as pd
X = pd.read_csv("rows.csv")
y = X.pop("y")
"""
TRAIN = """
from sklearn import compose, impute, model_selection, pipeline, preprocessing, svm
numbers = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
words = preprocessing.OneHotEncoder(handle_unknown="ignore"), ["site"]
model = pipeline.make_pipeline(compose.make_column_transformer(words, remainder=numbers), svm.SVC())
splits = 5 if len(y) <= 5000 else model_selection.ShuffleSplit(1, test_size=0.2, random_state=0)
print(model_selection.cross_val_score(model, X, y, cv=splits).mean())
pickle.dump(model.fit(X, y), open("pickled", "wb"))
"""
PREDICT = """
predicted = pd.Series(pickle.load(open("pickled", "rb")).predict(X), name="prediction")
predicted.to_csv("predicted.csv", index=False)
print((predicted == y).mean())
"""
REFIT = """
pickle.load(open("pickled", "rb")).fit(X, y)
"""
PEERS = {
    "svm-scale rows.txt": ["svm-scale", "rows.txt"],
    "svm-train rows.txt ours": ["svm-train", "rows.txt", "theirs"],
    "svm-predict rows.txt ours out": ["svm-predict", "rows.txt", "theirs", "out"],
    "train rows.csv -t y -o model": [sys.executable, "-c", READ + TRAIN],
    "predict model rows.csv -o out": [sys.executable, "-c", READ + PREDICT],
    "certify model rows.csv": [sys.executable, "-c", READ + REFIT],
}


def write_data(rows, features=10):
    """Write two clusters that overlap by 1%, as LIBSVM text and as a table with one category."""
    rng = np.random.default_rng(0)
    y = rng.permutation(rows) % 2
    X = (rng.normal(size=(rows, features)) + y[:, None] * 4.65 / np.sqrt(features)).round(4)
    dump_svmlight_file(X, y, "rows.txt", zero_based=False)
    table = pd.DataFrame(X).add_prefix("x").assign(site=rng.choice(["north", "south"], rows), y=y)
    table.to_csv("rows.csv", index=False)


def seconds(command):
    return best_time(partial(subprocess.run, command, check=True, capture_output=True))


def main():
    for rows in map(int, sys.argv[1:] or (100, 3000, 100_000)):
        write_data(rows)
        for line, peer in PEERS.items():
            command = [sys.executable, "-m", "dualgap", *line.split()]
            ours = min(seconds(command) for _ in range(2))  # the first run may compile
            theirs = seconds(peer) if shutil.which(peer[0]) else np.nan
            name = f"{rows:,} rows: {line.split()[0]}"
            print(f"{theirs / ours:7.3f}x {ours:7.3f} s {theirs:7.3f} s  {name}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main()
