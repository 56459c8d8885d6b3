"""Probabilities for a classifier that scores each class: folds, and a softmax fitted to them."""
