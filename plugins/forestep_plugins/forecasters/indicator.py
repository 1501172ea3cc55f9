"""A saved forecaster as an indicator."""

import numpy as np

from forestep import ForestepError
from forestep.files import StrPath
from forestep.forecast import Model, make_series
from forestep.forecast.arrays import Floats
from forestep.trading import Bars

_FIELDS = ("open", "high", "low", "close", "volume")


def _field(column: str) -> str | None:
    name = column.strip("<> ").lower()
    return name if name in _FIELDS else None


def forecast(bars: Bars, model: StrPath | Model, step: int = 1) -> Floats:
    """At each bar, a saved model's forecast for `step` bars later.

    It is NaN on the bars that the model learnt from, where it would know the future. The model
    reads the field that its column is named after, or else the close.
    """
    if not isinstance(bars, Bars):
        raise ForestepError("The forecast indicator needs the bars themselves, for their times.")
    trained = model if isinstance(model, Model) else Model.load(model)
    layout = trained.layout
    if layout.clock is None:
        raise ForestepError(
            "This model was trained without timestamps, so the bars that it has learnt from "
            "cannot be left out. Train it on a series that has them."
        )
    fields = {name: field for name in layout.covariates if (field := _field(name))}
    if missing := [name for name in layout.covariates if name not in fields]:
        raise ForestepError(f"The model needs {', '.join(missing)}, which bars do not have.")
    forecasts = np.full(len(bars), np.nan)
    # Of bars that share a step only the first counts: their mean would hold a later price.
    own = np.diff(layout.clock.positions(bars.time, bars.local_time), prepend=-1) > 0
    if len(bars) > 12 and own.mean() < 0.8:
        raise ForestepError(f"The model was trained on steps of {layout.clock}; these are shorter.")
    if own.sum() >= 2:
        series = make_series(
            getattr(bars, _field(layout.column) or "close")[own],
            bars.time[own],
            name=bars.symbol,
            covariates={name: getattr(bars, field)[own] for name, field in fields.items()},
            local_time=bars.local_time[own],
            clock=layout.clock,
        )
        forecasts[own] = trained.rolling(series, step)[series.observed]
    return forecasts
