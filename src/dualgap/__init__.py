"""Support vector machines that prove how close each fit is to its optimum.

Names are imported on first use, because scikit-learn alone takes most of a second to load.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dualgap.compression import compress as compress
    from dualgap.estimators.audit import certify as certify
    from dualgap.estimators.export import to_sklearn as to_sklearn
    from dualgap.estimators.kernel.classifiers import SVC as SVC
    from dualgap.estimators.kernel.classifiers import NuSVC as NuSVC
    from dualgap.estimators.kernel.one_class import OneClassSVM as OneClassSVM
    from dualgap.estimators.kernel.regressors import SVR as SVR
    from dualgap.estimators.kernel.regressors import NuSVR as NuSVR
    from dualgap.estimators.linear import HingeClassifier as HingeClassifier
    from dualgap.estimators.linear import LinearSVC as LinearSVC
    from dualgap.estimators.linear import LinearSVR as LinearSVR
    from dualgap.estimators.linear import l1_min_c as l1_min_c
    from dualgap.estimators.linear import multiclass_hinge_loss as multiclass_hinge_loss
    from dualgap.estimators.nystroem import NystroemSVC as NystroemSVC
    from dualgap.estimators.nystroem import NystroemSVR as NystroemSVR
    from dualgap.estimators.shapley import shapley_values as shapley_values
    from dualgap.files import load as load
    from dualgap.files import save as save
    from dualgap.meta.multiple import MultiOutputRegressor as MultiOutputRegressor
    from dualgap.meta.multiple import OneVsRestClassifier as OneVsRestClassifier
    from dualgap.meta.selection import RFE as RFE
    from dualgap.meta.selection import RFECV as RFECV
    from dualgap.onnx import register_onnx_converters as register_onnx_converters
    from dualgap.onnx import to_onnx as to_onnx
    from dualgap.patch import patch_sklearn as patch_sklearn
    from dualgap.patch import unpatch_sklearn as unpatch_sklearn
    from dualgap.problems.certificate import Certificate as Certificate
    from dualgap.search import GridSearchCV as GridSearchCV
    from dualgap.search import RandomizedSearchCV as RandomizedSearchCV
    from dualgap.search import RegularizationPath as RegularizationPath
    from dualgap.search import cross_val_predict as cross_val_predict
    from dualgap.search import cross_val_score as cross_val_score
    from dualgap.search import cross_validate as cross_validate
    from dualgap.search import permutation_test_score as permutation_test_score
    from dualgap.search import regularization_path as regularization_path
    from dualgap.tables.transformer import TableEncoder as TableEncoder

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
    "NystroemSVR": "estimators.nystroem",
    "Certificate": "problems.certificate",
    "certify": "estimators.audit",
    "compress": "compression",
    "shapley_values": "estimators.shapley",
    "to_sklearn": "estimators.export",
    "to_onnx": "onnx",
    "register_onnx_converters": "onnx",
    "patch_sklearn": "patch",
    "unpatch_sklearn": "patch",
    "GridSearchCV": "search",
    "RandomizedSearchCV": "search",
    "cross_validate": "search",
    "cross_val_score": "search",
    "cross_val_predict": "search",
    "permutation_test_score": "search",
    "regularization_path": "search",
    "RegularizationPath": "search",
    "RFE": "meta.selection",
    "RFECV": "meta.selection",
    "MultiOutputRegressor": "meta.multiple",
    "OneVsRestClassifier": "meta.multiple",
    "TableEncoder": "tables.transformer",
    "save": "files",
    "load": "files",
}
_SUBPACKAGES = ("lagrange", "plot")

__all__ = list(_HOMES)
__version__ = "0.2.0"


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES, *_SUBPACKAGES})
