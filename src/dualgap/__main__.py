"""Run the `dualgap` command as `python -m dualgap`."""

from dualgap.cli import main

if __name__ == "__main__":
    main()
