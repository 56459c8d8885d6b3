"""Rows that stay on a Dask cluster's workers, as row blocks or as a kernel operator."""
