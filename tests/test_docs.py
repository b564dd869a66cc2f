"""Every Python block of the manual runs, a page's blocks in one namespace; and the docstrings."""

import inspect
import re
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from numpydoc.docscrape import NumpyDocString

import relusieve as rs

ROOT = Path(__file__).parents[1]
PAGES = {
    path.name: blocks
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"```python\n(.*?)```", path.read_text("utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("page", PAGES)
def test_the_pages_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in PAGES[page]:
        exec(compile(block, page, "exec"), namespace)
    plt.close("all")


def test_no_block_of_code_escapes_those_runs():
    """The README's two commands are run by .ci/run and .ci/release."""
    for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        kinds = re.findall(r"^```(.*)", path.read_text("utf-8"), re.MULTILINE)[::2]
        shell = 2 if path.name == "README.md" else 0
        assert [kind for kind in kinds if kind not in ("python", "text")] == ["sh"] * shell, path


def public(owner, prefix):
    for name in getattr(owner, "__all__", None) or dir(owner):
        value = getattr(owner, name, None)
        home = getattr(getattr(value, "fget", value), "__module__", None) or ""
        if inspect.ismodule(value):
            yield from public(value, f"{prefix}.{name}")
        elif home.startswith("relusieve") and not re.match("_|set_.*_request", name):
            yield f"{prefix}.{name}", value
            if inspect.isclass(value):
                yield from public(value, f"{prefix}.{name}")


NAMES = dict(public(rs, "rs"))


@pytest.mark.parametrize("name", NAMES)
def test_each_public_name_has_a_numpy_docstring_of_all_its_arguments(name):
    value = NAMES[name]
    sections = NumpyDocString(inspect.getdoc(value) or "")
    assert sections["Summary"]
    if isinstance(value, property) or (
        inspect.isclass(value) and issubclass(value, Warning | pd.DataFrame)
    ):
        return
    entries = sections["Parameters"] + sections["Attributes"]
    described = {each.strip("* ") for entry in entries for each in entry.name.split(",")}
    assert inspect.signature(value).parameters.keys() - {"self"} <= described
