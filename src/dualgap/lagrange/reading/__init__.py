"""From text or SymPy expressions to a `Problem`."""
