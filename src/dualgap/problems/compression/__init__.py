"""A kernel model on fewer vectors, and how far that is from the original."""
