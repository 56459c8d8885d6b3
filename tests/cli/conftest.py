from typing import NamedTuple

import pytest

from dualgap import cli


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a line of arguments in an empty folder. It must end with the exit status `code`."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, code=0):
        with pytest.raises(SystemExit) as ending:
            cli.run([*line.split(), *more])
        outcome = Outcome(ending.value.code, *capsys.readouterr())
        assert outcome.code == code, outcome.err
        return outcome

    return run


@pytest.fixture
def refused(run, tmp_path):
    """Return the one line with which a command fails, having changed no file."""

    def refused(line, *more):
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        _, out, err = run(line, *more, code=1)
        assert (out, err.count("\n"), err[:7]) == ("", 1, "Error: ")
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
        return err

    return refused
