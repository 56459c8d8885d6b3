"""Every Python example in the manual and in the docstrings runs."""

import doctest
import inspect
import re
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest

import dualgap

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLES = {
    page.relative_to(ROOT).as_posix(): blocks
    for page in PAGES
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
    plt.close("all")


def test_every_link_leads_to_a_file():
    broken = [
        (page.name, target)
        for page in PAGES
        for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text("utf-8"))
        if not (page.parent / target).exists()
    ]
    assert not broken


def test_every_figure_is_shown_and_has_code_that_draws_it():
    pages = "".join(page.read_text("utf-8") for page in PAGES)
    scripts = "".join(script.read_text("utf-8") for script in ROOT.glob("examples/*.py"))
    drawn = set(re.findall(r'savefig\("(\w+\.png)"', pages + scripts))
    shown = set(re.findall(r"figures/(\w+\.png)", pages))
    assert shown <= drawn
    assert shown == {path.name for path in ROOT.glob("docs/figures/*.png")}


@pytest.mark.parametrize("name", DOCUMENTED)
def test_a_docstrings_examples_give_what_they_show(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(getattr(dualgap, name))
    examples = doctest.DocTestParser().get_doctest(
        text, {name: getattr(dualgap, name)}, name, None, 0
    )
    assert doctest.DocTestRunner().run(examples).failed == 0
