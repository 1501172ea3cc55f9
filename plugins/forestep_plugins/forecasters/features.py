"""The inputs of the models that learn from all series at once, free of each one's level and size."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from forestep.forecast import Histories, PanelTask
from forestep.forecast.arrays import Floats
from forestep.forecast.data.histories import Schema
from forestep.time import DAY, WEEK, YEAR, ticks
from forestep_plugins.forecasters.decomposition import Adjusted, extended, mean_of, slope_of

_MOST_POINTS = 24
SQUEEZE = 1.5


class Features(NamedTuple):
    """Inputs for some histories, and what a target of 0 and a target of 1 stand for."""

    history: Floats
    """[histories, inputs]"""
    summary: Floats
    """The few of them that say the most."""
    step: Floats
    """[histories, horizon, inputs]: those that differ from step to step."""
    clock: Floats
    """[histories, horizon, inputs]: the calendar as plain numbers, which suit trees."""
    base: Floats
    scale: Floats
    squeeze: Floats

    def target(self, values: Floats) -> Floats:
        """Values as a model learns them. Large ones are squeezed, so that spikes do not rule."""
        return _squeezed((values - self.base) / self.scale, self.squeeze)

    def values(self, target: Floats) -> Floats:
        """The inverse."""
        widest = 5 * self.squeeze
        return self.base + self.scale * self.squeeze * np.sinh(
            target.clip(-widest, widest) / self.squeeze
        )


def _squeezed(scaled: Floats, squeeze: Floats | float) -> Floats:
    return squeeze * np.arcsinh(scaled / squeeze)


def _pooled(values: Floats, most: int) -> Floats:
    """Up to `most` means of neighbours along the second axis, flattened for each history."""
    size = -(-values.shape[1] // most)
    values = values[:, values.shape[1] % size :]
    means: Floats = values.reshape(
        len(values), values.shape[1] // size, size, *values.shape[2:]
    ).mean(2)
    return means.reshape(len(values), -1)


def _back(schema: Schema, lag: int, times: int = 1) -> np.ndarray:
    """For each step ahead, the place from the end of the `times`th known value `lag`s before it."""
    return np.arange(schema.horizon) % lag - times * lag


def _backfilled(past: Floats, season: int) -> Floats:
    """NaN before a series' start, replaced by the value a season later or else by the first."""
    if np.isnan(past[:, 0]).any():
        first = np.isnan(past).argmin(1)[:, None]
        places = np.arange(past.shape[1])
        later = np.where(places < first, first + (places - first) % season, places)
        return np.take_along_axis(past, np.where(later < past.shape[1], later, first), 1)
    return past


