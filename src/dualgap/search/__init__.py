"""Tuning that shares its work between candidates and folds."""

from dualgap.search.path import RegularizationPath, regularization_path
from dualgap.search.searches import EdgeWarning, GridSearchCV, RandomizedSearchCV

__all__ = [
    "EdgeWarning",
    "GridSearchCV",
    "RandomizedSearchCV",
    "RegularizationPath",
    "regularization_path",
]
