"""The parts of the docstrings that the kernel estimators have in common."""

import inspect
from typing import TypeVar

Class = TypeVar("Class", bound=type)

_PARTS = {
    "{shared parameters}": """kernel : str or callable, default="rbf"
        "rbf", "linear", "poly", "sigmoid", "tanimoto", "laplacian", "chi2", "precomputed", or a
        function of two sets of rows that returns their kernel matrix.
    degree : int, default=3
        The degree of the "poly" kernel.
    gamma : "scale", "auto" or float, default="scale"
        The kernel's coefficient. "scale" is `1 / (n_features · X.var())`, with rows counted by
        their sample weight, and "auto" is `1 / n_features`.
    coef0 : float, default=0.0
        The constant in the "poly" and "sigmoid" kernels.
    tol : float, default=1e-3
        The largest KKT violation, in float64. The relative duality gap must reach `10·tol` too.
    cache_size : float or "auto", default="auto"
        The most megabytes for kernel values and scratch space, on all threads together. "auto" is
        400, or four times the size of `X` if that is more. On a Dask cluster it is a quarter of
        that size, from 64 to 2,048.
    shrinking : bool, default=True
        Has no effect: the solver always shrinks, and rechecks what it left out.
    verbose : bool or int, default=False
        Show the violation falling, on standard error. 2 also prints the solver's plan.
    max_iter : int, default=-1
        The most iterations per problem, of ten SMO steps each. With -1, a bound on work that grows
        with the data ends a fit that cannot converge.
    n_jobs : int, optional
        Threads. The default is every core that the BLAS and OpenMP limits allow. The model does
        not depend on it.
    time_limit : float, optional
        Seconds after which the fit stops, and certifies what it has.
    warm_start : bool, default=False
        Start from the previous fit's solution. Rows may have been added, removed or reordered.
        That saves most with a number for `gamma`, since "scale" changes with the rows.""",
    "{classifier parameters}": """probability : bool, default=False
        Also calibrate `predict_proba`. It changes neither `predict` nor `decision_function`.
    class_weight : dict or "balanced", optional
        Factors on the weights of each class's rows.
    decision_function_shape : "ovr" or "ovo", default="ovr"
        Whether `decision_function` has a column per class, or per pair of classes.
    break_ties : bool, default=True
        Give a tied vote to the class with the highest score. False gives it to the first class.
    random_state : int or RandomState, optional
        Draws the folds for `probability=True`. The default is a fixed draw.""",
    "{shared attributes}": """certificate_ : Certificate
        How close the fit is to its optimum.
    n_iter_ : int, or ndarray with one per pair of classes
        The iterations taken.
    n_features_in_, feature_names_in_, shape_fit_
        As in scikit-learn.""",
}


def with_shared_docs(cls: Class) -> Class:
    """Fill the shared parts into the docstring of `cls`."""
    docstring = inspect.cleandoc(cls.__doc__ or "")
    for name, text in _PARTS.items():
        docstring = docstring.replace(name, text.replace("\n    ", "\n"))
    cls.__doc__ = docstring
    return cls
