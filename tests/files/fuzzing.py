"""Damage done at random to each kind of file that we parse.

Each `attempt` damages a file, reads it, and uses what was read. Only `InputError` may come of it.
"""

import copy
import json
import re
import warnings
from pathlib import Path

import numpy as np
from files import zoo

import dualgap
from dualgap.core.errors import InputError
from dualgap.files.libsvm.data import read_batches
from dualgap.files.libsvm.model import read_model
from dualgap.files.libsvm.prediction import Predictor
from dualgap.files.libsvm.ranges import read_ranges
from dualgap.files.models import container

ROWS = "1 0:1 1:0.5 2:-1 3:0.25\n-1 0:2 1:1 2:0 3:2 7:1\n"
LIBSVM_MODELS = [
    "svm_type c_svc\nkernel_type polynomial\ndegree 2\ngamma 0.5\ncoef0 1\nnr_class 3\ntotal_sv 3\n"
    "rho 0.1 -0.2 0.3\nlabel 3 1 2\nprobA -1 -2 -3\nprobB 0.1 0.2 0\nnr_sv 1 1 1\nSV\n"
    "1 1 1:0.5 3:1\n-1 0.5 2:1\n-1 -0.5 1:-1 2:2\n",
    "svm_type nu_svc\nkernel_type precomputed\nnr_class 2\ntotal_sv 2\nrho 0.5\nlabel 1 -1\n"
    "nr_sv 1 1\nSV\n1 0:1\n-1 0:3\n",
    "svm_type nu_svr\nkernel_type linear\nnr_class 2\ntotal_sv 1\nrho 1\nprobA 2\nSV\n1 1:1\n",
    "svm_type one_class\nkernel_type rbf\ngamma 1\nnr_class 2\ntotal_sv 2\nrho 0.5\n"
    "prob_density_marks -5 -4 -3 -2 -1 1 2 3 4 5\nSV\n1 1:1\n0.5 2:1\n",
]
RANGES = ["x\n-1 1\n1 0 2\n3 -1 5\n", "y\n0 1\n-1 1\nx\n0 1\n2 -1 0.5\n7 0 1\n"]
WORDS = [
    *("", "\n", "0", "1", "2", "3", "-1", "0.5", "1e-320", "1e99", "1e999", "nan", ":", "1:1", "#"),
    *("2147483647", "2147483648", "9" * 30, "SV", "x", "y", "rbf", "c_svc", "probB", "é", "\0"),
]
VALUES = [None, True, 0, 1, -1, 2, 2**31, 10**400, 0.5, "", "rbf", "precomputed", "0", [], {}]


class Fuzzer:
    def __init__(self, folder, seed):
        self.path, self.rng = Path(folder) / "damaged", np.random.default_rng(seed)
        self.rows = next(read_batches("rows", ROWS.splitlines()))

    def attempt(self):
        """Return whether the damaged file was accepted."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a changed number may well overflow
            try:
                self.damage_and_use()
            except InputError:
                return False
        return True

    def pick(self, items):
        return items[self.rng.integers(len(items))]

    def damaged_bytes(self, content):
        at = self.rng.integers(len(content) + 1)
        return content[:at] + self.pick([b"", self.rng.bytes(1) + content[at + 1 :]])

    def write_damaged_text(self, texts):
        words = re.split(r"([ :\n])", self.pick(texts))
        for _ in range(self.rng.integers(1, 3)):
            at, width = self.rng.integers(len(words)), self.pick([1, 1, 1, 0, 4])
            words[at : at + width] = [self.pick(self.pick([WORDS, words]))]
        content = "".join(words).encode()
        self.path.write_bytes(self.damaged_bytes(content) if self.rng.random() < 0.2 else content)


class LibsvmModels(Fuzzer):
    def damage_and_use(self):
        self.write_damaged_text(LIBSVM_MODELS)
        model = read_model(self.path)
        predictor = Predictor(model, model.has_probabilities and not model.regresses)
        assert len(list(predictor.predict(self.rows)[1])) == 2
        estimator = dualgap.load(self.path)
        if estimator.n_features_in_ < 100:
            assert len(estimator.predict(np.ones((2, estimator.n_features_in_)))) == 2


class RangeFiles(Fuzzer):
    def damage_and_use(self):
        self.write_damaged_text(RANGES)
        ranges = read_ranges(self.path)
        assert np.isfinite(ranges.scale_labels(self.rows.numbers(0))).all()
        assert all(np.isfinite(block.data).all() for block in ranges.scale(self.rows.indexed))


class ModelFiles(Fuzzer):
    """Most damage is given a right checksum, so that it reaches the checks behind that."""

    def __init__(self, folder, seed, originals):
        super().__init__(folder, seed)
        self.originals = [(path, container.read(path)) for path in sorted(originals)]

    def damage_and_use(self):
        original, parts = self.pick(self.originals)
        tree, arrays = copy.deepcopy(parts)
        if (kind := self.rng.random()) < 0.1:
            self.path.write_bytes(self.damaged_bytes(original.read_bytes()))
        else:
            for _ in range(self.rng.integers(1, 3)):
                self.damage_tree(tree) if kind < 0.65 else self.damage_array(arrays)
            container.write(self.path, tree, arrays)
        model = dualgap.load(self.path)
        repr(getattr(model, "certificate_", None))
        try:
            results = zoo.outputs(original.stem, model)
        except ValueError as error:
            # A sound model may refuse these rows, or a scaler may make them infinite.
            if not re.search("features|fit with|NaN|infinity|Negative|negative", str(error)):
                raise
        else:
            assert all(len(result) == len(zoo.X) for result in results.values())

    def damage_tree(self, tree):
        places, pending = [], [tree]
        for node in pending:
            for key in node if isinstance(node, dict) else range(len(node)):
                places.append((node, key))
                pending += [node[key]] if isinstance(node[key], dict | list) else []
        if places:
            (node, key), (other, other_key) = self.pick(places), self.pick(places)
            if self.rng.random() < 0.2:
                del node[key]
            else:
                node[key] = json.loads(json.dumps(self.pick([*VALUES, *[other[other_key]] * 6])))

    def damage_array(self, arrays):
        key = self.pick(sorted(arrays))
        array = arrays[key]
        changed = array.copy()
        if array.size:
            changed.flat[self.rng.integers(array.size)] += array.dtype.type(self.pick([1, 99]))
        dtype = self.pick(["?", "i1", "u4", "i4", "i8", "f2", "f4", "f8"])
        choices = [
            changed,
            changed,
            changed * np.int8(-1),
            array * np.nan,
            array.astype(dtype),
            array.T,
        ]
        choices += [array[1:], array[..., :0], array[None], array[::-1], array.repeat(2, 0)]
        arrays[key] = np.array(self.pick([*choices, arrays[self.pick(sorted(arrays))]]), order="C")
