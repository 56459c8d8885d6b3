"""Arithmetic that decides signs: numbers, intervals, linear and polynomial systems."""
