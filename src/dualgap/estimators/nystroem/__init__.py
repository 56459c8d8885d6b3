"""The low-rank kernel SVM, for millions of rows."""

from dualgap.estimators.nystroem.audit import certify_nystroem
from dualgap.estimators.nystroem.classifier import NystroemSVC

__all__ = ["NystroemSVC", "certify_nystroem"]
