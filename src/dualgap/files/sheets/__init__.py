"""Rows of cells as people arrange them, in delimited text or a workbook, and the table in them."""
