"""Ridge regressions that are fitted to each history alone, whenever it is forecast from."""

import numpy as np

from forestep.forecast import Histories, PanelForecaster, PanelTask
from forestep.forecast.arrays import Floats
from forestep.forecast.data.schema import Schema
from forestep.time import WEEK, YEAR
from forestep_plugins.forecasters.decomposition import mean_of


class _Ridge:
    """Weighted ridge fits on [histories, inputs, rows]. Histories may share the first axis."""

    def __init__(self, inputs: Floats, weights: Floats, penalties: Floats) -> None:
        self._inputs, self._weights, self._penalties = inputs, weights, np.diag(penalties)
        self._weighted = inputs * weights[:, None]
        self._gram = self._weighted @ inputs.swapaxes(1, 2) + 1e-9 * np.eye(len(penalties))

    def solve(self, targets: Floats, usual_miss: Floats | None = None) -> Floats:
        """The coefficients. Penalties count in units of the noise, and are light without it."""
        if usual_miss is None:
            usual_miss = 0.025 * np.sqrt(mean_of(targets**2, 1, self._weights))[:, None]
        gram = self._gram + 1.5 * usual_miss[..., None] ** 2 * self._penalties
        return np.linalg.solve(gram, self._weighted @ targets[..., None])[..., 0].astype(float)

    def misses(self, targets: Floats) -> tuple[Floats, Floats]:
        """The misses of a first fit, and how large one usually is on rows outside the fit."""
        misses = targets - (self.solve(targets)[:, None] @ self._inputs)[:, 0]
        rows = self._weights.sum(1, keepdims=True) + 1e-9
        free = (rows - self._inputs.shape[1]).clip(0.3 * rows)
        return misses, mean_of(np.abs(misses), 1, self._weights)[:, None] * rows / free


class _Scaled:
    """Cleaned values around their mean, in units of their spread, and as logs where that suits."""

    def __init__(self, histories: Histories, rows: int, logs: bool) -> None:
        past = histories.cleaned(rows)
        self.logged = (logs & histories.positive & (np.nanmin(past, 1) > 0.03 * mean_of(past)))[
            :, None
        ]
        np.log(past, out=past, where=self.logged)
        self.centre = mean_of(past)[:, None]
        self.spread = np.sqrt(mean_of((past - self.centre) ** 2))[:, None] + 1e-200
        self.values = (past - self.centre) / self.spread
        known = histories.known(rows).swapaxes(1, 2)
        known -= mean_of(known[..., :rows])[..., None]
        spread = np.sqrt(mean_of(known[..., :rows] ** 2))[..., None]
        self.known = np.nan_to_num(known / np.where(spread > 1e-9, spread, np.inf))

    def restored(self, forecast: Floats) -> Floats:
        low, high = np.nanmin(self.values, 1)[:, None], np.nanmax(self.values, 1)[:, None]
        values: Floats = forecast.clip(2 * low - high, 2 * high - low) * self.spread + self.centre
        return np.exp(values, out=values, where=self.logged)


def _lags(schema: Schema, rows: int) -> list[int]:
    season, lags = schema.season, {1, 2, 3}
    if season > 1:
        lags |= {season - 1, season + 2}
        lags |= {
            k * season + more
            for k in (1, 2, 3, 4, 5, 6)
            for more in (0, 1)
            if (k < 3 or 3 * k * season < rows)
        }
    for longer in schema.seasons[1:]:
        lags |= {longer + more for more in (0, 1, 2, season, season + 1) if 3 * longer < rows}
        lags |= {2 * longer + more for more in (0, 1) if 5 * longer < rows}
    return sorted(lags if season > 1 else range(1, 9))


class Autoregression(PanelForecaster):
    """Each value from the latest ones and those a season back, and from what is known ahead."""

    deterministic = local = uses_known = True
    holds_lock = False
    prior = 0.5

    def _rows(self, task: PanelTask) -> int:
        return int(
            min(task.lengths.max(), max(400, 8 * max(task.schema.seasons, default=1)), 4_000)
        )

    def work(self, task: PanelTask, forecasts: int) -> float | None:
        rows, schema = self._rows(task), task.schema
        lags = _lags(schema, int(np.median(task.lengths)))
        if min(np.median(task.lengths), rows) < lags[-1] + 4 * len(lags):
            return None
        return 2e-8 * forecasts * (rows + schema.horizon) * (len(lags) + 4 * len(schema.known))

    def learn(self, task: PanelTask) -> None:
        self.rows = np.int64(self._rows(task))
        self.lags = np.array(_lags(task.schema, int(np.median(task.lengths))))

    def forecast(self, histories: Histories) -> Floats:
        width = int(self.rows) * len(self.lags)
        return np.concatenate([self._forecast(chunk) for chunk in histories.chunks(width)])

    def _forecast(self, histories: Histories) -> Floats:
        lags, horizon, season = self.lags, histories.schema.horizon, histories.schema.season
        reach = int(lags[-1])
        rows = max(min(int(self.rows), int(histories.lengths.max())), reach + 1)
        scaled = _Scaled(histories, rows, logs=False)
        values = np.nan_to_num(scaled.values)
        # What is known ahead counts now and at the main lags, since its effect is in those values.
        known = [
            scaled.known[..., reach - lag : rows + horizon - lag]
            for lag in sorted({0, 1, season, season + 1})
        ]
        outside = np.concatenate([*known, np.ones((len(values), 1, rows + horizon - reach))], 1)
        inputs = np.stack([values[:, reach - lag : rows - lag] for lag in lags], 1)
        inputs = np.concatenate([inputs, outside[..., :-horizon]], 1)
        weights = ~np.isnan(scaled.values[:, :-reach]) * 0.5 ** np.linspace(3, 0, rows - reach)
        penalties = np.full(inputs.shape[1], 30.0)
        penalties[0] = 1
        misses, usual = _Ridge(inputs, weights, penalties).misses(values[:, reach:])
        weights *= (1.7 * usual / (np.abs(misses) + 1e-300)).clip(1e-3, 1)  # Wild rows count less.
        fitted = _Ridge(inputs, weights, penalties).solve(values[:, reach:], usual)
        path = np.concatenate(
            [values[:, -reach:], (fitted[:, None, len(lags) :] @ outside[..., -horizon:])[:, 0]], 1
        )
        for step in range(reach, reach + horizon):
            path[:, step] += np.vecdot(fitted[:, : len(lags)], path[:, step - lags])
        forecast = scaled.restored(path[:, reach:])
        forecast[histories.lengths < reach + 2 * len(lags)] = np.nan
        return forecast


