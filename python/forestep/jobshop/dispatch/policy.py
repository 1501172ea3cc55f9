"""A scoring network that plans a whole shop inside the C++ simulator."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from forestep._core.jobshop import dispatch as core
from forestep._core.network import Dense
from forestep.errors import ForestepError
from forestep.jobshop.model.plan import Plan
from forestep.jobshop.model.shop import Shop
from forestep.jobshop.solve.run import Run


class Policy:
    """Dense layers with ReLU between them, from a candidate's `FEATURES` to its score.

    A layer is `(weights [outputs, inputs], bias [outputs])`, and the last has one output.
    """

    def __init__(self, layers: Sequence[tuple[ArrayLike, ArrayLike]]) -> None:
        self._network = Dense([np.asarray(part, np.float32) for layer in layers for part in layer])
        if (self._network.inputs, self._network.outputs) != (len(core.FEATURES), 1):
            raise ForestepError(f"A policy maps {len(core.FEATURES)} features to one score.")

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
        arrays, by_rule = core.play(
            self._network, shop.core, online, temperature, run.seed, run.limit
        )
        return Plan(shop, *arrays, by_rule=by_rule)
