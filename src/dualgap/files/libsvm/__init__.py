"""LIBSVM's three text formats: data, ranges and models."""