def _waves(places: Floats, length: float, most: int) -> list[Floats]:
    angles = [2 * np.pi * k * places / length for k in range(1, min(most, int(length // 2)) + 1)]
    return [wave(angle) for angle in angles for wave in (np.sin, np.cos)]


class SeasonalRegression(PanelForecaster):
    """A trend that may bend, waves for the seasons and the year, and what is known ahead."""

    deterministic = local = uses_known = True
    holds_lock = False
    prior = 0.5

    def _sizes(self, task: PanelTask) -> tuple[int, float]:
        """The rows to fit, and the steps in a year where that is a further season to be seen."""
        clock, rows = task.schema.clock, int(task.lengths.max())
        longest, year = max(task.schema.seasons, default=1), 0.0
        if clock and clock.seasons in ((5,), (6,), (7,)):
            year = clock.seasons[0] * YEAR / WEEK
            year *= np.median(task.lengths) > 1.4 * year
        return int(min(rows, max(6 * longest, 4 * year, 120), 2_500)), year

    def work(self, task: PanelTask, forecasts: int) -> float | None:
        rows, year = self._sizes(task)
        schema = task.schema
        if not (year or schema.known or schema.season > 1) or np.median(task.lengths) < max(
            2 * schema.season, 12
        ):
            return None
        inputs = (
            7
            + 2 * len(schema.known)
            + 16 * bool(year)
            + sum(min(one, 20) for one in schema.seasons)
        )
        return forecasts * (rows + schema.horizon) * (1e-8 * inputs if schema.known else 1e-7)

    def learn(self, task: PanelTask) -> None:
        self.rows, self.year = map(np.array, self._sizes(task))

    def forecast(self, histories: Histories) -> Floats:
        rows, schema = int(self.rows), histories.schema
        places = np.arange(1 - rows, schema.horizon + 1, dtype=float)
        # The trend fades as it runs on.
        time = (
            np.where(places > 0, 0.3 * rows * -np.expm1(-places.clip(min=0) / (0.3 * rows)), places)
            / rows
        )
        bends = [np.maximum(time + share, 0) for share in (0.8, 0.6, 0.4, 0.2)]
        waves = [
            wave
            for season in schema.seasons
            if 2 * season <= rows
            for wave in _waves(places, season, 10)
        ]
        waves += _waves(places, float(self.year), 8)
        shared = np.stack([np.ones(len(places)), time, *bends, *waves])
        penalties = np.r_[1e-3, 0.1, np.full(len(bends), 2.0), np.full(len(waves), 15.0)]
        chunks = histories.chunks(shared.size if schema.known else 2 * rows)
        return np.concatenate([self._forecast(chunk, shared, penalties) for chunk in chunks])

    def _forecast(self, histories: Histories, shared: Floats, penalties: Floats) -> Floats:
        rows, horizon = int(self.rows), histories.schema.horizon
        scaled = _Scaled(histories, rows, logs=True)
        squares = (scaled.known.clip(-3, 3) ** 2 - 1) / 2
        inputs = np.broadcast_to(shared, (len(histories), *shared.shape))
        if squares.size:
            inputs = np.concatenate([inputs, scaled.known, squares], 1)
        penalties = np.r_[penalties, np.repeat([4.0, 60.0], squares.shape[1])]
        weights = ~np.isnan(scaled.values) * 0.5 ** np.linspace(1.5, 0, rows)
        if not squares.size and weights.all():
            inputs, weights = inputs[:1], weights[:1]
        ridge, values = _Ridge(inputs[..., :rows], weights, penalties), np.nan_to_num(scaled.values)
        misses, usual = ridge.misses(values)
        # Wild values are drawn in towards the first fit.
        fitted = ridge.solve(values - misses + misses.clip(-2 * usual, 2 * usual), usual)
        line = (fitted[:, None] @ inputs)[:, 0]
        # The latest misses carry on: the last one briefly, and their recent mean for longer.
        misses = scaled.values - line[:, :rows]
        recent = max(histories.schema.season, 4)
        kept = [
            (mean_of(misses[:, lag:] * misses[:, :-lag]) / (mean_of(misses**2) + 1e-12)).clip(
                0, 0.98
            )[:, None]
            for lag in (1, recent)
        ]
        lasting = mean_of(misses[:, -recent:])[:, None] * np.sqrt(kept[1])
        steps = np.arange(1, horizon + 1)
        carried = lasting * 0.8 ** (steps / recent) + (misses[:, -1:] - lasting) * kept[0] ** steps
        forecast = scaled.restored(line[:, rows:] + carried)
        forecast[histories.lengths < max(2 * histories.schema.season, 12)] = np.nan
        return forecast
