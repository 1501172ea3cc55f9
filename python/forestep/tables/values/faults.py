"""A fault that a parser found in a column, before anyone knows its file and line."""

from typing import SupportsInt


class CellError(Exception):
    """`problem` completes a sentence that begins with the cell's text."""

    def __init__(self, row: SupportsInt, problem: str) -> None:
        super().__init__(problem)
        self.row = int(row)
        self.problem = problem


class AmbiguityError(CellError):
    """The cell has two readings, and its column does not say which is meant."""
