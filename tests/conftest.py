import json
import os
import shutil
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from forestep import registry
from forestep.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# A run in the background inherits an ignored Ctrl-C, which several tests send.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    """The folder of real data, which is not part of the project."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data in ../shared is absent")
    return folder


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*tokens):
        status = main([str(token) for token in tokens])
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def install():
    """Registers plugin records for one test."""
    from forestep import hookimpl

    def add(*plugins, source="test"):
        class Provider:
            @hookimpl
            def forestep_plugins(self):
                return plugins

        registry.installed().add(Provider(), source)

    yield add
    registry.installed.cache_clear()


@pytest.fixture
def distribute(tmp_path_factory, monkeypatch):
    """Lays out an installed package's metadata, with its entry points, for one test."""

    def add(name, points):
        info = tmp_path_factory.mktemp("site") / f"{name}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
        lines = (f"{point} = {module}\n" for point, module in points.items())
        (info / "entry_points.txt").write_text("".join(["[forestep]\n", *lines]))
        monkeypatch.syspath_prepend(info.parent)
        registry.installed.cache_clear()

    yield add
    registry.installed.cache_clear()


@pytest.fixture
def browse(tmp_path):
    """Opens a page in headless Chromium, fails on any console message, and returns its <main>."""
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")

    def open_page(path):
        flags = [
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--enable-logging=stderr",
            "--dump-dom",
        ]
        offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        profile = f"--user-data-dir={tmp_path / 'browser'}"
        done = subprocess.run(
            ["chromium", *flags, *offline, profile, Path(path).resolve().as_uri()],
            env=os.environ | {"LD_PRELOAD": ""},  # Chromium hangs with a sanitizer preloaded.
            capture_output=True,
            text=True,
            timeout=300,
            check=True,
        )
        assert [line for line in done.stderr.splitlines() if ":CONSOLE" in line] == []
        return done.stdout.partition("<main>")[2].partition("</main>")[0]

    return open_page
