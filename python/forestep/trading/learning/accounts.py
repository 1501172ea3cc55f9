"""Trading by side: accounts that are told, bar by bar, to be long, short or flat."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from forestep import _core
from forestep.errors import ForestepError
from forestep.trading.data.bars import Bars
from forestep.trading.execution.market import Market
from forestep.trading.learning.state import Rows, Singles
from forestep.trading.results.result import Result
from forestep.trading.rewards import SIDES, CandleBody, Judgement, Reward, Steps
from forestep.trading.strategy.base import Strategy
from forestep.trading.strategy.rules import Rules

# Both keep the work in the processor's cache.
_DECISIONS_AT_ONCE, _BARS_AT_ONCE = 8_192, 128


def sizing_of(weight: float, qty: float | None) -> dict[str, float]:
    """An order's size keyword: `qty` where it is given, or else `weight`."""
    name, size = ("weight", weight) if qty is None else ("qty", qty)
    if not 0 < size < np.inf:
        raise ForestepError(f"{name} must be above 0, not {size}.")
    return {name: size}


def open_accounts(
    market: Market, count: int, sizing: Mapping[str, float]
) -> _core.learning.Accounts:
    """`count` of the backtester's own brokers, stepped together."""
    ((name, size),) = sizing.items()
    return _core.learning.Accounts(market.native, count, _core.trading.SIZINGS.index(name), size)


class FixedSides(Strategy):
    """Takes the given side (+1, -1 or 0) at each bar's close. Its size is an order's keyword."""

    def __init__(self, sides: NDArray[np.integer], **sizing: float) -> None:
        super().__init__()
        self._sides, self._sizing = np.asarray(sides), sizing

    def rules(self, bars: Bars) -> Rules:
        sides = self._sides[: len(bars)]
        return Rules(
            enter=sides > 0,
            exit=sides <= 0,
            enter_short=sides < 0,
            exit_short=sides >= 0,
            **self._sizing,  # type: ignore[arg-type]
        )


def judge(result: Result, candle: CandleBody) -> Judgement:
    """The candle-body reward of a backtest on one symbol, from the positions that it held."""
    (bars,) = result.market.universe.values()
    traded = bars[result.market.first_step :]
    return candle.judge(traded.close - traded.open, result.position())


def all_rewards(reward: Reward, market: Market, rows: Rows, sizing: Mapping[str, float]) -> Singles:
    """The reward of every action at each of `rows`: [rows, action].

    One that `uses_account` gives [rows, action before, action]. Each of those comes from an
    account that was opened a bar earlier, so that all are measured on the same starting cash.
    """
    (bars,) = market.universe.values()
    if reward.uses_account:
        return _account_rewards(
            reward, bars, open_accounts(market, 9 * _BARS_AT_ONCE, sizing), rows
        )
    table = np.empty((len(rows), 3), np.float32)
    for first in range(0, len(rows), _DECISIONS_AT_ONCE):
        part = rows[first : first + _DECISIONS_AT_ONCE]
        for action, side in enumerate(SIDES):
            steps = Steps(bars, part, np.full(len(part), side))
            table[first : first + len(part), action] = reward(steps)
    return table


def _account_rewards(
    reward: Reward, bars: Bars, accounts: _core.learning.Accounts, rows: Rows
) -> Singles:
    everyone = np.arange(9 * _BARS_AT_ONCE)
    before, after = np.divmod(everyone % 9, 3)
    table = np.empty((len(rows), 3, 3), np.float32)
    for first in range(0, len(rows), _BARS_AT_ONCE):
        part = rows[first : first + _BARS_AT_ONCE]
        accounts.reset(everyone, np.resize(part, _BARS_AT_ONCE).repeat(9) - 1)
        accounts.step(before)
        index, held, equity = accounts.step(before)
        change = accounts.step(after)[2] - equity
        rewards = reward(Steps(bars, index, SIDES[after], held, change))
        table[first : first + len(part)] = rewards.reshape(-1, 3, 3)[: len(part)]
    return table
