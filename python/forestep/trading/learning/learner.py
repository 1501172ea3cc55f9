"""The base class of strategies that learn, and what they are given and give back."""

import copy
import dataclasses
import numbers
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self, cast

import numpy as np

from forestep.checkpoint import Checkpoint
from forestep.errors import ForestepError, blame
from forestep.files import StrPath
from forestep.time import stamp_text
from forestep.trading.data.universe import Universe
from forestep.trading.execution.engine import Progress
from forestep.trading.execution.settings import Settings
from forestep.trading.rewards import CandleBody
from forestep.trading.strategy.base import Strategy
from forestep.trading.strategy.isolation import isolated
from forestep.training.fit import Fit


@dataclass(frozen=True)
class Task:
    """What to learn from. The test bars are never part of it."""

    bars: Any
    """The `Bars`, or the `Universe` of a portfolio or of a strategy that defines `weights`."""
    train_end: int
    """The time steps before this are to train on; the rest only choose among what was learned."""
    settings: Settings = dataclasses.field(default_factory=Settings)
    seed: int = 0
    device: str = "cpu"
    progress: Progress | None = None
    gap: int = 0
    """The walk-forward test's gap in time steps, which is how far a label may look ahead."""

    @property
    def training(self) -> slice:
        """The rows to fit on. The last `gap` are purged, as their labels reach into validation."""
        return slice(0, max(self.train_end - self.gap, 0))

    @property
    def validation(self) -> slice:
        """The rows to score on."""
        return slice(self.train_end, len(self.bars.time))


@dataclass
class _HeldModel(Checkpoint):
    """A model of another library. It stays in memory, since loading a pickle would run code."""

    held: Any = None

    def save(self, path: StrPath) -> None:
        raise ForestepError(
            f"A {type(self.held).__name__} cannot be saved as a model file. Test it with "
            "walk-forward, or have fit return its numbers in a Checkpoint."
        )


class Learner(Strategy):
    """A strategy with a model. Write `fit`, and read `self.checkpoint` where you trade.

    In a walk-forward test the model may be any object, such as one of scikit-learn or LightGBM:
    return it as `Fit(model, score)`, and read it as `self.fitted`.
    """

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

    @property
    def fitted(self) -> Any:
        """The model that `fit` returned."""
        checkpoint = self.checkpoint
        return checkpoint.held if isinstance(checkpoint, _HeldModel) else checkpoint

    def seen_until(self, bars: Universe) -> np.datetime64 | None:
        return self._until("seen_until")

    def _until(self, key: str) -> np.datetime64:
        with self.checkpoint.reading():
            return np.datetime64(str(self.checkpoint.info[key]), "us")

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
        with blame(name), isolated(twin := self.clone()):
            fit = twin.fit(task)
        if not isinstance(fit, Fit) or not isinstance(fit.score, numbers.Real | np.ndarray):
            raise ForestepError(f"{name}.fit must return Fit(checkpoint, score).")
        if not isinstance(model := cast(object, fit.checkpoint), Checkpoint):
            fit = dataclasses.replace(fit, checkpoint=_HeldModel(name, {}, held=model))
        fit.checkpoint.info |= {key: str(stamp) for key, stamp in reached.items()}
        return self.with_model(fit.checkpoint), fit

    def with_model(self, checkpoint: Checkpoint) -> Self:
        """A copy of this strategy that holds what its `learn` made, perhaps in another process."""
        twin = copy.copy(self)
        twin.model, twin._checkpoint = None, checkpoint
        return twin