def _calendar(histories: Histories, yearly: bool) -> tuple[list[Floats], list[Floats]]:
    """Waves and indicators for a linear model, and plain numbers for trees."""
    time, clock = histories.time(), histories.schema.clock
    if time is None or clock is None:
        return [], []
    moments, smooth, plain = ticks(time), [], []
    if clock.step < DAY:
        plain.append(moments % DAY / DAY)
    if clock.step < WEEK:
        plain.append(day := (moments // DAY + 3) % 7 * 1.0)
        smooth += [1.0 * (day == number) for number in (0, 1, 3, 4, 5, 6)]
    if clock.step == DAY:
        plain.append((time - time.astype("datetime64[M]")) / np.timedelta64(1, "D"))
    if yearly:
        angle = moments % YEAR * (2 * np.pi / YEAR)
        smooth += [wave(k * angle) for k in (1, 2) for wave in (np.sin, np.cos)]
        plain += [angle, np.cos(angle)]
    return smooth, plain


@dataclass(frozen=True)
class Design:
    """How features are made. With many seasons to learn from, a model sees the values themselves.

    With few, it sees them without their season, and corrects a classical decomposition.
    """

    raw: bool
    rows: int
    yearly: bool
    centres: Floats
    spreads: Floats
    """Of the columns that are known ahead, and then of the other covariates."""

    @classmethod
    def of(cls, task: PanelTask) -> Self:
        """The design that suits a task."""
        schema, rows = task.schema, float(np.median(task.lengths))
        season, clock = schema.season, schema.clock
        raw = season >= 5 and rows >= 20 * season and not (clock and clock.step >= WEEK)
        longest = max((one for one in schema.seasons if 3 * one <= rows), default=season)
        back = (
            max(4 * longest, 28 * season * (season < 100)) if raw else max(min(8 * season, 260), 40)
        )
        back = max(min(back, int(rows // season) * season), 8 * season * raw, 2 * season, 4)
        sample = task.latest[:: len(task.lengths) // 200 + 1]
        count = int(min(sample.lengths.max(), 2_000_000 // len(sample)))
        columns = np.concatenate([sample.known(count)[:, :count], sample.covariates(count)], 2)
        columns = columns.reshape(len(sample) * count, -1)
        centres = mean_of(columns, 0)
        spreads = np.sqrt(mean_of((columns - centres) ** 2, 0))
        yearly = bool(clock and clock.step < WEEK and rows * clock.step > 1.3 * YEAR)
        return cls(raw, back, yearly, centres, np.where(spreads > 1e-9, spreads, np.inf))

    def state(self) -> dict[str, np.ndarray]:
        """The fields as arrays."""
        return {f"design.{name}": np.asarray(value) for name, value in vars(self).items()}

    @classmethod
    def restored(cls, state: dict[str, np.ndarray]) -> Self:
        """The inverse of `state`."""
        return cls(
            bool(state["raw"]),
            int(state["rows"]),
            bool(state["yearly"]),
            state["centres"],
            state["spreads"],
        )

    def features(self, histories: Histories) -> Features:
        """The features of some histories."""
        parts = [
            self._features(chunk)
            for chunk in histories.chunks(self.rows + 10 * histories.schema.horizon)
        ]
        return Features(*map(np.concatenate, zip(*parts, strict=True)))

    def _features(self, histories: Histories) -> Features:
        # A count that is mostly 0 needs its mean, which squeezing would pull down.
        squeeze = np.where(histories.intermittent, 30.0, SQUEEZE)[:, None]
        history, summary, step, base, scale = (self._raw if self.raw else self._adjusted)(
            histories, squeeze
        )
        more_history, more_summary, more_step = self._columns(histories)
        smooth, plain = _calendar(histories, self.yearly)
        middle = histories.schema.horizon // 2
        summary = [*summary, *more_summary, histories.categories]
        steps = np.broadcast_to(np.arange(1.0, histories.schema.horizon + 1), base.shape)

        def joined(columns: list[Floats], axis: int) -> Floats:
            whole = np.column_stack(columns) if axis == 1 else np.stack(columns, 2)
            return np.nan_to_num(whole.astype(np.float32), copy=False)  # type: ignore[return-value]

        return Features(
            joined([*history, *more_history, *summary, *(wave[:, middle] for wave in smooth)], 1),
            joined(summary, 1),
            joined([*step, *more_step, *smooth], 2),
            joined([steps, *plain], 2),
            base,
            scale,
            squeeze,
        )

    def _raw(
        self, histories: Histories, squeeze: Floats
    ) -> tuple[list[Floats], list[Floats], list[Floats], Floats, Floats]:
        schema, season = histories.schema, histories.schema.season
        past = _backfilled(histories.cleaned(self.rows), season)
        means = past[:, self.rows % season :].reshape(len(past), -1, season).mean(2)
        base = means[:, -1:] if season > 12 else means[:, -4:].mean(1, keepdims=True)
        deviation = np.abs(past - past.mean(1, keepdims=True)).mean(1, keepdims=True)
        moved = np.nan_to_num(histories.movement(100 * season))[:, None]
        scale = (
            deviation
            + moved
            + 1e-9 * np.abs(base)
            + np.where(histories.intermittent, 0.2 * moved.mean(1) + 0.05, 1e-200)[:, None]
        )
        values, means = (_squeezed((part - base) / scale, squeeze) for part in (past, means))
        longest = max(one for one in schema.seasons if one < self.rows)
        same = [values[:, _back(schema, season, k)] for k in range(1, 8)]
        weeks = [values[:, _back(schema, longest, k)] for k in range(1, self.rows // longest + 1)]
        last = values[:, -1:]
        step = [
            *same[:3],
            same[6],
            np.mean(same, 0),
            np.median(same, 0),
            weeks[0],
            np.mean(weeks, 0),
            np.median(weeks, 0),
        ]
        step += [
            values[:, _back(schema, season) - 1],
            values[:, (_back(schema, season) + 1).clip(max=-1)],
        ]
        latest = values[:, -season:]
        earlier = values[:, -longest - season : -longest]
        history = [
            values[:, -4:],
            _pooled(latest, _MOST_POINTS),
            _pooled(values[:, -2 * season : -season], 12),
            _pooled(earlier, 12),
            means[:, -8:],
            _pooled(values[:, -longest:][:, :season], 12),
        ]
        changes = np.abs(latest - values[:, -2 * season : -season]).mean(1)
        summary = [
            last,
            last - values[:, -1 - season, None],
            last - values[:, -1 - longest, None],
            last - values[:, -2:-1],
            latest.min(1),
            latest.max(1),
            changes,
        ]
        summary += [
            (latest - earlier).mean(1),
            means[:, -1],
            means[:, -2],
            means[:, -7:].mean(1),
            means.mean(1),
            np.arcsinh(base / scale),
        ]
        if season <= 12:
            summary.append(np.log1p((past[:, ::-1] != past[:, -1:]).argmax(1)))
        return history, summary, step, np.repeat(base, schema.horizon, 1), scale

    def _adjusted(
        self, histories: Histories, squeeze: Floats
    ) -> tuple[list[Floats], list[Floats], list[Floats], Floats, Floats]:
        schema, season = histories.schema, histories.schema.season
        adjusted = Adjusted.cut(histories, self.rows)
        path = extended(adjusted.values, schema.horizon)
        level, recent = path[:, :1], max(season, 3)
        changes = np.abs(np.diff(adjusted.values))
        moved = mean_of(np.abs(adjusted.values[:, season:] - adjusted.values[:, :-season]))
        noise = mean_of(changes)
        size = np.abs(mean_of(adjusted.values[:, -recent:]))
        scale = (0.7 * (moved + mean_of(changes[:, -2 * recent :])) + 1e-4 * size + 1e-200)[:, None]
        scale += 0.05 * histories.intermittent[:, None]
        scaled = (adjusted.values - level) / scale
        lacking = max(3 * recent - scaled.shape[1], 0)
        values = _squeezed(
            _backfilled(np.pad(scaled, ((0, 0), (lacking, 0)), constant_values=np.nan), 1), squeeze
        )
        base = adjusted.restored(path)
        slopes = [
            slope_of(scaled[:, -rows:]) * recent
            for rows in (recent, 2 * recent, 4 * recent, self.rows)
        ]
        summary = [
            values[:, -3:],
            *(values[:, -rows:].mean(1) for rows in (recent, 2 * recent)),
            _squeezed(mean_of(scaled), 2.0),
        ]
        summary += [
            *(_squeezed(slope, 2.0) for slope in slopes),
            np.log(histories.lengths.clip(max=self.rows)),
            noise / scale[:, 0],
        ]
        summary += [
            mean_of(changes[:, -recent:]) / scale[:, 0],
            np.log(size / scale[:, 0] + 0.1),
            mean_of(np.sign(np.diff(scaled[:, -4 * recent :]))),
        ]
        step = [(path - level) / scale, _squeezed((base - path) / scale, squeeze)]
        if season > 1:
            blocks = values[:, values.shape[1] % season :].reshape(len(values), -1, season)[:, -3:]
            odd = (blocks - blocks.mean(2, keepdims=True))[..., np.arange(schema.horizon) % season]
            step += [odd[:, -1], odd[:, -2], odd.mean(1)]
        return (
            [_pooled(values[:, -2 * recent :], _MOST_POINTS)],
            summary,
            step,
            base,
            scale * adjusted.times.clip(min=0.3),
        )

    def _columns(self, histories: Histories) -> tuple[list[Floats], list[Floats], list[Floats]]:
        """What the covariates add for the history, for its summary, and for each step."""
        schema, count = histories.schema, len(histories.schema.known)
        season, horizon = schema.season, schema.horizon
        recent = max(season, 4)
        history, summary, step = [], [], []
        if schema.covariates:
            past = (histories.covariates(2 * recent) - self.centres[count:]) / self.spreads[count:]
            past = _squeezed(past, 3.0)
            history += [past[:, -4:].reshape(len(past), -1), _pooled(past, 8)]
            summary += [past[:, -1] - mean_of(past, 1), past[:, -1]]
        if count:
            longest = max((one for one in schema.seasons if one < self.rows), default=recent)
            back = max(longest, 7 * season) if self.raw else 2 * recent
            known = _squeezed(
                (histories.known(back) - self.centres[:count]) / self.spreads[:count], 4.0
            )
            past, ahead = known[:, :back], known[:, back:]
            usual = mean_of(past[:, -recent:], 1)[:, None]
            before = [
                past[:, _back(schema, lag)] for lag in ({season, longest} if self.raw else [season])
            ]
            # Effects often lag, as a building's warmth lags the weather.
            width = max(season // 8, 1)
            sums = np.nan_to_num(known).cumsum(1)
            trailing = (sums[:, back - 1 : -1] - sums[:, back - 1 - width : -1 - width]) / width
            parts = [
                ahead,
                ahead - usual,
                ahead - mean_of(past, 1)[:, None],
                ahead - trailing,
                ahead - past[:, -1:],
                *(ahead - one for one in before),
            ]
            parts += [ahead**2 / 2, (ahead**2 - before[0] ** 2) / 2]
            step += [part[..., place] for part in parts for place in range(count)]
            first = ahead[:, : max(season, 1)] if self.raw else ahead
            history += [_pooled(ahead, min(12, horizon)), _pooled(past[:, -recent:], 6)]
            summary += [
                first.mean(1),
                first.mean(1) - usual[:, 0],
                first.max(1),
                past[:, -1] - usual[:, 0],
            ]
        return history, summary, step


def recency(task: PanelTask, histories: Histories) -> Floats:
    """A weight for each example, which halves over half its series."""
    weights: Floats = 0.5 ** (RECENCY * task.left(histories) / task.lengths[histories.series])
    return weights / weights.mean()


RECENCY = 2.0
