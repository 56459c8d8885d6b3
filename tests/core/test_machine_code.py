"""Which stored code is run: never a stale or damaged object, nor one for a better processor."""

import functools
import importlib.util
import subprocess
import sys

import pytest
from llvmlite import binding

from dualgap.core.compiled import cache, levels, loader

LOOP = """
from dualgap.core.compiled import compiled

@compiled
def scale(value: int) -> int:
    return {factor} * value
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Return a function that imports `LOOP` afresh, as a new process would, with its own cache."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))

    def load(factor=2, name="loop"):
        path = tmp_path / f"{name}.py"
        path.write_text(LOOP.format(factor=factor))
        forget_sources()
        module = importlib.util.module_from_spec(importlib.util.spec_from_file_location(name, path))
        exec(compile(path.read_text(), path, "exec"), vars(module))
        return module.scale

    return load


def forget_sources():
    cache.stamp.cache_clear()
    cache._files_of.cache_clear()
    cache._digest_and_imports.cache_clear()


def test_a_warm_cache_is_read_and_never_written(load, monkeypatch):
    assert load()(4) == 8
    monkeypatch.delattr(loader.Loop, "compile")
    monkeypatch.delattr(cache, "write")
    assert load()(5) == 10


def test_an_edited_loop_is_compiled_again(load):
    assert [load(2)(4), load(3)(4)] == [8, 12]


def test_the_stamp_follows_imports_at_any_depth_and_no_further(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "PACKAGE", tmp_path)
    (tmp_path / "layer").mkdir()
    sources = {
        "loop.py": "from dualgap.helper import f",
        "helper.py": "def f():\n    from dualgap.layer import deep\nimport dualgap.loop",
        "layer/deep.py": "",
        "unrelated.py": "",
    }
    for name, source in sources.items():
        (tmp_path / name).write_text(source)

    def changes_the_stamp(name):
        before = cache.stamp(str(tmp_path / "loop.py"))
        (tmp_path / name).write_text(sources[name] + "\nEDITED = 1")
        forget_sources()
        return cache.stamp(str(tmp_path / "loop.py")) != before

    assert [*map(changes_the_stamp, sources)] == [True, True, True, False]


def test_loops_of_one_name_and_stamp_are_kept_apart(load, monkeypatch):
    monkeypatch.setattr(cache, "_digest_and_imports", functools.cache(lambda path: (b"", [])))
    assert [load(2, "first")(4), load(3, "second")(4)] == [8, 12]


@pytest.mark.parametrize(
    "damage", [lambda code: b"", lambda code: code[:-9], lambda code: code[:99] + code[:98:-1]]
)
def test_a_damaged_object_is_compiled_again(load, damage):
    load()(4)
    (path,) = cache.user_folder().iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert load()(4) == 8
    assert cache.read(path.parent, path.name)


def test_a_loop_runs_with_nowhere_to_cache(load, tmp_path):
    (tmp_path / "cache").write_text("a file, where the folder should be")
    assert load()(4) == 8


def test_ctrl_c_while_numba_is_imported_breaks_nothing(load, tmp_path):
    load()
    program = """
import _thread, signal, sys, loop
signal.signal(signal.SIGINT, signal.default_int_handler)
presses = [_thread.interrupt_main]
sys.addaudithook(
    lambda event, what: event == "import" and what[0] == "numba.core.errors" and presses.pop()()
)
try:
    loop.scale(1)
except KeyboardInterrupt:
    print(loop.scale(4))
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert done.stdout.split() == [b"8"]
    assert [b"compiling" in line for line in done.stderr.splitlines()] == [True]


@pytest.fixture
def usable_without(monkeypatch):
    """Return the levels of an x86-64 processor with every feature but some."""
    monkeypatch.setattr(levels, "architecture", lambda: "x86_64")
    monkeypatch.delenv("DUALGAP_CPU", raising=False)

    def usable_without(*lacking):
        features = {name: name not in lacking for name in levels.release_levels()[0].needs.split()}
        monkeypatch.setattr(binding, "get_host_cpu_features", lambda: features)
        return [level.cpu for level in levels.usable_levels.__wrapped__()]

    return usable_without


def test_a_level_needs_every_one_of_its_features(usable_without):
    best = [usable_without(lacking)[0] for lacking in (None, "avx512vl", "movbe", "popcnt")]
    assert best == ["x86-64-v4", "x86-64-v3", "x86-64-v2", "generic"]


def test_a_level_can_be_lowered_but_not_raised(usable_without, monkeypatch):
    monkeypatch.setenv("DUALGAP_CPU", "x86-64-v3")
    assert usable_without()[0] == "x86-64-v3"
    with pytest.raises(ValueError, match="this processor runs x86-64-v2, generic"):
        usable_without("avx2")
