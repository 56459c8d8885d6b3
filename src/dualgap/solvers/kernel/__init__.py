"""The one solver of the kernel QP. `training.py` is the way in, and `plan.py` says how it works."""
