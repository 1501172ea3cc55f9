"""The flags of the commands that read a series."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cyclopts import Parameter

from forestep.cli.table_input import TableFlags
from forestep.errors import ForestepError
from forestep.forecast import Model, Series, read_series, sample_series
from forestep.forecast.series import MAX_GAP


@Parameter(name="*", group="Reading files")
@dataclass(frozen=True, kw_only=True)
class SeriesFlags(TableFlags):
    column: str | None = None
    """The name or number of the column to forecast."""
    since: str | None = None
    """Leave out the rows before this date or time, such as 2016-06."""
    until: str | None = None
    """Leave out the rows after this date or time."""
    max_gap: int = MAX_GAP
    """Up to this many missing steps in a row are filled with the value before."""


def load_series(
    path: Path | None, flags: SeriesFlags, model: Model | None, covariates: Sequence[str] = ()
) -> Series:
    """A file's series or the synthetic sample, with the columns that a model was trained on."""
    if path is None:
        if covariates or flags.column:
            raise ForestepError("Name the file that has these columns: the sample is synthetic.")
        return sample_series().between(flags.since, flags.until)
    layout = model.layout if model else None
    series = read_series(
        path,
        flags.column or (layout.column if layout else None),
        covariates=covariates or (layout.covariates if layout else ()),
        max_gap=flags.max_gap,
        options=flags.options(),
        clock=layout.clock if layout else None,
    )
    return series.between(flags.since, flags.until)
