"""Dual coordinate descent, for rows in memory. `method.py` states the problem."""

from dualgap.solvers.linear.descent.method import Descent

__all__ = ["Descent"]
