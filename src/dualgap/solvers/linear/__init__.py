"""Solvers of the linear problem: coordinate descent, Newton's method, and SGD."""
