"""The interior-point method, for small problems. `method.py` states the problem."""

from dualgap.solvers.linear.interior.method import solve

__all__ = ["solve"]
