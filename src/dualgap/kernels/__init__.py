"""Kernel functions, and products with kernel matrices that are never formed whole."""
