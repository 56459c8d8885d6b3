"""Training with LIBSVM's flags, defaults and order of labels, as `svm-train` does.

It calls the solver and not the estimators: importing scikit-learn takes longer than a small job.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Indices, Rows
from dualgap.core.data import Data
from dualgap.core.errors import InputError, warn
from dualgap.core.run import start_run
from dualgap.files.libsvm import probability
from dualgap.files.libsvm.data import MAX_INDEX
from dualgap.files.libsvm.model import ESTIMATORS, KERNEL_FIELDS, LibsvmModel
from dualgap.files.libsvm.prediction import kernel_values
from dualgap.kernels.functions import Kernel
from dualgap.problems.kernel.builders import Objective, build_qp
from dualgap.problems.kernel.qp import Formulation
from dualgap.solvers.kernel.solve import Settings
from dualgap.solvers.kernel.training import Trained, train, training_operator
from dualgap.tables.folds import FOLDS, folds
from dualgap.tables.indexed import Indexed
from dualgap.tables.table import MAX_CLASSES, Table

_DEFAULTS = {
    "s": 0,
    "t": 2,
    "d": 3,
    "g": 0,
    "r": 0,
    "c": 1,
    "n": 0.5,
    "p": 0.1,
    "m": 100,
    "e": 1e-3,
}
_ONE_THREAD = 1e8  # rows × stored values: a job that ends before joblib has counted the cores


class Job:
    """The `rows` of a training file, and the `flags` by their letters."""

    def __init__(self, rows: Table, flags: Mapping[str, Any]) -> None:
        self.rows, self.y, self.flags = rows, rows.numbers(0), {**_DEFAULTS, **flags}
        self.svm_type = [*ESTIMATORS][int(self.flags["s"])]
        self.kernel_type = [*KERNEL_FIELDS][int(self.flags["t"])]
        self.classifies, self.regresses = "svc" in self.svm_type, "svr" in self.svm_type
        self.gamma = self.flags["g"] or 1 / max(rows.indexed.indices.max(initial=0), 1)
        self.X = self._kernel_matrix() if self.kernel_type == "precomputed" else self._features()
        self.labels = self._labels() if self.classifies else np.empty(0)
        for label in self.flags.get("w", {}).keys() - set(self.labels):
            warn(f"-w{label:g} is unused: there is no such class.")

    def train(self) -> tuple[LibsvmModel, str]:
        """Return the model, and the lines that describe it."""
        given = {"degree": self.flags["d"], "gamma": self.gamma, "coef0": self.flags["r"]}
        fields: dict[str, Any] = {name: [given[name]] for name in KERNEL_FIELDS[self.kernel_type]}
        fields["nr_class"] = [len(self.labels) or 2]
        if self.classifies:
            fields["label"] = self.labels
        coefficients: Floats
        if len(self.labels) == 1:
            warn("The training data has only one class.")
            fields |= {"rho": [], "nr_sv": [0]}
            fields |= {"probA": [], "probB": []} if self.flags.get("b") else {}
            support, coefficients, account = np.empty(0, int), np.empty((0, 0)), ""
        else:
            trained = self._fit(np.arange(len(self.y)), bool(self.flags.get("b")))
            model, sign = trained.model, -1 if len(self.labels) == 2 else 1
            support, coefficients = model.support, sign * model.dual_coef
            fields["rho"] = 0.0 - sign * model.intercept
            fields |= {"nr_sv": model.counts} if self.classifies else {}
            fields |= self._calibration(trained) if self.flags.get("b") else {}
            account = f"{trained.certificate}\n"
        fields["total_sv"] = [len(support)]
        vectors = self.rows.indexed[support]
        if self.kernel_type == "precomputed":
            serials = vectors.data[vectors.indptr[:-1]], 0 * support, np.arange(len(support) + 1)
            vectors = sp.csr_matrix(serials, vectors.shape)
        saved = LibsvmModel(self.svm_type, self.kernel_type, fields, coefficients, vectors)
        return saved, f"{account}Total nSV = {len(support)}"

    def held_out_predictions(self, count: int) -> Floats:
        """Return each row's prediction by a model of the other folds."""
        if len(self.y) < 2:
            raise InputError(f"{self.rows.source} has one row, too few to cross-validate.")
        predicted = np.empty(len(self.y))
        for kept, held_out in folds(self.y, count):
            present = self.labels[np.isin(self.labels, self.y[kept])]
            if len(present) == 1:
                predicted[held_out] = present[0]
                continue
            model, X = self._fit(kept).model, self._block(held_out, kept)
            if self.classifies:
                predicted[held_out] = present[model.winners(X, None, break_ties=False)]
            else:
                values = model.values(X)[:, 0]
                predicted[held_out] = values if self.regresses else np.where(values < 0, -1, 1)
        return predicted

    def _fit(self, rows: Indices, calibrates: bool = False) -> Trained:
        """Return a fit to these `rows`, whose classes are the labels among them, in order."""
        flags, data = self.flags, self._data(rows)
        name = "poly" if self.kernel_type == "polynomial" else self.kernel_type
        kernel = Kernel(name, float(self.gamma), int(flags["d"]), float(flags["r"]))
        objective = Objective(Formulation(self.svm_type), flags["c"], flags["n"], flags["p"])
        settings = Settings(flags["e"], -1, flags["m"] * 2.0**20)
        random = np.random.RandomState(0) if calibrates and self.classifies else None
        weights = data.weights
        if self.svm_type == "c_svc" and "w" in flags:
            weights = np.array([flags["w"].get(label, 1.0) for label in data.classes])[data.y]
        with start_run(1 if len(rows) * data.X.size < _ONE_THREAD else None) as run:
            operator = training_operator(kernel, data.X, run)
            qp = build_qp(objective, data, weights, operator)
            trained = train(qp, data, kernel, operator, settings, run, random=random)
        if not trained.certificate.converged:
            advice = "raise -n" if self.svm_type == "nu_svc" else "lower -c"
            warn(
                f"Training stopped short of -e {flags['e']:g}, with a relative duality gap of "
                f"{trained.certificate.relative_gap:.2g}. Scale the features with svm-scale, "
                f"{advice}, or raise -e."
            )
        return trained

    def _data(self, rows: Indices) -> Data:
        y: np.ndarray = self.y[rows]
        classes = self.labels[np.isin(self.labels, y)]
        if self.classifies:
            order = classes.argsort()
            y = order[classes.searchsorted(y, sorter=order)]
        return Data(self._block(rows, rows), y, np.ones(len(rows)), classes)

    def _calibration(self, trained: Trained) -> dict[str, Any]:
        if self.classifies:
            return {"probA": trained.sigmoids.slopes, "probB": trained.sigmoids.shifts}
        if self.regresses:
            return {"probA": [probability.laplace_scale(self.held_out_predictions(FOLDS) - self.y)]}
        marks = probability.density_marks(trained.model.values(self.X)[:, 0])
        if marks is None:
            warn("The model has no probabilities: they need five outliers and five other rows.")
            return {}
        return {"prob_density_marks": marks}

    def _block(self, rows: Indices, columns: Indices) -> Rows:
        """Return `rows` as a model that is trained on the rows `columns` takes them."""
        if len(rows) == len(self.y):
            return self.X
        return self.X[np.ix_(rows, columns)] if self.kernel_type == "precomputed" else self.X[rows]

    def _features(self) -> Rows:
        X = self.rows.indexed
        return Indexed.of(X).select(X) if X.nnz else np.zeros((X.shape[0], 1))

    def _kernel_matrix(self) -> Floats:
        """Return the kernel between the rows, each of which gives its own column as feature 0."""
        serials = Indexed(np.zeros(1, int), dense=True).select(self.rows.indexed)[:, 0]
        if (wrong := (serials < 1) | (serials > MAX_INDEX) | (serials % 1 != 0)).any():
            raise InputError(
                f"{self.rows.source}, line {self.rows.lines[wrong.argmax()]}: with -t 4, a row "
                "starts with 0:N, where N is its number from 1."
            )
        columns, places = np.unique(serials.astype(int), return_inverse=True)
        return kernel_values(self.rows, Indexed(columns, dense=True)).take(places, axis=1)

    def _labels(self) -> Floats:
        """Return the labels in order of appearance, except that +1 comes before −1."""
        if (wrong := (self.y % 1 != 0) | (abs(self.y) > MAX_INDEX)).any():
            cause = "is not a class: those are whole numbers. For regression, give -s 3."
            raise self.rows.fault(int(wrong.argmax()), 0, cause)
        labels = self.y[np.sort(np.unique(self.y, return_index=True)[1])] + 0.0
        if len(labels) > MAX_CLASSES:
            raise InputError(
                f"{self.rows.source} has {len(labels):,} classes, and the limit is "
                f"{MAX_CLASSES:,}. For regression, give -s 3."
            )
        return labels[::-1] if labels.tolist() == [-1, 1] else labels
