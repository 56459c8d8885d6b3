"""Rows that stay on a Dask cluster's workers, as one more source of row blocks."""
