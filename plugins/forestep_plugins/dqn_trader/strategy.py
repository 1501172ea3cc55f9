"""The DQN trader as a strategy: its parameters, and trading with a trained model."""

from collections.abc import Mapping
from typing import Any, Literal

from forestep import Bars, Context, ForestepError, registry
from forestep.checkpoint import unnest
from forestep.errors import require_extra
from forestep.params import parameters, parse_assignments
from forestep.trading.learning.accounts import judge, sizing_of
from forestep.trading.learning.learner import Fit, Learner, Task
from forestep.trading.learning.state import FEATURES, SETTLING, Scaler, States
from forestep.trading.results.result import Result
from forestep.trading.rewards import BUY, FLAT, SELL, CandleBody, Reward
from forestep_plugins.dqn_trader.policy import Policy

# What gives the weights their meaning. The other parameters may differ from the model's.
_FIXED = ("history", "features", "hidden", "dueling", "reward")
_BARS_AT_ONCE = 8_192


class DqnTrader(Learner):
    """Long, short or flat at each close, by deep Q-learning. docs/dqn-trader.md has the parameters.

    With `model`, the parameters that are not given are those that it was trained with.
    """

    kind = "dqn-trader"
    bar_by_bar = False
    """When set, it rebuilds each state from the bars seen so far, as live trading must."""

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

    def fit(self, task: Task) -> Fit:
        require_extra("rl", "Training dqn-trader")
        from forestep_plugins.dqn_trader.training import fit

        return fit(self, task)

    def states(self, bars: Bars) -> States:
        """The states of `bars`, scaled as in training."""
        checkpoint = self.checkpoint
        with checkpoint.reading():
            states = States(bars, Scaler(**checkpoint.scaler), self.history, self.features)
        checkpoint.require_schema(states.schema)
        return states

    def setup(self, bars: Bars) -> None:
        if not isinstance(bars, Bars):
            raise ForestepError("dqn-trader trades one symbol: give it one Bars.")
        self._states = self.states(bars)
        with self.checkpoint.reading():
            self._policy = Policy(unnest(self.checkpoint.tensors, "best"), self._states.size)
        # Tracked arrays are checked for look-ahead, which a user's indicator may have.
        for column, name in enumerate(self._states.schema[len(FEATURES) :], start=len(FEATURES)):
            self.track(self._states.values[:, column], f"{name} (scaled)")
        self._size: Mapping[str, Any] = self.sizing()
        self._actions = b""
        self._first = self._stop = 0

    def _looked_up(self, index: int, held: int) -> int:
        if not self._first <= index < self._stop:
            self._first, self._stop = index, min(index + _BARS_AT_ONCE, len(self._states.values))
            self._actions = self._policy.table(self._states, index, self._stop).tobytes()
        return self._actions[3 * (index - self._first) + held]

    def _rebuilt(self, ctx: Context, held: int) -> int:
        # A user's indicator may remember all of the past.
        seen = ctx.history(ctx.index + 1 if self.features else self.history + SETTLING)
        return int(self._policy.table(self.states(seen), len(seen) - 1, len(seen))[0, held])

    def on_bar(self, ctx: Context) -> None:
        position = ctx.position
        held = BUY if position > 0 else SELL if position < 0 else FLAT
        action = self._rebuilt(ctx, held) if self.bar_by_bar else self._looked_up(ctx.index, held)
        if action == held:
            return
        if position:
            ctx.close_position()
        if action != FLAT:
            (ctx.buy if action == BUY else ctx.sell)(**self._size)

    def metrics(self, result: Result) -> Mapping[str, float]:
        judgement = judge(result, self.candle())
        return {"hit_rate": judgement.hit_rate, "candle_reward": judgement.candle_reward}
