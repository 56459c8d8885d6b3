"""Constrained problems solved by Lagrange multipliers and the KKT conditions, step by step."""

from dualgap.lagrange.interface import check, maximize, minimize
from dualgap.lagrange.results import Check, Result, Solution

__all__ = ["Check", "Result", "Solution", "check", "maximize", "minimize"]
