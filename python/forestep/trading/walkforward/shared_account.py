"""One account that strategies trade in turn, which is how test windows become one result."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from forestep._core import trading as core
from forestep.trading.execution.engine import Engine, Session
from forestep.trading.execution.market import Market
from forestep.trading.results.result import Result
from forestep.trading.strategy.base import Strategy
from forestep.trading.strategy.context import Context
from forestep.trading.strategy.isolation import isolated
from forestep.trading.strategy.signals import Decisions, blame_strategy, decide, has_callbacks


class Leg(NamedTuple):
    """A strategy, and the first time step at whose close it decides."""

    step: int
    strategy: Strategy


class _SharedAccount(Session):
    """Arrays take over the positions that they find. Callbacks start flat, as their state does."""

    def __init__(
        self, legs: Sequence[Leg], market: Market, isolation: contextlib.ExitStack
    ) -> None:
        self.market = market
        self._isolation = isolation
        self._handover_orders: set[int] = set()
        self._decided: dict[int, Decisions] = {}
        self._waiting = list(reversed(legs))
        self._step = self._taken_over = market.first_step
        decisions = self._take_next()
        super().__init__(self.strategy, market, decisions)

    def _take_next(self) -> Decisions:
        self._taken_over, blueprint = self._waiting.pop()
        self.strategy = blueprint.clone()
        self._isolation.close()
        self._isolation.enter_context(isolated(self.strategy))
        if has_callbacks(type(blueprint)):
            return decide(self.strategy, self.market.universe)
        if id(blueprint) not in self._decided:
            self._decided[id(blueprint)] = decide(self.strategy, self.market.universe)
        returns = any(leg.strategy is blueprint for leg in self._waiting)
        return self._decided[id(blueprint)] if returns else self._decided.pop(id(blueprint))

    def _leave(self, context: Context) -> None:
        context.cancel()
        for place in range(len(context.symbols)):
            if order := self.run.close_position(place, True):
                self._handover_orders.add(order)
                self.tags[order] = "handover"

    def advance(self, steps: int) -> bool:
        if not self._waiting:
            return super().advance(steps)
        ahead = self._waiting[-1].step - self._step
        if ahead > 1 or not self.context:
            steps = min(steps, ahead - bool(self.context))
            super().advance(steps)
        else:
            steps = 1
            self.run.advance(steps, self._leave, *self.callbacks()[1:])
        self._step += steps
        if steps == ahead:
            self.run.clear_decisions()
            self._take_next().load(self.run, self.market.universe)
        return True

    def report_fill(self, fill: core.Fill) -> None:
        if fill.step > self._taken_over and fill.order not in self._handover_orders:
            super().report_fill(fill)


def run_legs(legs: Sequence[Leg], market: Market, name: str) -> Result:
    """Trade the market with each leg's strategy until the next one's step."""
    with contextlib.ExitStack() as isolation:
        account = _SharedAccount(legs, market, isolation)
        try:
            with blame_strategy(account.strategy):
                records = Engine().trade(account, None)
        finally:
            if account.context:
                account.context.release()
    result = Result(market, records, name, {}, account.tags, strategy=account.strategy)
    result.rerun = lambda other: run_legs(legs, other, name)
    return result
