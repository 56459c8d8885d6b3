"""Solvers of the linear problem. `automatic.py` chooses among them, and `sgd.py` stands alone."""
