"""The flags of the commands that read series."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from cyclopts import Parameter

from forestep.cli.common.console import note
from forestep.cli.common.flags import READING, listed
from forestep.cli.common.table_flags import TableFlags
from forestep.errors import ForestepError
from forestep.forecast import Model, Panel, read_panel, sample_series
from forestep.forecast.data.series import MAX_GAP

_COLUMNS = ("column", "id", "future", "covariates", "categories")


@Parameter(name="*", group=READING)
@dataclass(frozen=True, kw_only=True)
class SeriesFlags(TableFlags):
    column: str | None = None
    """The name or number of the column to forecast. Several, separated by commas, are a series each."""
    id: str | None = None
    """The column that tells the series of a long table apart; or several, such as store,item."""
    future: str | None = None
    """Columns that are known ahead. Rows at the end with a blank target carry their coming values."""
    covariates: str | None = None
    """Columns of which only the past is known."""
    categories: str | None = None
    """Columns that describe a whole series, such as its region."""
    holidays: str | None = None
    """The country or region whose public holidays apply, such as DE or AU-VIC."""
    missing: Literal["fill", "zero"] | None = None
    """What a step without a row is: unknown and so filled in; or zero, as in a list of sales,
    where the rows of one step then add up."""
    since: str | None = None
    """Leave out the rows before this date or time, such as 2016-06."""
    until: str | None = None
    """Leave out the rows after this date or time."""
    max_gap: int = MAX_GAP
    """Up to this many missing steps in a row are filled with the value before."""

    def load(self, path: Path | None, model: Model | None, wide: bool = True) -> Panel:
        """Read the series, with the columns that a model was trained on, and say how."""
        settings: dict[str, Any] = {name: getattr(self, name) for name in _COLUMNS}
        if path is None:
            if any(settings.values()) or self.holidays or self.missing:
                raise ForestepError(
                    "Name the file that has these columns: the sample is synthetic."
                )
            whole = Panel.of(sample_series())
        else:
            settings |= {
                "holidays": self.holidays,
                "missing": self.missing,
                "options": self.options(),
            }
            if model:
                whole = model.read(path, max_gap=self.max_gap, **settings)
            else:
                whole = read_panel(path, max_gap=self.max_gap, wide=wide, **settings)
        panel = whole.between(self.since, self.until)
        note(panel.describe(), *panel.notes)
        return panel


def numbers(text: str | None, flag: str, kind: type[Any]) -> list[Any]:
    """The numbers of a comma-separated value."""
    try:
        return [kind(item) for item in listed(text or "")]
    except ValueError:
        example = "24,168" if kind is int else "0.1,0.9"
        raise ForestepError(f"Write {flag} as in {example}, not {text!r}.") from None
