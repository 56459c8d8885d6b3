from pathlib import Path

import pytest
from files import fuzzing

KEPT = Path(__file__).parent / "version_1"


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (fuzzing.LibsvmModels, ()),
        (fuzzing.RangeFiles, ()),
        (fuzzing.ModelFiles, ([*KEPT.glob("*.dualgap")],)),
    ],
)
def test_damaged_files_give_only_our_own_errors(tmp_path, kind, arguments):
    fuzzer = kind(tmp_path, 0, *arguments)
    accepted = sum(fuzzer.attempt() for _ in range(400))
    assert 10 < accepted < 300
