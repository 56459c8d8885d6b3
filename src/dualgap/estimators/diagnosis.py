"""Why a fit did not converge, and what to do about it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.sparsefuncs import mean_variance_axis

from dualgap.core.data import Data
from dualgap.problems.certificate import Certificate

_STANDARDISE = "standardise the features, for example with StandardScaler"
_SAMPLE = 2_000_000  # entries


def explain(estimator: Any, certificate: Certificate, data: Data) -> str:
    """Return the text of a `ConvergenceWarning`: what stopped the fit, likely causes and cures."""
    stop, remedy = {
        "max_iter": (f"reached max_iter={estimator.max_iter}", "Raise max_iter"),
        "time_limit": (f"reached time_limit={estimator.time_limit}", "Raise time_limit"),
    }.get(certificate.status, ("stopped short", "Raise tol, or regularise more strongly"))
    advice = [*_causes(estimator, data)]
    if not advice or certificate.status != "stalled":
        advice.insert(0, remedy)
    return (
        f"{type(estimator).__name__} {stop} with a relative duality gap of "
        f"{certificate.relative_gap:.2g} and a KKT violation of {certificate.kkt_violation:.2g} "
        f"(tol={estimator.tol:g}). {'. '.join(advice)}."
    )


def _causes(estimator: Any, data: Data) -> Iterator[str]:
    kernel = getattr(estimator, "kernel", None)
    if kernel != "precomputed":
        yield from _scale_causes(data, getattr(estimator, "feature_names_in_", None))
    if type(estimator).__name__ == "NuSVC" and estimator.certificate_.status == "stalled":
        yield f"At nu={estimator.nu:g} the classes may overlap too much to leave a margin: raise nu"
    if kernel == "poly" and estimator.degree > 3:
        yield f"degree={estimator.degree} spreads the kernel's values very widely: lower it"
    if kernel == "poly" and estimator.coef0 < 0:
        yield "A negative coef0 makes the kernel indefinite: use coef0 >= 0"
    if getattr(estimator, "C", 0) >= 1e4:
        yield f"C={estimator.C:g} leaves almost no regularisation: lower it"


def _scale_causes(data: Data, names: np.ndarray | None) -> Iterator[str]:
    X = data.X
    if not (sp.issparse(X) or isinstance(X, np.ndarray)):
        return
    X = X[:: X.size // _SAMPLE + 1]  # the fit's time may already be up
    with np.errstate(all="ignore"):
        means, variances = mean_variance_axis(X, 0) if sp.issparse(X) else (X.mean(0), X.var(0))
    varying = np.sort(variances[variances > 0])
    if len(varying) == 0:
        return
    widest, typical = variances.argmax(), varying[(len(varying) - 1) // 2]
    if varying[-1] > 1e3 * typical:
        feature = widest if names is None else repr(names[widest])
        ratio = varying[-1] / typical
        yield f"Feature {feature} has {ratio:.0e} times the variance of the others: {_STANDARDISE}"
    elif (size := np.sqrt(means**2 + variances).max()) > 30:
        yield f"The features reach sizes of {size:.0e}: {_STANDARDISE}"
