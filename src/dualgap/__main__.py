"""Run the `dualgap` command as `python -m dualgap`."""

from dualgap.cli import main

main()
