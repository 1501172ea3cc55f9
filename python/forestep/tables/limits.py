"""How large a table may be. Each limit is far above real use."""

from forestep.errors import ForestepError

MAX_BYTES = 8 * 10**9
MAX_UNPACKED_BYTES = 2 * 10**9
MAX_LINE_BYTES = 4_000_000
MAX_ROWS = 100_000_000
MAX_COLUMNS = 50_000
MAX_SHEET_CELLS = 50_000_000
MAX_CELLS = 1_000_000_000


def check_limit(source: str, amount: int, limit: int, what: str) -> None:
    """Refuse a source that holds more than `limit` of something."""
    if amount > limit:
        raise ForestepError(f"{source}: past the limit of {limit:,} {what}. Split the file.")


def check_shape(source: str, rows: int, columns: int) -> None:
    """Refuse a table with too many rows, columns or cells."""
    check_limit(source, rows, MAX_ROWS, "rows")
    check_limit(source, columns, MAX_COLUMNS, "columns")
    check_limit(source, rows * columns, MAX_CELLS, "cells")
