"""The classical methods, from statsforecast. Each is fitted to the history that it is given."""

import contextlib
import warnings
from typing import Any, ClassVar

import numpy as np

from forestep.forecast import Histories, PanelForecaster, PanelTask
from forestep.forecast.arrays import Floats
from forestep_plugins.forecasters.decomposition import Adjusted

_LONGEST_SEASON = 24
_FEW_SERIES = 30
_USUAL_ROWS = 100


def _models() -> Any:
    from statsforecast import models

    return models


class Statistical(PanelForecaster):
    """A method's parameters are fitted at a series' first origin, and kept for its later ones."""

    deterministic = local = True
    seconds_each: ClassVar[float]
    """Of a fit to a hundred values."""

    def model(self, seasons: tuple[int, ...]) -> Any:
        """The library's model."""
        raise NotImplementedError

    def adjusts(self, task: PanelTask) -> bool:
        """Whether the season is taken out before, and put back after."""
        return task.schema.season > _LONGEST_SEASON

    def rows_for(self, task: PanelTask) -> int:
        """How many of the latest values it reads."""
        return max(300, 8 * task.schema.season)

    def work(self, task: PanelTask, forecasts: int) -> float | None:
        if task.latest.intermittent.all():
            return None
        rows = np.minimum(task.lengths, self.rows_for(task)).mean() / _USUAL_ROWS
        return float(max(rows, 0.7) * (self.seconds_each * len(task.lengths) + 2e-4 * forecasts))

    def learn(self, task: PanelTask) -> None:
        self.rows, self.adjusted = np.int64(self.rows_for(task)), np.array(self.adjusts(task))

    def forecast(self, histories: Histories) -> Floats:
        schema, parts = histories.schema, []
        fitted: Any = None
        fitted_to = -1
        for chunk in histories.chunks(int(self.rows)):
            adjusted = Adjusted.cut(chunk, int(self.rows), None if self.adjusted else 1)
            forecast = np.full((len(chunk), schema.horizon), np.nan)
            for place, (series, row) in enumerate(zip(chunk.series, adjusted.values, strict=True)):
                values = row[~np.isnan(row)]
                seasons = tuple(one for one in schema.seasons if 2 * one <= len(values))
                if len(values) < 6 or not np.ptp(values) or (schema.seasons and not seasons):
                    continue
                # The library raises plain exceptions for series that a method cannot fit.
                with warnings.catch_warnings(action="ignore"), contextlib.suppress(Exception):
                    if series == fitted_to and hasattr(fitted, "forward"):
                        forecast[place] = fitted.forward(values, schema.horizon)["mean"]
                    else:
                        fitted = self.model(() if self.adjusted else seasons).fit(values)
                        fitted_to, forecast[place] = series, fitted.predict(schema.horizon)["mean"]
            # Now and then a fit explodes.
            low, high = (
                np.nanmin(adjusted.values, 1)[:, None],
                np.nanmax(adjusted.values, 1)[:, None],
            )
            forecast[(np.abs(forecast - (low + high) / 2) > 4 * (high - low)).any(1)] = np.nan
            parts.append(adjusted.restored(forecast))
        return np.concatenate(parts)


def _first(seasons: tuple[int, ...]) -> int:
    return seasons[0] if seasons else 1


class Ets(Statistical):
    """Exponential smoothing: in the seasonal form that fits best, or else with a damped trend."""

    seconds_each = 0.0013

    def adjusts(self, task: PanelTask) -> bool:
        # The seasonal forms take forty times as long.
        return len(task.lengths) > _FEW_SERIES or task.schema.season > 12

    def work(self, task: PanelTask, forecasts: int) -> float | None:
        plain = super().work(task, forecasts)
        return plain and plain * (1 if self.adjusts(task) or task.schema.season == 1 else 40)

    def model(self, seasons: tuple[int, ...]) -> Any:
        return _models().AutoETS(seasons[0]) if seasons else _models().AutoETS(1, "AAN", True)


class Theta(Statistical):
    """The dynamic optimised Theta method."""

    seconds_each = 0.0033

    def model(self, seasons: tuple[int, ...]) -> Any:
        return _models().DynamicOptimizedTheta(_first(seasons))


class Ces(Statistical):
    """Complex exponential smoothing in the form that fits best (AutoCES)."""

    seconds_each = 0.0028

    def model(self, seasons: tuple[int, ...]) -> Any:
        return _models().AutoCES(_first(seasons))


class Mstl(Statistical):
    """A loess decomposition into several seasons, with exponential smoothing of the rest."""

    seconds_each = 0.01

    def adjusts(self, task: PanelTask) -> bool:
        return False

    def rows_for(self, task: PanelTask) -> int:
        return min(max(300, 4 * max(task.schema.seasons, default=1)), 5_000)

    def work(self, task: PanelTask, forecasts: int) -> float | None:
        schema, plain = task.schema, super().work(task, 70 * forecasts)
        return plain if len(schema.seasons) > 1 or schema.season > _LONGEST_SEASON else None

    def model(self, seasons: tuple[int, ...]) -> Any:
        return _models().MSTL(list(seasons))


class Intermittent(Statistical):
    """A method for demand that is often 0. It forecasts the mean rate."""

    seconds_each = 2e-5
    prior = 0.7

    def adjusts(self, task: PanelTask) -> bool:
        return False

    def work(self, task: PanelTask, forecasts: int) -> float | None:
        return 2e-4 * forecasts if task.latest.intermittent.any() else None


class Croston(Intermittent):
    """Croston's method with the Syntetos-Boylan correction."""

    def model(self, seasons: tuple[int, ...]) -> Any:
        return _models().CrostonSBA()


class Tsb(Intermittent):
    """Teunter, Syntetos and Babai's method, whose forecast fades when an item stops selling."""

    def model(self, seasons: tuple[int, ...]) -> Any:
        return _models().TSB(alpha_d=0.1, alpha_p=0.05)


class Imapa(Intermittent):
    """Exponential smoothing at several levels of aggregation (IMAPA)."""

    def model(self, seasons: tuple[int, ...]) -> Any:
        return _models().IMAPA()
