"""The features of the models that learn from all series at once, free of each one's level and size."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from forestep.checkpoint import Arrays
from forestep.forecast import Histories, PanelTask
from forestep.forecast.arrays import Flags, Floats
from forestep.time import WEEK, YEAR
from forestep_plugins.forecasters import inputs
from forestep_plugins.forecasters.decomposition import mean_of

_SQUEEZE, NO_SQUEEZE = 1.5, 30.0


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
        return inputs.squeezed((values - self.base) / self.scale, self.squeeze)

    def values(self, target: Floats) -> Floats:
        """The inverse."""
        scaled: Floats = self.squeeze * np.sinh((target / self.squeeze).clip(-3, 3))
        return self.base + self.scale * scaled


def _joined(columns: inputs.Columns, by_step: bool = False) -> NDArray[Any]:
    if by_step:
        whole = np.stack(columns, 2, dtype=np.float32)
    else:
        whole = np.concatenate(
            [one[:, None] if one.ndim == 1 else one for one in columns], 1, dtype=np.float32
        )
    whole[~np.isfinite(whole)] = 0
    return whole


@dataclass(frozen=True)
class Design:
    """How features are made. With many seasons to learn from, a model sees the `raw` values.

    With few, it sees them without their season, and corrects a classical decomposition.
    """

    raw: bool
    rows: int
    yearly: bool
    centres: Floats
    spreads: Floats
    graded: Flags
    """These three are of the columns that are known ahead, and then of the other covariates."""

    @staticmethod
    def is_raw(task: PanelTask) -> bool:
        """Whether the series have many short seasons."""
        season, clock = task.schema.season, task.schema.clock
        many = season >= 5 and np.median(task.lengths) >= 20 * season
        return bool(many and not (clock and clock.step >= WEEK))

    @classmethod
    def of(cls, task: PanelTask) -> Self:
        """The design that suits a task."""
        schema, rows, raw = task.schema, float(np.median(task.lengths)), cls.is_raw(task)
        season, clock = schema.season, schema.clock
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
        graded = ((columns != 0) & (columns != 1) & ~np.isnan(columns)).any(0)
        yearly = bool(clock and clock.step < WEEK and rows * clock.step > 1.3 * YEAR)
        return cls(raw, back, yearly, centres, np.where(spreads > 1e-9, spreads, np.inf), graded)

    def state(self) -> Arrays:
        """The fields as arrays."""
        return {name: np.asarray(value) for name, value in vars(self).items()}

    @classmethod
    def restored(cls, state: Arrays) -> Self:
        """The inverse of `state`."""
        fields: dict[str, Any] = {
            key: one if one.ndim else one.item() for key, one in state.items()
        }
        return cls(**fields)

    def features(self, histories: Histories) -> Features:
        """The features of some histories."""
        chunks = histories.chunks(self.rows + 10 * histories.schema.horizon)
        return Features(*map(np.concatenate, zip(*map(self._features, chunks), strict=True)))

    def _features(self, histories: Histories) -> Features:
        schema, count = histories.schema, len(histories.schema.known)
        # A count that is mostly 0 needs its mean, which squeezing would pull down.
        squeeze = np.where(histories.intermittent, NO_SQUEEZE, _SQUEEZE)[:, None]
        own, base, scale = (inputs.raw_past if self.raw else inputs.adjusted_past)(
            histories, self.rows, squeeze
        )
        groups, recent = [own], 2 * max(schema.season, 4)
        if schema.covariates:
            past = (histories.covariates(recent) - self.centres[count:]) / self.spreads[count:]
            groups.append(inputs.past_columns(past))
        if count:
            lags = (
                [one for one in schema.seasons if one < self.rows] if self.raw else [schema.season]
            )
            known = histories.known(max(recent, lags[-1], 7 * lags[0] * self.raw))
            known = (known - self.centres[:count]) / self.spreads[:count]
            groups.append(inputs.known_columns(histories, known, lags, self.graded[:count]))
        history, summary, step = (
            [one for group in part for one in group] for part in zip(*groups, strict=True)
        )
        summary.append(histories.categories)
        smooth, plain = inputs.calendar(histories, self.yearly)
        return Features(
            _joined([*history, *summary, *(wave[:, schema.horizon // 2] for wave in smooth)]),
            _joined(summary),
            _joined([*step, *smooth], by_step=True),
            _joined([np.broadcast_to(np.arange(schema.horizon), base.shape), *plain], by_step=True),
            base,
            scale,
            squeeze,
        )
