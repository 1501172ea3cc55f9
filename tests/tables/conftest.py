import pytest

from forestep.tables import TIME_WORDS, ReadOptions, read_table

WORDS = {**TIME_WORDS, "order": ("job",), "machine": (), "duration": ("dauer", "minutes*")}


@pytest.fixture
def table(tmp_path):
    """Saves text or bytes, and reads them."""

    def read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, WORDS, ReadOptions(**options))

    return read
