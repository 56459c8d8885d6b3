"""The one solver of the kernel QP. `solve.py` is the way in."""
