"""Algorithms that turn a problem into a solution. None of them grades its own answer."""
