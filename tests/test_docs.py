"""Runs the manual: each page's `python` blocks and `forestep` commands, in order, in one folder.

A block opened as ```python title="name.py" (or any other language) is saved as that file instead.
"""

import re
import shlex
import sys
from pathlib import Path
from types import ModuleType

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!https?:)([^)#\s]*)#?([^)]*)\)")


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_page_runs_and_its_links_resolve(page, cli, monkeypatch):
    text = page.read_text(encoding="utf-8")
    for link, anchor in LINK.findall(BLOCK.sub("", text)):
        target = page.parent / link if link else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), f"{link}#{anchor}"
    module = ModuleType("manual_example")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    for language, title, body in BLOCK.findall(text):
        if title:
            Path(title).write_text(body, encoding="utf-8")
        elif language == "python":
            exec(compile(body, page.name, "exec"), vars(module))
        elif language == "sh":
            for line in body.replace("\\\n", " ").splitlines():
                if line.startswith("forestep "):
                    outcome = cli(*shlex.split(line, comments=True)[1:])
                    assert outcome.status == 0, f"{line}\n{outcome.err}"
