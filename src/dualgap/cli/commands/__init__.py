"""The commands and their arguments. Each imports its work when it runs, so `--help` is quick."""
