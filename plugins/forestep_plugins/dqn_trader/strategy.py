"""The DQN trader as a strategy: trading with a trained model."""

from collections.abc import Mapping
from typing import Any

from forestep import Bars, Context, ForestepError
from forestep.checkpoint import unnest
from forestep.errors import require_extra
from forestep.time import length_text
from forestep.trading.data.universe import Universe
from forestep.trading.learning.accounts import judge
from forestep.trading.learning.learner import Task
from forestep.trading.learning.policies import action_held, change_side, track_added
from forestep.trading.learning.state import SETTLING
from forestep.trading.results.result import Result
from forestep.training.fit import Fit
from forestep_plugins.dqn_trader.policy import Policy
from forestep_plugins.dqn_trader.settings import TraderSettings

_BARS_AT_ONCE = 8_192
_UNNAMED = "asset"


class DqnTrader(TraderSettings):
    """Long, short or flat at each close, by deep Q-learning. docs/dqn-trader.md has the parameters.

    With `model`, the parameters that are not given are those that it was trained with.
    """

    bar_by_bar = False
    """When set, it rebuilds each state from the bars seen so far, as live trading must."""

    def fit(self, task: Task) -> Fit:
        require_extra("rl", "Training dqn-trader")
        from forestep_plugins.dqn_trader.training import fit

        return fit(self, task)

    def model_notes(self, bars: Universe) -> list[str]:
        info, given, notes = self.checkpoint.info, bars[bars.symbols[0]], []
        symbol, length = str(info.get("symbol") or _UNNAMED), int(given.interval.astype(int))
        if _UNNAMED not in (symbol, given.symbol) and symbol.casefold() != given.symbol.casefold():
            notes.append(
                f"The model was trained on {symbol}, but these bars are of {given.symbol}. Its "
                "features are in that symbol's price units, so its test says nothing about another."
            )
        with self.checkpoint.reading():
            trained = int(info.get("bar_microseconds") or 0)
        if trained and length and trained != length:
            notes.append(
                f"The model was trained on bars of {length_text(trained)}, but these are bars of "
                f"{length_text(length)}. Its test says nothing about them."
            )
        return notes

    def setup(self, bars: Bars) -> None:
        if not isinstance(bars, Bars):
            raise ForestepError("dqn-trader trades one symbol: give it one Bars.")
        self._states = self.states(bars)
        with self.checkpoint.reading():
            self._policy = Policy(unnest(self.checkpoint.tensors, "best"), self._states.size)
        track_added(self, self._states)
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
        held = action_held(ctx)
        action = self._rebuilt(ctx, held) if self.bar_by_bar else self._looked_up(ctx.index, held)
        if action != held:
            change_side(ctx, action, self._size)

    def metrics(self, result: Result) -> Mapping[str, float]:
        judgement = judge(result, self.candle())
        return {"hit_rate": judgement.hit_rate, "candle_reward": judgement.candle_reward}
