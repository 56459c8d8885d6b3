"""Exact interventional Shapley values of sums of kernels that are products over features."""
