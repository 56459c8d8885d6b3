"""Newton's method, for rows in any source of blocks. `method.py` states the problem."""

from dualgap.solvers.linear.newton.method import group_size, solve

__all__ = ["group_size", "solve"]
