import errno

import pytest

from forestep import ForestepError
from forestep.files import atomic_write, check_outputs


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
