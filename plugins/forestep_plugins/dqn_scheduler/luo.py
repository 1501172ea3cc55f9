"""`luo-dqn`: the method of Luo (2020), in which a network picks one of six rules at every step."""

from pathlib import Path
from typing import Any, Literal

from forestep.checkpoint import Checkpoint
from forestep.errors import require_extra, require_within
from forestep.jobshop import Plan, Run, Shop
from forestep.jobshop.generate import loaded_shop, luo_shop
from forestep.jobshop.training import TEST_SEEDS, LearningScheduler, ShopSet, ShopTask
from forestep.rl.dense import Dense
from forestep.training.fit import Fit
from forestep_plugins.dqn_scheduler.luo_policy import KIND, network_of, play
from forestep_plugins.dqn_scheduler.models import SHIPPED

_TEST_SHOPS = 10


class LuoDqn(LearningScheduler):
    """A small network sees seven figures of the shop, and picks one of six composite rules."""

    model: Path | None = None
    """A file from `forestep train luo-dqn`; by default the included weights."""

    generator: Literal["luo", "loaded"] = "luo"
    """Training: the kind of generated shop."""
    updates: int = 30_000
    """Training: steps, with one update after each."""
    learning_rate: float = 1e-3

    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        require_within(0, 10**9, updates=self.updates)
        self._dense = network_of(Checkpoint.load(self.model, KIND)) if self.model else None

    def plan(self, shop: Shop, run: Run) -> Plan:
        return play(self._network(), shop, False, run)

    def plan_online(self, shop: Shop, run: Run) -> Plan:
        return play(self._network(), shop, True, run)

    def fit(self, task: ShopTask) -> Fit:
        require_extra("rl", "Training luo-dqn")
        from forestep_plugins.dqn_scheduler.luo_training import fit

        return fit(task, **self.params)

    def with_model(self, checkpoint: Checkpoint) -> "LuoDqn":
        trained = LuoDqn()
        trained._dense = network_of(checkpoint)
        return trained

    def trials(self) -> list[ShopSet]:
        seeds = range(TEST_SEEDS, TEST_SEEDS + _TEST_SHOPS)
        kinds = {
            f"Luo shops, k={k}": [luo_shop(seed, due_factor=k) for seed in seeds]
            for k in (0.5, 1.0, 1.5)
        }
        kinds["loaded shops"] = [loaded_shop(seed) for seed in seeds]
        return [ShopSet(f"synthetic {name}", shops, online=True) for name, shops in kinds.items()]

    def _network(self) -> Dense:
        if self._dense is None:
            self._dense = network_of(Checkpoint.load(SHIPPED / "luo.safetensors", KIND))
        return self._dense
