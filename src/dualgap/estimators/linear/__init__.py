"""Linear SVMs, each fitted to a proven duality gap."""

from dualgap.estimators.linear.hinge import HingeClassifier
from dualgap.estimators.linear.objective import multiclass_hinge_loss
from dualgap.estimators.linear.svc import LinearSVC, l1_min_c
from dualgap.estimators.linear.svr import LinearSVR

__all__ = ["HingeClassifier", "LinearSVC", "LinearSVR", "l1_min_c", "multiclass_hinge_loss"]
