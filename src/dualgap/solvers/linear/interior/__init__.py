"""The interior-point method, for small problems. `method.py` states the problem."""

from dualgap.solvers.linear.interior.method import count_constraints, solve

__all__ = ["count_constraints", "solve"]
