"""Tuning and cross-validation that share their work between candidates and folds."""

from dualgap.search.path import RegularizationPath, regularization_path
from dualgap.search.permutations import permutation_test_score
from dualgap.search.searches import EdgeWarning, GridSearchCV, RandomizedSearchCV
from dualgap.search.validation import cross_val_predict, cross_val_score, cross_validate

__all__ = [
    "EdgeWarning",
    "GridSearchCV",
    "RandomizedSearchCV",
    "RegularizationPath",
    "cross_val_predict",
    "cross_val_score",
    "cross_validate",
    "permutation_test_score",
    "regularization_path",
]
