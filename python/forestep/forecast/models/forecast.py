"""The values that follow each series, as tables."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from forestep.forecast.arrays import Floats
from forestep.forecast.data.future import future_stamps
from forestep.forecast.data.panel import Panel
from forestep.forecast.evaluation.outlook import Outlook
from forestep.time import DAY, HOUR, ticks

if TYPE_CHECKING:
    import polars as pl


def future_times(panel: Panel, count: int) -> dict[str, "pl.Series"]:
    """The column `time`, as the source had it: dates, plain times or times in a zone.

    Where only offsets are known, the last one is kept. A frame holds none but whole hours, so any
    other gives `time` in UTC and `local_time` beside it.
    """
    import polars as pl

    stamps = [future_stamps(series, count) for series in panel]
    clock, zone = panel.series[0].clock, panel.series[0].zone
    if clock is None or None in stamps:
        return {}
    time, local = (np.concatenate(part) for part in zip(*filter(None, stamps), strict=True))
    if clock.step >= DAY and not (ticks(local) % DAY).any():
        return {"time": pl.Series(local).dt.date()}
    if zone is None:
        return {"time": pl.Series(local)}
    utc = pl.Series(time).dt.replace_time_zone("UTC")
    if "/" in zone:
        return {"time": utc.dt.convert_time_zone(zone)}
    offsets = ticks(local) - ticks(time)
    hours, rest = divmod(int(offsets[-1]), HOUR)
    if rest or np.ptp(offsets) or not -12 <= hours <= 14:
        return {"time": utc, "local_time": pl.Series(local)}
    return {"time": utc.dt.convert_time_zone(f"Etc/GMT{-hours:+}") if hours else utc}


def _to_pandas(frame: "pl.DataFrame") -> Any:
    """Column by column, since polars' own conversion needs pyarrow."""
    import pandas as pd

    table = pd.DataFrame({column.name: column.to_numpy() for column in frame})
    for column in frame:
        if zone := getattr(column.dtype, "time_zone", None):
            table[column.name] = table[column.name].dt.tz_localize("UTC").dt.tz_convert(zone)
    return table


@dataclass(frozen=True, repr=False)
class Forecast:
    """The values after the end of each series. Its tables are pandas frames if the input was one."""

    panel: Panel
    outlook: Outlook
    """The whole distribution, which also gives paths to simulate on."""
    level: float
    quantiles: tuple[float, ...]
    evaluation: dict[str, Any]
    """What the model is made of, and how it scored in training."""
    diagnostics: dict[str, Any]
    """Of the rows that are new to the model or, where these are few, of its test."""
    unseen: dict[str, Any] | None
    """The scores on the rows that are new to the model, where there are enough."""
    decisions: Mapping[str | None, float] = field(default_factory=dict)
    """The decision for each series' next step, if the model makes any."""
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<Forecast of {self.panel.describe()}>\n{self.frame}"

    @property
    def decision(self) -> float | None:
        """The decision for the next step of a single series."""
        return next(iter(self.decisions.values())) if len(self.decisions) == 1 else None

    def _figures(self, forecast: Floats, quantiles: Floats) -> dict[str, Floats]:
        lower, upper, *others = quantiles.reshape(forecast.size, -1).T
        point = forecast.ravel()
        named = {f"q{level:g}": one for level, one in zip(self.quantiles, others, strict=True)}
        return {
            "forecast": point,
            "lower": np.minimum(lower, point),
            "upper": np.maximum(upper, point),
            **named,
        }

    @property
    def _levels(self) -> list[float]:
        return [(1 - self.level) / 2, (1 + self.level) / 2, *self.quantiles]

    def _ids(self, each: int) -> dict[str, "pl.Series"]:
        import polars as pl

        if self.panel.ids == [None]:
            return {}
        ids = pl.Series(self.panel.ids).cast(pl.Int64 if self.panel.numbered else pl.String)
        return {"id": ids.gather(np.repeat(np.arange(len(ids)), each))}

    @cached_property
    def frame(self) -> "pl.DataFrame":
        """`table` as a polars frame, whatever the input was."""
        import polars as pl

        count, horizon = self.outlook.forecast.shape
        figures = self._figures(self.outlook.forecast, self.outlook.quantiles(self._levels))
        steps = {"step": np.tile(np.arange(1, horizon + 1), count)}
        return pl.DataFrame(
            self._ids(horizon) | steps | future_times(self.panel, horizon) | figures
        )

    @cached_property
    def totals_frame(self) -> "pl.DataFrame":
        """`totals` as a polars frame, whatever the input was."""
        import polars as pl

        figures = self._figures(self.outlook.forecast.sum(1), self.outlook.totals(self._levels))
        decided = {"decision": list(self.decisions.values())} if self.decisions else {}
        return pl.DataFrame(self._ids(1) | figures | decided)

    @property
    def table(self) -> Any:
        """A row for each step: `step`, `time`, `forecast`, `lower` and `upper`.

        Many series add `id`, and quantiles `q0.1` and so on. Without timestamps there is no `time`.
        """
        return _to_pandas(self.frame) if self.panel.from_pandas else self.frame

    @property
    def totals(self) -> Any:
        """A row for each series: the sum over the horizon, with its own interval and quantiles."""
        return _to_pandas(self.totals_frame) if self.panel.from_pandas else self.totals_frame
