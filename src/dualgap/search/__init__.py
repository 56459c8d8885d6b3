"""Tuning that shares its work between candidates and folds."""

from dualgap.search.path import RegularizationPath, regularization_path
from dualgap.search.searches import GridSearchCV, RandomizedSearchCV

__all__ = ["GridSearchCV", "RandomizedSearchCV", "RegularizationPath", "regularization_path"]
