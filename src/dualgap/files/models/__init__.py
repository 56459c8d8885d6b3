"""Model files: JSON and arrays in a `container`, to and from which `codec` turns a model."""
