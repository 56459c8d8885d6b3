"""Predicting with a LIBSVM model, as `svm-predict` does."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from dualgap.core.arrays import Floats, Rows
from dualgap.core.errors import InputError
from dualgap.files.libsvm.model import LibsvmModel
from dualgap.files.libsvm.probability import class_probabilities, inlier_probabilities
from dualgap.kernels.functions import Kernel
from dualgap.problems.kernel.model import KernelModel
from dualgap.tables.indexed import Indexed
from dualgap.tables.table import Table


def kernel_model(model: LibsvmModel, vectors: Rows) -> KernelModel:
    """Return `model` in our layout, with its classes in its own order, around these `vectors`."""
    fields = model.fields
    kernel = Kernel(
        "poly" if model.kernel_type == "polynomial" else model.kernel_type,
        float(fields.get("gamma", [0])[0]),
        int(fields.get("degree", [3])[0]),
        float(fields.get("coef0", [0])[0]),
    )
    support = np.arange(model.vectors.shape[0])
    if model.kernel_type == "precomputed":
        support, vectors = model.vectors.data.astype(int) - 1, np.empty((0, 0))
    counts = fields.get("nr_sv", fields["total_sv"])
    sign = -1 if len(counts) == 2 else 1  # with two classes, our positive values are the second's
    intercept = -sign * fields["rho"]
    if len(counts) == 2:
        intercept = np.nextafter(intercept, np.inf)  # and in LIBSVM, so is a value of exactly 0
    return KernelModel(kernel, support, vectors, counts, sign * model.coefficients, intercept)


class Predictor:
    """Turns batches of LIBSVM text into predictions, with `probabilities` if they are wanted."""

    def __init__(self, model: LibsvmModel, probabilities: bool) -> None:
        self.model, self.probabilities = model, probabilities
        self.features = Indexed(np.unique(model.vectors.indices), dense=False)
        self.functions = kernel_model(model, self._compact(model.vectors))
        if model.kernel_type == "precomputed":
            columns, support = np.unique(self.functions.support + 1, return_inverse=True)
            self.features = Indexed(columns, dense=True)
            self.functions = replace(self.functions, support=support)

    def heading(self) -> str:
        """Return what the output file has above the predictions."""
        if not self.probabilities:
            return ""
        if not self.model.classifies:
            return "label normal outlier\n"
        return " ".join(["labels", *map(str, self.model.fields["label"])]) + "\n"

    def predict(self, batch: Table) -> tuple[Floats, Iterator[str]]:
        """Return the predictions for `batch`, and the lines of the output file."""
        table = self._results(self._rows(batch))
        line = "%.17g" + " %g" * (table.shape[1] - 1) + "\n"
        return table[:, 0].copy(), (line % tuple(row) for row in table.tolist())

    def _results(self, X: Rows) -> Floats:
        """Return each row's prediction, followed by any probabilities."""
        model, fields, rows = self.model, self.model.fields, X.shape[0]
        classes = len(self.functions.counts)
        chances: Floats = np.empty((rows, 0))
        if not model.classifies:
            predicted = self.functions.values(X)[:, 0]
            if self.probabilities:
                chances = inlier_probabilities(predicted, fields["prob_density_marks"])
            if not model.regresses:
                predicted = np.where(predicted > 0, 1, -1)
        elif classes == 1:
            predicted = fields["label"].repeat(rows)
            chances = np.ones((rows, int(self.probabilities)))
        elif self.probabilities:
            decisions = self.functions.values(X) * (-1 if classes == 2 else 1)
            chances = class_probabilities(decisions, fields["probA"], fields["probB"], classes)
            predicted = fields["label"][chances.argmax(axis=1)]
        else:
            predicted = fields["label"][self.functions.winners(X, None, break_ties=False)]
        return np.column_stack([predicted, chances])

    def _rows(self, batch: Table) -> Rows:
        if self.model.kernel_type != "precomputed":
            return self._compact(batch.indexed)
        return kernel_values(batch, self.features)

    def _compact(self, X: Rows) -> Rows:
        """Return the model's features, and one more column for all the others.

        No support vector has those, so only their norm matters to the kernel.
        """
        others = np.where(np.isin(X.indices, self.features.indices, kind="sort"), 0, X.data**2)
        rows = np.arange(X.shape[0]).repeat(np.diff(X.indptr))
        norms = np.sqrt(np.bincount(rows, others, X.shape[0]))
        return sp.hstack([self.features.select(X), sp.csr_matrix(norms[:, None])], "csr")


def kernel_values(rows: Table, columns: Indexed) -> Floats:
    """Return the `columns` of a precomputed kernel, each of which every row must list."""
    X = replace(columns, dense=False).select(rows.indexed)
    if (short := np.diff(X.indptr) < X.shape[1]).any():
        lacking = np.delete(columns.indices, X[short.argmax()].indices)[0]
        raise InputError(
            f"{rows.source}, line {rows.lines[short.argmax()]}: a precomputed kernel needs every "
            f"value, zeros too, but {lacking} is not there."
        )
    return X.toarray()
