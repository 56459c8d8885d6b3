"""Every Python example in the manual and in the docstrings runs."""

import doctest
import inspect
import re
from pathlib import Path

import matplotlib
import pytest

import dualgap

ROOT = Path(__file__).parent.parent
EXAMPLES = {
    page.name: blocks
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M))
}
DOCUMENTED = [name for name in dualgap.__all__ if ">>>" in inspect.getdoc(getattr(dualgap, name))]


@pytest.mark.parametrize("page", EXAMPLES)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in EXAMPLES[page]:
        exec(compile(block, page, "exec"), names)


@pytest.mark.parametrize("name", DOCUMENTED)
def test_a_docstrings_examples_give_what_they_show(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(getattr(dualgap, name))
    examples = doctest.DocTestParser().get_doctest(
        text, {name: getattr(dualgap, name)}, name, None, 0
    )
    assert doctest.DocTestRunner().run(examples).failed == 0
