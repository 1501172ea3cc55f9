"""The base class of strategies that learn, and what they are given and give back."""

import copy
import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from forestep.checkpoint import Checkpoint
from forestep.errors import ForestepError, blame
from forestep.time import stamp_text
from forestep.trading.data.bars import Bars
from forestep.trading.data.universe import Universe
from forestep.trading.execution.engine import Progress
from forestep.trading.execution.settings import Settings
from forestep.trading.rewards import CandleBody
from forestep.trading.strategy.base import Strategy
from forestep.training.fit import Fit


@dataclass(frozen=True)
class Task:
    """What to learn from. The test bars are never part of it."""

    bars: Bars
    train_end: int
    """`bars[:train_end]` are to train on; the rest only choose among what was learned."""
    settings: Settings = dataclasses.field(default_factory=Settings)
    seed: int = 0
    device: str = "cpu"
    progress: Progress | None = None


class Learner(Strategy):
    """A strategy with a model. Write `fit`, and read `self.checkpoint` where you trade."""

    kind: ClassVar[str | None] = None
    """The kind of checkpoint that `fit` writes. Files of another kind are then refused."""

    model: Path | None = None

    _checkpoint: Checkpoint | None = None
    _shared = ("_checkpoint",)

    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        if self.model is not None:
            self._checkpoint = Checkpoint.load(self.model, self.kind)

    def fit(self, task: Task) -> Fit:
        """Learn, from scratch or, where `has_model`, on from `self.checkpoint`."""
        raise NotImplementedError(f"{type(self).__name__} must define fit(self, task).")

    def sizing(self) -> dict[str, float]:
        """The size of its positions, as a keyword of an order. Baselines trade the same."""
        return {"weight": 1.0}

    def candle(self) -> CandleBody:
        """The rule by which its hit rate and candle reward are counted."""
        return CandleBody()

    @property
    def has_model(self) -> bool:
        return self._checkpoint is not None

    @property
    def checkpoint(self) -> Checkpoint:
        """The trained model: the file `model`, or what `learn` made."""
        if self._checkpoint is None:
            raise ForestepError(
                f"{type(self).__name__} needs a trained model. Make one with `forestep train`, "
                "and name it with -p model=FILE."
            )
        return self._checkpoint

    def seen_until(self, bars: Universe) -> np.datetime64 | None:
        return self._until("seen_until")

    def _until(self, key: str) -> np.datetime64:
        with self.checkpoint.reading():
            return np.datetime64(self.checkpoint.info[key], "us")

    def learn(self, task: Task) -> tuple[Self, Fit]:
        """`fit`, and a copy of this strategy that holds the model and knows which bars it saw."""
        time = task.bars.time
        if not 0 < task.train_end < len(time):
            raise ForestepError(
                f"Learning needs training and validation bars, not {task.train_end:,} and "
                f"{len(time) - task.train_end:,}."
            )
        reached = {"trained_until": time[task.train_end - 1], "seen_until": time[-1]}
        if self.has_model:
            if (trained := self._until("trained_until")) >= time[task.train_end]:
                raise ForestepError(
                    f"{self.checkpoint.source} was trained on bars up to {stamp_text(trained)}, so "
                    f"those from {stamp_text(time[task.train_end])} cannot validate it. Give later "
                    "bars, or a longer training part."
                )
            reached = {key: max(stamp, self._until(key)) for key, stamp in reached.items()}
        name = type(self).__name__
        with blame(name):
            fit = self.clone().fit(task)
        if not isinstance(fit, Fit) or not isinstance(fit.checkpoint, Checkpoint):
            raise ForestepError(f"{name}.fit must return Fit(checkpoint, score).")
        fit.checkpoint.info |= {key: str(stamp) for key, stamp in reached.items()}
        return self.with_model(fit.checkpoint), fit

    def with_model(self, checkpoint: Checkpoint) -> Self:
        """A copy of this strategy that holds what its `learn` made, perhaps in another process."""
        twin = copy.copy(self)
        twin.model, twin._checkpoint = None, checkpoint
        return twin
