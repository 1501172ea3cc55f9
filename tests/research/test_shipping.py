import importlib
import sys

from forestep.pickling import is_own


def test_a_library_installed_outside_site_packages_is_not_the_users_code(tmp_path, monkeypatch):
    for name in ("some_library", "some_library_user"):
        (tmp_path / f"{name}.py").touch()
    info = tmp_path / "some_library-1.0.dist-info"
    info.mkdir()
    (info / "RECORD").write_text("some_library.py,,\n")
    monkeypatch.syspath_prepend(tmp_path)
    try:
        assert not is_own(importlib.import_module("some_library"))
        assert is_own(importlib.import_module("some_library_user"))
    finally:
        del sys.modules["some_library"], sys.modules["some_library_user"]
