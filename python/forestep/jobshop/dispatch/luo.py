"""The decision process of Luo (2020): seven features, and six composite rules as actions."""

from forestep._core.jobshop import dispatch as core
from forestep.errors import ForestepError
from forestep.jobshop.model.arrays import Floats
from forestep.jobshop.model.plan import Plan
from forestep.jobshop.model.shop import Shop
from forestep.jobshop.solve.run import Run

LUO_FEATURES = (
    "utilisation_mean",
    "utilisation_deviation",
    "operations_done",
    "order_done_mean",
    "order_done_deviation",
    "expected_tardiness_rate",
    "actual_tardiness_rate",
)
LUO_RULES = 6


class LuoSimulator:
    """Plans one shop rule by rule. An order counts once the clock has reached its release."""

    def __init__(self, shop: Shop, *, online: bool = False, seed: int = 0) -> None:
        self.shop = shop
        self._simulator = core.LuoSimulator(shop.core, online, Run(seed=seed).seed)

    @property
    def features(self) -> Floats:
        """The values of `LUO_FEATURES`, each from 0 to 1."""
        return self._simulator.features()

    @property
    def done(self) -> bool:
        """Whether every operation is planned."""
        return self._simulator.done()

    def step(self, rule: int) -> int:
        """Plan one operation by a rule, counted from 0, and return the reward: -1, 0 or 1."""
        if rule not in range(LUO_RULES):
            raise ForestepError(f"A rule is from 0 to {LUO_RULES - 1}, not {rule}.")
        return self._simulator.step(rule)

    def finish(self) -> None:
        """Plan all that is left by `mwkr` or `atc`, which is much quicker."""
        self._simulator.finish()

    def plan(self) -> Plan:
        """The finished plan."""
        return Plan.from_core(self.shop, self._simulator.plan())
