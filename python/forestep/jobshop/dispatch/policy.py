"""A scoring network that plans a whole shop inside the C++ simulator."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forestep._core.jobshop import dispatch as core
from forestep._core.network import Dense
from forestep.errors import ForestepError, require_within
from forestep.jobshop.dispatch.simulator import FEATURES, FORMAT_1_FEATURES, MAX_WIDTH, WIDTH
from forestep.jobshop.model.plan import Plan
from forestep.jobshop.model.shop import Shop
from forestep.jobshop.solve.run import Run


class Comparisons(NamedTuple):
    """Pairs of actions in one state: a policy's own, and another.

    The three costs say how much dearer the other one turned out, in mean operation durations.
    """

    features: NDArray[np.float32]
    """[comparison, own or other, feature]"""
    objective: NDArray[np.float32]
    capacity: NDArray[np.float32]
    """Machine time lost to idling, changeovers and slow machines; zero for the makespan."""
    rush_waiting: NDArray[np.float32]
    pressure: NDArray[np.float32]
    """In that state, the weight of the orders that were likely to be late, per machine."""


class Policy:
    """Dense layers with ReLU between them, from a candidate's `FEATURES` to its score.

    A layer is `(weights [outputs, inputs], bias [outputs])`, and the last has one output. The
    network chooses among the first `width` pairs of the simulator's shortlist.
    """

    def __init__(
        self, layers: Sequence[tuple[ArrayLike, ArrayLike]], *, width: int = WIDTH
    ) -> None:
        require_within(1, MAX_WIDTH, width=width)
        self._width = width
        self._network = Dense([np.asarray(part, np.float32) for layer in layers for part in layer])
        if self._network.outputs != 1 or self._network.inputs not in (
            len(FEATURES),
            len(FORMAT_1_FEATURES),
        ):
            raise ForestepError(f"A policy maps {len(FEATURES)} features to one score.")

    def plan(
        self,
        shop: Shop,
        *,
        online: bool = False,
        temperature: float = 0.0,
        seed: int = 0,
        seconds: float | None = None,
    ) -> Plan:
        """Take the best score at every step, or draw from softmax(score / temperature).

        Where `seconds` would not last, `mwkr` or `atc` plans the rest. Other threads run meanwhile.
        """
        run = Run(seconds, seed)
        found, by_rule = core.play(
            self._network, shop.core, online, self._width, temperature, run.seed, run.limit
        )
        plan = Plan.from_core(shop, found)
        plan.by_rule = by_rule
        return plan

    def compare(
        self,
        shop: Shop,
        *,
        online: bool = False,
        seed: int = 0,
        noise: float = 0.0,
        lookahead: float = 10,
    ) -> Comparisons:
        """Plan a shop, and roll out close alternatives to each choice into the same future.

        For tardiness a rollout lasts `lookahead` mean operations, and ends in an estimate. With
        `math.inf` it runs to the end of the plan. `noise` is the most that chance adds to a score.
        """
        found = core.compare_actions(
            self._network, shop.core, online, self._width, Run(seed=seed).seed, noise, lookahead
        )
        features = found.features.reshape(-1, 2, len(FEATURES))
        return Comparisons(
            features, found.objective, found.capacity, found.rush_waiting, found.pressure
        )
