"""`forestep new`."""

import importlib.util
import keyword
import re
import string
import tempfile
from importlib.resources import files
from pathlib import Path

from forestep import registry
from forestep.cli.common import flags
from forestep.errors import ForestepError

# Each template in project/, and where it goes.
_LAYOUT = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "init.py": "src/$package/__init__.py",
    "strategy.py": "src/$package/strategy.py",
    "test.py": "tests/test_strategy.py",
}


def _names(name: str) -> dict[str, str]:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name):
        raise ForestepError(
            f"{name!r} cannot name a package. Use letters, digits and dashes, as in my-strategy."
        )
    package = name.lower().replace("-", "_")
    title = "".join(word.capitalize() for word in package.split("_"))
    if keyword.iskeyword(package) or keyword.iskeyword(title) or importlib.util.find_spec(package):
        raise ForestepError(f"Python already uses the name {package}. Choose another.")
    if name in registry.installed().names("strategy"):
        raise ForestepError(f"A strategy named {name} is installed already. Choose another name.")
    return {"name": name, "package": package, "title": title}


def command(folder: Path, /, *, json: flags.Json = False) -> dict[str, str]:
    """Write an installable plugin project.

    Parameters
    ----------
    folder
        The new project's folder, whose name becomes the strategy's.
    """
    if folder.exists():
        raise ForestepError(f"{folder} exists already. Choose another name.")
    names = _names(folder.name)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        draft = Path(scratch, "project")
        for template, place in _LAYOUT.items():
            text = (
                files("forestep.cli.common")
                .joinpath("project", f"{template}.in")
                .read_text("utf-8")
            )
            path = draft / string.Template(place).substitute(names)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(string.Template(text).substitute(names), encoding="utf-8")
        draft.rename(folder)
    if not json:
        print(f"Wrote {folder}. Edit src/{names['package']}/strategy.py there, then:\n")
        print(f'  cd {folder}\n  pip install -e ".[test]"\n  pytest')
        print(f"  forestep backtest {folder.name}")
    return {"folder": str(folder), "strategy": folder.name}
