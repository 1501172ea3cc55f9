import errno
from pathlib import Path

import pytest

from forestep import ForestepError
from forestep.files import all_or_nothing, atomic_write, check_outputs, write_bytes


def test_a_full_disk_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "plan.csv"
    path.write_text("old")

    def write_half():
        with atomic_write(path) as draft:
            draft.write_text("ha")
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(ForestepError, match=r"Cannot write .*plan\.csv: No space left"):
        write_half()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("plan.csv", "old")]


def test_an_input_is_recognised_through_a_link_or_its_folder(tmp_path):
    (tmp_path / "bars.csv").write_text("data")
    (tmp_path / "link.csv").symlink_to("bars.csv")
    for output, source in (("link.csv", "bars.csv"), ("bars.csv", ".")):
        with pytest.raises(ForestepError, match="also an input"):
            check_outputs([tmp_path / output], [tmp_path / source])


@pytest.mark.parametrize("failing", ["write_bytes", "replace"])
def test_several_files_are_written_all_or_none(tmp_path, monkeypatch, failing):
    old, new, last = (tmp_path / name for name in ("old", "new", "last"))
    old.write_text("old")
    working = getattr(Path, failing)

    def fail_on_the_last(path, argument):
        if argument in (b"last", last):
            raise OSError(errno.ENOSPC, "No space left on device")
        return working(path, argument)

    def write_all():
        with all_or_nothing():
            for path in (old, new, last):
                write_bytes(path, path.name.encode() * (1 + (path == old)))

    with monkeypatch.context() as patch:
        patch.setattr(Path, failing, fail_on_the_last)
        with pytest.raises(ForestepError, match="No space left"):
            write_all()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("old", "old")]
    write_all()
    assert sorted(file.read_text() for file in tmp_path.iterdir()) == ["last", "new", "oldold"]
