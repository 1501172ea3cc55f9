"""The DQN trader's parameters, and what follows from them."""

from typing import Any, Literal

from forestep import Bars, ForestepError, registry
from forestep.params import parameters, parse_assignments
from forestep.trading.learning.accounts import sizing_of
from forestep.trading.learning.learner import Learner
from forestep.trading.learning.state import Scaler, States
from forestep.trading.rewards import CandleBody, Reward

# What gives the weights their meaning. The other parameters may differ from the model's.
_FIXED = ("history", "features", "hidden", "dueling", "reward")


class TraderSettings(Learner):
    """What training and trading share."""

    kind = "dqn-trader"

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
        self._given = set(params)
        if self.has_model:
            self._adopt_settings()
        self.candle()
        self.sizing()

    def _adopt_settings(self) -> None:
        declared, checkpoint = parameters(type(self)), self.checkpoint
        for name in (checkpoint.settings.keys() & declared.keys()) - {"model"}:
            trained = declared[name].convert(checkpoint.settings[name])
            if name not in self._given:
                if name != "qty" or "weight" not in self._given:
                    setattr(self, name, trained)
            elif name in _FIXED and getattr(self, name) != trained:
                raise ForestepError(
                    f"{checkpoint.source} has another feature schema or network: it was trained "
                    f"with {name}={trained!r}, not {getattr(self, name)!r}."
                )

    def settings(self) -> dict[str, Any]:
        """Every parameter but `model`, as the checkpoint keeps them."""
        return {name: getattr(self, name) for name in parameters(type(self)) if name != "model"}

    @property
    def params(self) -> dict[str, Any]:
        """The parameters that were given; the defaults and the model settle the rest."""
        return {name: value for name, value in super().params.items() if name in self._given}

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
