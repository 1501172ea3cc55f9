"""The base classes of forecaster plugins, and what they are given to learn from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from forestep.checkpoint import Arrays
from forestep.errors import ForestepError, blame
from forestep.forecast.arrays import Floats
from forestep.forecast.data.windows import Layout, Span, Windows
from forestep.forecast.models.rewards import ForecastReward, NegativeRmse
from forestep.params import Configurable
from forestep.training.driver import Progress, part_of

Predict = Callable[[Windows], Floats]
_MOST_VALIDATED = 10_000


@dataclass(frozen=True)
class Task:
    """All that a forecaster may learn from. No row of the test span is in it."""

    train: Span
    validation: Span
    reward: ForecastReward = field(default_factory=NegativeRmse)
    seed: int = 0
    device: str = "cpu"
    progress: Progress | None = None

    @property
    def layout(self) -> Layout:
        """The window, the horizon and the scaler."""
        return self.train.layout

    def part(self, start: float, end: float) -> Self:
        """The same task for a piece of the work, whose progress runs from `start` to `end` of 1."""
        return replace(self, progress=part_of(self.progress, start, end))

    def rewards(self, predict: Predict) -> Floats:
        """What each validation window earns under a way of forecasting."""
        earned = []
        for chunk in self.validation.sample(_MOST_VALIDATED).chunks():
            windows = chunk.windows()
            earned.append(self.reward(predict(windows), chunk.targets(), windows.last))
        return np.concatenate(earned)


class Stage(NamedTuple):
    """One step of training, to be scored apart, and whether the final model kept its change."""

    name: str
    predict: Predict
    kept: bool


class Forecaster(Configurable):
    """Learns from a `Task`, and maps windows to the values that follow them."""

    deterministic: ClassVar[bool] = False
    """Whether the seed makes no difference, so that one run does for all seeds."""
    follows_reward: ClassVar[bool] = True
    """False where it has a loss of its own. A reward that would be ignored is then refused."""

    @property
    def reads_windows(self) -> bool:
        """Whether it defines `predict`."""
        return type(self).predict is not Forecaster.predict

    def fit(self, task: Task) -> None:
        """Learn from `task.train`, and make every choice on `task.validation`."""

    def refit(self, task: Task) -> None:
        """Once it has been scored, learn from all rows. The default is to fit anew.

        `task.validation` is then the end of `task.train`, so keep the choices that `fit` made.
        """
        self.fit(task)

    def resume(self, task: Task) -> None:
        """Learn on from a restored state. The default is to fit anew."""
        self.fit(task)

    def predict(self, windows: Windows) -> Floats:
        """The scaled values after each window: [windows, horizon]."""
        raise NotImplementedError

    def stages(self) -> list[Stage]:
        """The steps of the last fit, where it had several."""
        return []

    def state(self) -> Arrays:
        """What to save. The default is every attribute that holds NumPy numbers."""
        return {
            name: np.asarray(value)
            for name, value in vars(self).items()
            if isinstance(value, np.ndarray | np.number)
        }

    def restore(self, state: Mapping[str, NDArray[Any]], layout: Layout) -> None:
        """Take back what `state` returned."""
        vars(self).update(state)


def predict_span(predict: Predict, span: Span, name: str = "The forecaster") -> Floats:
    """Checked forecasts for every window of a span, in the user's units: [windows, horizon]."""
    forecasts, done = np.empty((len(span), span.layout.horizon)), 0
    for chunk in span.chunks():
        windows, own = chunk.windows(), forecasts[done : done + len(chunk)]
        with blame(name):
            scaled = np.asarray(predict(windows), dtype=float)
        if scaled.shape != own.shape:
            raise ForestepError(
                f"{name} must predict an array of shape {own.shape}, a row for each window, not "
                f"{scaled.shape}."
            )
        if not chunk.unscale(scaled, own):
            raise ForestepError(f"{name} predicted NaN or infinite values.")
        done += len(chunk)
    return forecasts


def clearly_better(candidate: Floats, incumbent: Floats, overlap: int = 1) -> bool:
    """Whether rewards in time order beat others by more than twice the standard error.

    Neighbouring windows share `overlap` targets, so the error is taken over blocks of them. One
    standard error is enough for a gain of over a quarter: a short span can prove no more.
    """
    gains = candidate - incumbent
    blocks = min(max(len(gains) // overlap, 4), 20)
    if len(gains) < blocks:
        return False
    means = np.array([block.mean() for block in np.array_split(gains, blocks)])
    large = len(gains) >= 4 * overlap and gains.mean() > 0.25 * np.abs(incumbent).mean()
    return bool(means.mean() > (1 if large else 2) * means.std(ddof=1) / np.sqrt(blocks))
