"""The solver of the kernel QP. `training.py` is the way in, and `planner.py` picks the method."""
