"""Thin scikit-learn classes: they validate, build problems and adopt a model."""
