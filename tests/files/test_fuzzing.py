import pytest
from files import fuzzing, zoo


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (fuzzing.LibsvmModels, ()),
        (fuzzing.RangeFiles, ()),
        (fuzzing.ModelFiles, (zoo.KEPT.values(),)),
    ],
)
def test_damaged_files_give_only_our_own_errors(tmp_path, kind, arguments):
    fuzzer = kind(tmp_path, 0, *arguments)
    accepted = sum(fuzzer.attempt() for _ in range(400))
    assert 10 < accepted < 300
