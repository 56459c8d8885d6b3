"""Fits that are solved together, as subproblems on one kernel matrix, with no estimator built."""
