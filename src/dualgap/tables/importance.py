"""Which of a table's columns a model's answers depend on most."""

import numpy as np
import scipy.sparse as sp

from dualgap.tables.dataset import Dataset
from dualgap.tables.model import TableModel

MAX_COLUMNS = 1000

_PREDICTIONS = 8000  # in all, shared among the columns
_MAX_ROWS = 400


def column_shares(model: TableModel, data: Dataset, seed: int) -> dict[str, float]:
    """Return each column's share of the effect on the model, from the greatest down.

    A column's effect is how far the decision values move when it is taken from another row. Unlike
    Shapley values, that is cheap for any kernel, and for a text with thousands of terms.
    """
    sources = np.array([output.source for output in model.encoder.outputs(model.features)], object)
    columns = list(dict.fromkeys(sources))
    if not 1 < len(columns) <= MAX_COLUMNS:
        return {}
    count = min(_PREDICTIONS // len(columns), _MAX_ROWS)
    draws = np.random.default_rng(seed).integers(len(data), size=(2, count))
    X, others = (model.encode(data.select(rows).X) for rows in draws)
    respond = getattr(model.estimator, "decision_function", model.estimator.predict)
    before, changes = respond(X), others - X
    effects = np.array(
        [
            abs(respond(X + changes @ sp.diags(1.0 * (sources == column))) - before).mean()
            for column in columns
        ]
    )
    order = np.argsort(-effects, kind="stable")
    return {columns[k]: float(effects[k] / effects.sum()) for k in order if effects[k] > 0}
