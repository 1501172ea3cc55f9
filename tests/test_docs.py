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
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_page_runs_and_its_links_resolve(page, cli, monkeypatch):
    text = page.read_text(encoding="utf-8")
    for link in re.findall(r"\]\((?!https?:|#)([^)#\s]+)[^)]*\)", BLOCK.sub("", text)):
        assert (page.parent / link).exists(), link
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
