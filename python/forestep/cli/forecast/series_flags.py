"""The flags of the commands that read a series."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cyclopts import Parameter

from forestep.cli.common.console import note
from forestep.cli.common.flags import READING
from forestep.cli.common.table_flags import TableFlags
from forestep.errors import ForestepError
from forestep.forecast import Model, Series, read_series, sample_series
from forestep.forecast.data.series import MAX_GAP


@Parameter(name="*", group=READING)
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

    def load(
        self, path: Path | None, model: Model | None, covariates: Sequence[str] = ()
    ) -> Series:
        """Read a series, with the columns that a model was trained on, and say how."""
        if path is None:
            if covariates or self.column:
                raise ForestepError(
                    "Name the file that has these columns: the sample is synthetic."
                )
            whole = sample_series()
        else:
            layout = model.layout if model else None
            whole = read_series(
                path,
                self.column or (layout.column if layout else None),
                covariates=covariates or (layout.covariates if layout else ()),
                max_gap=self.max_gap,
                options=self.options(),
                clock=layout.clock if layout else None,
            )
        series = whole.between(self.since, self.until)
        note(series.describe(), *series.notes)
        return series
