"""What a model reads: its horizon, its seasons and its columns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

from forestep.errors import ForestepError
from forestep.forecast.data.future import HOLIDAY_COLUMNS, LABEL, known_names, source_columns
from forestep.forecast.data.panel import Panel
from forestep.forecast.data.seasons import find_seasons
from forestep.forecast.data.series import Series
from forestep.time import Frequency

_MOST_LABELS = 40


def saved_fields(saved: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a schema or a layout as they were before JSON took their tuples and clock."""
    fields = {name: tuple(one) if isinstance(one, list) else one for name, one in saved.items()}
    return fields | {
        "clock": None if saved["clock"] is None else Frequency.from_dict(saved["clock"])
    }


def require_covariates(names: Sequence[str], series: Series) -> None:
    """Refuse a series whose covariates cannot be those of a model."""
    if len(series.covariates) != len(names):
        wanted = ", ".join(names) or "none"
        raise ForestepError(f"The model's covariates are: {wanted}. The series has others.")


@dataclass(frozen=True)
class Schema:
    """The inputs of a model: how far it forecasts, the seasons, and the columns that it reads."""

    column: str
    horizon: int
    seasons: tuple[int, ...] = ()
    clock: Frequency | None = None
    covariates: tuple[str, ...] = ()
    known: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    id_columns: tuple[str, ...] = ()
    holidays: str | None = None
    sources: tuple[str, ...] = ()
    missing: Literal["fill", "zero"] | None = None
    """This and `sources` say how the table was read, so that the next one is read alike."""

    @classmethod
    def of(cls, panel: Panel, horizon: int, season: int | Sequence[int] | None = None) -> Self:
        """The schema of a panel. Its seasons are found unless they are given."""
        first = panel.series[0]
        labels = Counter(f"{k}{LABEL}{v}" for one in panel for k, v in one.categories.items())
        return cls(
            panel.name,
            horizon,
            find_seasons(panel.series, season),
            first.clock,
            tuple(first.covariates),
            known_names(first),
            tuple(label for label, _ in labels.most_common(_MOST_LABELS)),
            panel.id_columns,
            first.holidays,
            (panel.name,) if panel.sources is None else panel.sources,
            panel.missing,
        )

    @property
    def season(self) -> int:
        """The shortest season, or 1."""
        return self.seasons[0] if self.seasons else 1

    @property
    def given_ahead(self) -> list[str]:
        """The known columns that the table supplies."""
        return [name for name in self.known if not (self.holidays and name in HOLIDAY_COLUMNS)]

    def require(self, series: Series) -> None:
        """Refuse a series with another step, or other columns, than the model was trained on."""
        if series.holidays and not self.holidays:
            raise ForestepError("The model was trained without holidays. Train it again with them.")
        if self.clock and series.clock:
            self.clock.require(series.clock, series.title)
        require_covariates(self.covariates, series)
        sources = source_columns(self.known)
        if extra := [name for name in source_columns(series.known) if name not in sources]:
            raise ForestepError(f"The model was trained without {extra[0]}. Train it again.")
