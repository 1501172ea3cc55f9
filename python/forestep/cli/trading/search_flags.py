"""The flags that sweeps and walk-forward tests share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from forestep import registry
from forestep.cli.common.flags import CHOOSING, Assignments, Seed
from forestep.params import parse_assignments
from forestep.trading.sweeps.grid import parse_grid

Ranges = Annotated[
    Assignments,
    Parameter(
        group=CHOOSING,
        help="Values to try: fast=5:50:5 (both ends included), fast=5,10,20, or with --samples "
        "stop=0.5..3. A single value is fixed.",
    ),
]


@Parameter(name="*", group=CHOOSING)
@dataclass(frozen=True, kw_only=True)
class SearchFlags:
    where: str | None = None
    """Try only the sets that meet this, such as "fast < slow"."""
    samples: int | None = None
    """Try so many sets, drawn at random."""
    seed: Seed = 0
    objective: str = "sharpe"
    """The figure that ranks the trials. --objective=-NAME asks for the lowest."""


def load_grid(name: str, ranges: Sequence[str]) -> tuple[type, dict[str, Any]]:
    """The strategy's class, and the values to try."""
    strategy = registry.load("strategy", name)
    return strategy, parse_grid(strategy, parse_assignments(ranges))
