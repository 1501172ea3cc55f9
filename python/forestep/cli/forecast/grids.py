"""The tables of forecasting in the terminal."""

from collections.abc import Iterable

from forestep.cli.common.console import print_table
from forestep.forecast.evaluation.summary import Grid


def print_grids(grids: Iterable[Grid]) -> None:
    """Each table under its title and its caption."""
    for grid in grids:
        print(f"\n{grid.title}")
        if grid.caption:
            print(grid.caption)
        print_table(grid.header, grid.rows)
