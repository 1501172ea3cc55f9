"""The DQN trader's parameters, and what follows from them."""

from typing import Any, Literal

from forestep import Bars, ForestepError, registry
from forestep.params import parse_assignments
from forestep.trading.learning.accounts import sizing_of
from forestep.trading.learning.recalling import RecallingLearner
from forestep.trading.learning.state import Scaler, States
from forestep.trading.rewards import CandleBody, Reward


class TraderSettings(RecallingLearner):
    """What training and trading share."""

    kind = "dqn-trader"
    _fixed = ("history", "features", "hidden", "dueling", "reward")

    history: int = 20
    features: tuple[str, ...] = ()
    reward: str = "candle-body"
    reward_settings: tuple[str, ...] = ()
    distance: int = CandleBody.distance
    right: float = CandleBody.right
    wrong: float = CandleBody.wrong
    flat: float = CandleBody.flat
    target: Literal["same-action", "max"] = "same-action"
    sampler: Literal["recent", "uniform", "prioritised"] = "recent"
    hidden: tuple[int, ...] = (256, 128)
    dueling: bool = False
    double: bool = False
    huber: bool = False
    updates: int = 1_000
    batch: int = 100
    discount: float = 0.9
    learning_rate: float = 1e-3
    sync_every: int = 20
    tau: float = 1.0
    keep: Literal["best", "last"] = "best"
    caution: float = 2.0
    weight: float = 1.0
    qty: float | None = None

    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        if "weight" in params and "qty" not in params:
            self.qty = None  # A model's own quantity would win over the weight.
        self.candle()
        self.sizing()

    def sizing(self) -> dict[str, float]:
        return sizing_of(self.weight, self.qty)

    def candle(self) -> CandleBody:
        return CandleBody(
            distance=self.distance, right=self.right, wrong=self.wrong, flat=self.flat
        )

    def reward_plugin(self) -> Reward:
        """The reward that training maximises."""
        if registry.is_file_reference(self.reward) and "reward" not in self._given:
            # A model file must never be able to make code run.
            raise ForestepError(
                f"To train on with its reward, give it again: -p reward={self.reward}"
            )
        own = self.candle().params if self.reward == "candle-body" else {}
        reward: Reward = registry.create(
            "reward", self.reward, **own | parse_assignments(self.reward_settings)
        )
        return reward

    def states(self, bars: Bars) -> States:
        """The states of `bars`, scaled as in training."""
        checkpoint = self.checkpoint
        with checkpoint.reading():
            states = States(bars, Scaler(**checkpoint.scaler), self.history, self.features)
        checkpoint.require_schema(states.schema)
        return states
