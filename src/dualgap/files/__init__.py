"""Reading and writing: tables, LIBSVM's text formats and model files."""
