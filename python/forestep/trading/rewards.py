"""Rewards of a trader that chooses, at each close, to be long, short or flat."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forestep import _core
from forestep.errors import ForestepError, blame
from forestep.params import Configurable
from forestep.trading.data.bars import Bars, Floats

Sides = NDArray[np.int8]
BUY, SELL, FLAT = range(3)
SIDES: Sides = np.array([1, -1, 0], np.int8)
"""The side that each action asks for."""


@dataclass(slots=True)
class Steps:
    """Many decisions at once. Each array has a value per decision; sides are +1, -1 or 0."""

    bars: Bars
    index: NDArray[np.int64]
    """The bar at whose close the side was chosen."""
    side: Sides
    held: Sides | None = None
    """The side held until then. This and the next are sure to be given only with `uses_account`."""
    equity_change: Floats | None = None
    """From that close to the next, after costs, by the broker's ledger."""


class Reward(Configurable):
    """Base of reward plugins: write `rewards`."""

    uses_account: ClassVar[bool] = False
    """Whether the reward reads `held` or `equity_change`. The position then joins the state."""

    @property
    def reach(self) -> int:
        """How many bars after a decision its reward reads. Splits keep that far apart."""
        return 1

    def rewards(self, steps: Steps) -> Floats:
        """The reward of each decision."""
        raise NotImplementedError(f"{type(self).__name__} must define rewards(self, steps).")

    def __call__(self, steps: Steps) -> Floats:
        """`rewards`, checked."""
        name = type(self).__name__
        try:
            values = np.asarray(self.rewards(steps), dtype=float)
        except Exception:
            # Entered only on failure: an environment calls this at every step.
            with blame(f"The reward {name}"):
                raise
        if values.shape != steps.index.shape:
            raise ForestepError(
                f"The reward {name} must give {len(steps.index):,} values, one per decision, "
                f"not an array of shape {values.shape}."
            )
        if np.count_nonzero(finite := np.isfinite(values)) < len(values):
            place = finite.argmin()
            raise ForestepError(
                f"The reward {name} is {values[place]} at bar {steps.index[place]}."
            )
        return values


class Judgement(NamedTuple):
    """A run by the candle-body rule."""

    in_market: float
    """The share of decisions that were long or short."""
    hit_rate: float
    """The share of those that were on the candle's side."""
    candle_reward: float
    rewards: Floats
    """Of each decision."""


class CandleBody(Reward):
    """A multiple of |close - open| of the bar `distance` after the decision. It knows no costs."""

    distance: int = 1
    right: float = 1.0
    wrong: float = -2.0
    flat: float = -1.0

    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        if not 1 <= self.distance <= 1_000_000:
            raise ForestepError(f"distance must be 1 to 1,000,000 bars, not {self.distance}.")
        if not math.isfinite(self.right + self.wrong + self.flat):
            raise ForestepError("The multipliers right, wrong and flat must be finite numbers.")

    @property
    def reach(self) -> int:
        return self.distance

    @property
    def rule(self) -> _core.learning.CandleRule:
        """The same in C++, where environments apply it."""
        return _core.learning.CandleRule(self.distance, self.right, self.wrong, self.flat)

    def rewards(self, steps: Steps) -> Floats:
        return self.rule.rewards(steps.bars.open, steps.bars.close, steps.index, steps.side)

    def judge(self, bodies: ArrayLike, positions: ArrayLike) -> Judgement:
        """Judge a run from each bar's close - open, and the position held at its close.

        The first decision falls at the first close, and shows in the second bar's position.
        """
        bodies = np.asarray(bodies, dtype=float)
        labels = bodies[self.distance :]
        sides = np.sign(positions).astype(np.int8)[1 : len(labels) + 1]
        rewards = self.rule.rewards(np.zeros_like(bodies), bodies, np.arange(len(sides)), sides)
        taken = int(np.count_nonzero(sides))
        return Judgement(
            taken / len(sides) if len(sides) else math.nan,
            int(np.count_nonzero(sides * labels > 0)) / taken if taken else math.nan,
            float(rewards.sum()),
            rewards,
        )


class Net(Reward):
    """The change in equity after all costs, from the broker's own ledger."""

    uses_account = True

    def rewards(self, steps: Steps) -> Floats:
        assert steps.equity_change is not None
        return steps.equity_change
