"""Support vector machines that prove how close each fit is to its optimum.

Names are imported on first use, because scikit-learn alone takes most of a second to load.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dualgap.problems.certificate import Certificate as Certificate

_HOMES = {
    "SVC": "estimators.kernel.classifiers",
    "NuSVC": "estimators.kernel.classifiers",
    "SVR": "estimators.kernel.regressors",
    "NuSVR": "estimators.kernel.regressors",
    "OneClassSVM": "estimators.kernel.one_class",
    "HingeClassifier": "estimators.linear",
    "LinearSVC": "estimators.linear",
    "LinearSVR": "estimators.linear",
    "l1_min_c": "estimators.linear",
    "multiclass_hinge_loss": "estimators.linear",
    "NystroemSVC": "estimators.nystroem",
    "Certificate": "problems.certificate",
    "certify": "estimators.audit",
    "to_sklearn": "estimators.export",
    "patch_sklearn": "estimators.patch",
    "GridSearchCV": "search",
    "RandomizedSearchCV": "search",
    "regularization_path": "search",
    "save": "files",
    "load": "files",
}
_SUBPACKAGES = ("lagrange", "plot")

__all__ = list(_HOMES)
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES, *_SUBPACKAGES})
