"""Worker processes end with their parent, and end quietly."""

import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import Future
from types import SimpleNamespace

import pytest

from forestep import workers


@pytest.mark.parametrize("moment", ["while they start", "while they work"])
def test_workers_leave_when_their_parent_is_killed(tmp_path, moment):
    (tmp_path / "parent.py").write_text(
        """
import os, sys, time
from forestep import workers

def job(items):
    time.sleep(600 * (items[0] > 0))

def die(*arguments, **keywords):
    os._exit(9)

if sys.argv[1] == "while they start":
    workers._run_on = die
workers.spread(job, range(4), die, workers=2)
"""
    )
    # The workers share the parent's standard error, which therefore closes once they have left.
    command = [sys.executable, "parent.py", moment]
    done = subprocess.run(command, cwd=tmp_path, stderr=subprocess.PIPE, timeout=300)
    assert done.returncode == 9


def test_on_windows_a_worker_waits_on_its_parents_handle(monkeypatch):
    """There the id of a dead parent stays the same."""
    steps = []
    windows = SimpleNamespace(name="nt", getppid=os.getppid, _exit=steps.append)
    parent = SimpleNamespace(join=lambda: steps.append("parent ended"))
    monkeypatch.setattr(workers, "os", windows)
    monkeypatch.setattr(multiprocessing, "parent_process", lambda: parent)
    workers._leave_with(os.getppid())
    assert steps == ["parent ended", 1]


def test_ctrl_c_cancels_no_future_that_loky_is_about_to_fail(monkeypatch, caplog):
    def interrupt(_):
        raise KeyboardInterrupt

    cancelled = []
    monkeypatch.setattr(Future, "cancel", lambda future: cancelled.append(future))
    with pytest.raises(KeyboardInterrupt):
        workers.spread(lambda items: time.sleep(600 * items[0]), range(99), interrupt, workers=2)
    assert (cancelled, caplog.text) == ([], "")
