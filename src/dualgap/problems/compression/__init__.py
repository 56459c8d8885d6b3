"""A kernel model on a subset of its support vectors, and how far that is from the original."""
