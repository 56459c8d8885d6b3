"""The low-rank kernel SVMs, for millions of rows."""

from dualgap.estimators.nystroem.audit import certify_nystroem
from dualgap.estimators.nystroem.classifier import NystroemSVC
from dualgap.estimators.nystroem.regressor import NystroemSVR

__all__ = ["NystroemSVC", "NystroemSVR", "certify_nystroem"]
