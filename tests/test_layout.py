"""The shape of the source tree: small folders, and no two files that import each other."""

import ast
import graphlib
import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]
MOST_FILES = 15


def sources(*folders, suffixes):
    paths = (path for folder in folders for path in (ROOT / folder).rglob("*"))
    return [path for path in paths if path.suffix in suffixes]


def imported_modules(path, module, known):
    """Also those imported inside a function, or only for type checking."""
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = package.rsplit(".", node.level - 1)[0] if node.level else ""
            source = ".".join(filter(None, [parent, node.module]))
            for alias in node.names:
                yield name if (name := f"{source}.{alias.name}") in known else source


def test_no_folder_is_crowded():
    folders = ("python", "plugins", "cpp", "tests", "benchmarks")
    paths = sources(*folders, suffixes={".py", ".pyi", ".cpp", ".hpp"})
    counts = Counter(path.parent for path in paths if path.stem != "__init__")
    assert {str(folder): count for folder, count in counts.items() if count > MOST_FILES} == {}


def test_no_two_python_files_import_each_other():
    paths = {}
    for top in ("python", "plugins"):
        for path in sources(top, suffixes={".py"}):
            parts = path.relative_to(ROOT / top).with_suffix("").parts
            paths[".".join(parts).removesuffix(".__init__")] = path
    imports = {name: set(imported_modules(path, name, paths)) for name, path in paths.items()}
    mutual = [
        (name, other)
        for name, others in imports.items()
        for other in others
        if name < other and name in imports.get(other, ())
    ]
    assert not mutual, "\n".join(map(" and ".join, mutual))


def test_headers_include_each_other_in_no_circle():
    includes = {
        path.relative_to(ROOT / "cpp").as_posix(): re.findall(
            r'#include "(.+?)"', path.read_text(encoding="utf-8")
        )
        for path in sources("cpp", suffixes={".hpp"})
    }
    assert set(graphlib.TopologicalSorter(includes).static_order()) == set(includes)
