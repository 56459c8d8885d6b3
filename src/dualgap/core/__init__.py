"""Foundations that know nothing of SVMs: arrays, threads, compilation and errors."""
