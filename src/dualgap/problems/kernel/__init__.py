"""The kernel SVMs as one quadratic program, its certificate and the fitted model."""
