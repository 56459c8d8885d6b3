import os

import pytest

from dualgap.core.errors import InputError
from dualgap.files.atomic import atomic_write, check_output


def write_half(path):
    with atomic_write(path) as stream:
        stream.write("half")
        raise KeyboardInterrupt


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, capsys):
    path = tmp_path / "out"
    path.write_text("old")
    for output in (path, tmp_path / "new", None):
        with pytest.raises(KeyboardInterrupt):
            write_half(output)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
    assert capsys.readouterr().out == ""


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX links and permissions")
def test_links_permissions_and_devices_survive(tmp_path):
    path, link = tmp_path / "private", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    for output in (link, os.devnull):
        with atomic_write(output, "wb") as stream:
            stream.write(b"new")
    assert link.is_symlink()
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
    assert not os.path.isfile(os.devnull)


def test_errors_name_the_output_and_not_its_draft(tmp_path):
    with pytest.raises(FileNotFoundError, match="wanted"):
        write_half(tmp_path / "nowhere" / "wanted")


def test_no_output_overwrites_an_input(tmp_path):
    path, link = tmp_path / "input", tmp_path / "link"
    path.touch()
    link.hardlink_to(path)
    for output, message in [(link, "overwrite"), (tmp_path, "folder"), (path / "x", "no folder")]:
        with pytest.raises(InputError, match=message):
            check_output(output, None, path)
