"""The fits of one estimator to many targets, on rows and a kernel matrix that are prepared once."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline

from dualgap.core.data import Data
from dualgap.core.run import Run, start_run
from dualgap.engine.heads import Head, as_fitted, ignores_targets
from dualgap.engine.job import Sample
from dualgap.engine.plan import Fit, final_step, is_ours, plan
from dualgap.engine.walks import tabulated_for, with_time_limit
from dualgap.estimators.base import Estimator
from dualgap.estimators.deferred import is_dask
from dualgap.estimators.inputs import check_data
from dualgap.estimators.kernel.base import KernelEstimator
from dualgap.estimators.kernel.choice import choose_kernel
from dualgap.estimators.linear.base import LinearEstimator
from dualgap.meta.outputs import NO_VECTORS, Outputs, support_of
from dualgap.search.progress import progress_bar
from dualgap.search.results import report_unconverged_fits
from dualgap.solvers.kernel.training import training_operator

Column = Callable[[], np.ndarray] | int
"""What makes one target's values, or the 0 or 1 of a label that never varies."""


def shared_fit(estimator: Any, sample: Sample) -> Fit | None:
    """Return the fit to make for each target, or None if the work is for scikit-learn's loop."""
    is_table = hasattr(sample.X, "shape") or hasattr(sample.X, "__len__")
    if not (is_ours(final_step(estimator)[1]) and is_table) or is_dask(sample.X):
        return None
    settings = plan(estimator, [{}], sample, None) if ignores_targets(estimator) else None
    return settings[0].kernels[0][0][0] if settings else None


def fit_outputs(
    template: Any, fit: Fit, sample: Sample, columns: list[Column], n_jobs: int | None, verbose: int
) -> Outputs:
    """Return the model of `columns`, not all of which are constants."""
    prefix, final = final_step(template)
    final.check_parameters()
    head = Head(template) if type(template) is Pipeline else None
    X, checker = head.fit_transform(sample) if head else sample.X, clone(final)
    first = next(column for column in columns if callable(column))()
    data = check_data(checker, X, first, sample.params.get(f"{prefix}sample_weight"))
    with (
        start_run(final.n_jobs if n_jobs is None else n_jobs) as run,
        progress_bar("Fitting", verbose and len(columns)) as advance,
    ):
        fit_data = _fitter(final, data, len(columns), run)

        def fit_column(column: Column) -> Estimator | int:
            if not callable(column):
                advance(1)
                return column
            part = as_fitted(fit.estimator(), checker, None).adopt(n_features_in_=data.X.shape[1])
            fit_data(part, column().astype(np.intp if is_classifier(final) else np.float64))
            advance(1)
            return part

        parts = tuple(run.map(fit_column, columns))
    fitted, vectors = [part for part in parts if isinstance(part, Estimator)], NO_VECTORS
    report_unconverged_fits(Counter(int(part.certificate_.codes.max()) for part in fitted))
    if isinstance(final, KernelEstimator) and final.kernel != "precomputed":
        vectors = data.X[support_of(fitted)]
    steps = tuple(head.pipeline.steps[:-1]) if head else ()
    return Outputs(parts, vectors, steps, prefix.removesuffix("__"))


def _fitter(
    template: Estimator, data: Data, fits: int, run: Run
) -> Callable[[Any, np.ndarray], None]:
    """Return what fits an estimator like `template` to the rows of `data` and other targets."""
    if not isinstance(template, KernelEstimator):
        rows = template.prepared(data, run) if isinstance(template, LinearEstimator) else data
        return lambda part, y: part.fit_data(replace(rows, y=y), with_time_limit(part, run))
    kernel, memory = choose_kernel(template, data), template.settings(data.X).memory
    unlabelled = replace(data, classes=data.classes[:0])
    operator = tabulated_for(fits, training_operator(kernel, data.X, run), unlabelled, memory, run)

    def fit_kernel(part: KernelEstimator, y: np.ndarray) -> None:
        part.fit_operator(replace(data, y=y), kernel, operator, with_time_limit(part, run))
        part.adopt(model_=replace(part.model_, vectors=NO_VECTORS))

    return fit_kernel
