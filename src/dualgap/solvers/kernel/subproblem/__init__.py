"""The kernel QP on a few thousand variables at most, in compiled code. See `blocks.py` first."""
