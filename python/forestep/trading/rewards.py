"""Rewards of a trader that chooses, at each close, to be long, short or flat."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from forestep.errors import ForestepError, blame
from forestep.params import Configurable
from forestep.trading.bars import Bars, Floats

Sides = NDArray[np.int8]
BUY, SELL, FLAT = range(3)
SIDES: Sides = np.array([1, -1, 0], np.int8)
"""The side that each action asks for. `ACTIONS[side]` is the way back."""
ACTIONS = np.array([FLAT, BUY, SELL])


@dataclass(frozen=True)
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
        with blame(f"The reward {name}"):
            values = np.asarray(self.rewards(steps), dtype=float)
        if values.shape != steps.index.shape:
            raise ForestepError(
                f"The reward {name} must give {len(steps.index):,} values, one per decision, "
                f"not an array of shape {values.shape}."
            )
        if not (finite := np.isfinite(values)).all():
            place = finite.argmin()
            raise ForestepError(
                f"The reward {name} is {values[place]} at bar {steps.index[place]}."
            )
        return values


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
        self._multipliers = np.array([self.flat, self.right, self.wrong])

    @property
    def reach(self) -> int:
        return self.distance

    def bodies(self, steps: Steps) -> Floats:
        """The body of the candle that judges each decision."""
        label = steps.index + self.distance
        bodies: Floats = steps.bars.close[label] - steps.bars.open[label]
        return bodies

    def of(self, body: Any, side: Any) -> Any:
        """The reward of holding `side` against a candle's `body`: numbers, or arrays of them."""
        return self._multipliers[np.where(body < 0, -side, side)] * np.abs(body)

    def rewards(self, steps: Steps) -> Floats:
        rewards: Floats = self.of(self.bodies(steps), steps.side)
        return rewards

    def score(self, bars: Bars, held: Sides, first: int = 0) -> dict[str, float]:
        """Judge a run from bar `first` on, by the side that it `held` at each bar's close.

        `hit_rate` is the share of its long or short bars that were on the candle's side.
        """
        index = np.arange(first, len(bars) - self.distance)
        steps = Steps(bars, index, held[index + 1])
        taken = int(np.count_nonzero(steps.side))
        hits = int(np.count_nonzero(steps.side * self.bodies(steps) > 0))
        return {
            "in_market": taken / len(index) if len(index) else math.nan,
            "hit_rate": hits / taken if taken else math.nan,
            "candle_reward": float(self.rewards(steps).sum()),
        }


class Net(Reward):
    """The change in equity after all costs, from the broker's own ledger."""

    uses_account = True

    def rewards(self, steps: Steps) -> Floats:
        assert steps.equity_change is not None
        return steps.equity_change
