"""The step-by-step simulator, for many shops at once."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forestep._core.jobshop import dispatch as core
from forestep.errors import ForestepError, require_within, unknown
from forestep.jobshop.model.arrays import Floats, Ints, frozen
from forestep.jobshop.model.plan import Plan
from forestep.jobshop.model.shop import Shop

FEATURES = core.FEATURES
FORMAT_1_FEATURES = FEATURES[:60]
"""The features that models of release 0.1.0 read."""
WIDTH = core.WIDTH
MAX_WIDTH = core.MAX_WIDTH
RewardName = Literal["sparse", "dense", "mixed"]
_SIDE_WEIGHT = 0.1


def rush_weight(reward: RewardName, rush_penalty: float | None) -> float:
    """What a unit of a rush order's waiting costs: `rush_penalty`, or the reward's default."""
    require_within(0, 10**9, rush_penalty=rush_penalty)
    return _SIDE_WEIGHT * (reward == "mixed") if rush_penalty is None else rush_penalty


class Observation(NamedTuple):
    """What can be done now, with a row per shop. An action is a place on a shop's shortlist."""

    features: NDArray[np.float32]
    """[shop, action, feature], each within -4 and 4; zero where the action is masked."""
    mask: NDArray[np.bool_]
    """[shop, action]: True where allowed. A finished shop allows none."""
    operation: Ints
    machine: Ints
    """[shop, action]: the pair that an action stands for, or -1."""
    now: Floats

    @property
    def done(self) -> NDArray[np.bool_]:
        """Which shops are completely planned."""
        return ~self.mask[:, 0]


class Simulator:
    """Plans shops one (operation, machine) pair at a time.

    Each step shortlists up to `width` pairs, the most promising first. With `online`, an order has
    no effect on observations or rewards until the clock reaches its release. Rewards are in mean
    operation durations:

    - sparse: minus the objective, at the last step, over the operations per machine.
    - dense: minus the rise in an estimate of the objective that is exact at the end.
    - mixed: dense, plus a tenth of the same for the other objective and for the time that rush
      orders have waited.

    `rush_penalty` sets the weight of that waiting under any reward. Where several workers could
    run a pair, it stands for the one who would end first.
    """

    def __init__(
        self,
        shops: Sequence[Shop],
        *,
        online: bool = False,
        reward: RewardName = "mixed",
        rush_penalty: float | None = None,
        width: int = WIDTH,
    ) -> None:
        if reward not in get_args(RewardName):
            raise ForestepError(unknown("reward", reward, get_args(RewardName)))
        require_within(1, MAX_WIDTH, width=width)
        self.shops = list(shops)
        self._reward = reward
        self._rush_weight = rush_weight(reward, rush_penalty)
        self._batch = core.Batch(width)
        self._weights = np.zeros((len(self.shops), 3))
        for place, shop in enumerate(self.shops):
            self._load(place, shop, online)
        self._observe()

    def replace(self, place: int, shop: Shop, *, online: bool = False) -> None:
        """Start another shop in one place, and leave the rest as they are."""
        self._load(range(len(self.shops))[place], shop, online)
        self._observe()

    def step(self, actions: ArrayLike) -> Floats:
        """Take one action in each shop, and return the rewards. Finished shops ignore theirs."""
        running, before = ~self.observation.done, self._costs
        self._batch.step(frozen("actions", actions, np.int32, len(self.shops)))
        self._observe()
        if self._reward == "sparse":
            ended = running & self.observation.done
            rise = self._costs * (ended * [s.machines / s.operations for s in self.shops])[:, None]
        else:
            rise = self._costs - before
        rewards: Floats = -(rise * self._weights).sum(1) / self._unit
        return rewards

    def plan(self, place: int = 0) -> Plan:
        """The plan of a finished shop."""
        return Plan.from_core(self.shops[place], self._batch.plan(range(len(self.shops))[place]))

    def _load(self, place: int, shop: Shop, online: bool) -> None:
        self._batch.load(place, shop.core, online)
        self.shops[place] = shop
        self._weights[place] = _SIDE_WEIGHT if self._reward == "mixed" else 0
        self._weights[place, 2] = self._rush_weight
        self._weights[place, 0 if shop.objective == "makespan" else 1] = 1

    def _observe(self) -> None:
        seen = self._batch.observe()
        mask = seen.operation >= 0
        self.observation = Observation(seen.features, mask, seen.operation, seen.machine, seen.now)
        self._costs = np.column_stack([seen.makespan, seen.tardiness, seen.rush_waiting])
        self._unit = seen.unit
