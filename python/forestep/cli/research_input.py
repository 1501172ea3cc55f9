"""The flags that sweeps and walk-forward tests share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from forestep import registry
from forestep.files import check_outputs
from forestep.params import parse_assignments
from forestep.trading.research.grid import parse_grid

GuardFlag = Annotated[
    bool,
    Parameter(negative="--no-guard", help="Rerun the strategy to see that it reads no later bar."),
]
Ranges = Annotated[
    tuple[str, ...],
    Parameter(
        name=("--param", "-p"),
        help="Values to try: fast=5:50:5 (both ends included), fast=5,10,20, or with --samples "
        "stop=0.5..3. A single value is fixed.",
        show_default=False,
    ),
]


@Parameter(name="*", group="Choosing parameters")
@dataclass(frozen=True, kw_only=True)
class SearchFlags:
    where: str | None = None
    """Try only the sets that meet this, such as "fast < slow"."""
    samples: int | None = None
    """Try so many sets, drawn at random."""
    seed: int = 0
    """The seed of those draws, and of any training."""
    objective: str = "sharpe"
    """The figure that ranks the trials. --objective=-NAME asks for the lowest."""


def load_grid(
    name: str, ranges: Sequence[str], bars: Sequence[Path], outputs: Sequence[Path | None]
) -> tuple[type, dict[str, Any]]:
    """The strategy's class and the grid, once it is clear that no output replaces an input."""
    typed = parse_assignments(ranges)
    parts = {part: part for text in typed.values() for part in text.split(",")}
    check_outputs(outputs, [*bars, *registry.source_files(name, parts)])
    strategy = registry.load("strategy", name)
    return strategy, parse_grid(strategy, typed)
