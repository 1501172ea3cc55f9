"""Guarding a backtrader strategy, whose feeds and indicators hold all the bars from the start."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import backtrader as bt

import forestep as fs
from forestep.time import stamp_text
from forestep.trading.guard.cuts import aimed_probes
from forestep.trading.guard.evidence import Evidence
from forestep.trading.guard.outside_data import attributes_used
from forestep.trading.guard.silence import silence
from forestep.trading.guard.status import SWITCH

_PROBES = 6
_WHOLE_LINE = frozenset(("array", "getzero", "getzeroval", "plot", "plotrange"))


def _refuse(reading: str, earlier: str) -> None:
    raise fs.LookAheadError(
        f"Look-ahead: in backtrader {reading} is a bar that has not happened yet, and {earlier} an "
        f"earlier one. To run it regardless, use {SWITCH}."
    )


@functools.cache
def _past_only(kind: Any) -> type:
    class PastOnly(kind):  # type: ignore[misc]
        def __getitem__(self, ago: int) -> Any:
            if ago > 0:
                _refuse(f"[{ago}]", f"[-{ago}]")
            return self.array[self.idx + ago]

        def get(self, ago: int = 0, size: int = 1) -> Any:
            if ago > 0:
                _refuse(f"get(ago={ago})", f"ago=-{ago}")
            return super().get(ago, size)

    return PastOnly


def _indicators(owner: Any) -> Iterator[Any]:
    """All the indicators and line operations of a strategy, and theirs."""
    for indicator in owner.getindicators() if isinstance(owner, bt.LineIterator) else ():
        yield indicator
        yield from _indicators(indicator)


def _may_read_ahead(strategy: Any) -> bool:
    """Whether it has a way to later bars that no index shows."""
    for indicator in _indicators(strategy):
        # One's own indicator may write into earlier bars, as a zigzag does.
        stock = type(indicator).__module__.startswith(("backtrader.ind", "backtrader.line"))
        shifts_back = isinstance(indicator, bt.LineActions) and getattr(indicator, "ago", 0) > 0
        if shifts_back or (isinstance(indicator, bt.Indicator) and not stock):
            return True
    return bool(_WHOLE_LINE & attributes_used(type(strategy)))


class Watch(bt.Analyzer):  # type: ignore[misc]
    """Stops a strategy that indexes a line forwards, and lists what it orders on each step."""

    params = (("steps", None),)

    def start(self) -> None:
        self.may_read_ahead = _may_read_ahead(self.strategy)
        self.orders: list[list[tuple[Any, ...]]] = []
        self._listed = 0
        clocks = {id(feed.lines.datetime) for feed in self.datas}  # Cerebro reads them ahead.
        for owner in (*self.datas, *_indicators(self.strategy)):
            for line in owner.lines:
                if id(line) not in clocks and type(line).__getitem__ is bt.LineBuffer.__getitem__:
                    line.__class__ = _past_only(line.__class__)

    def next(self) -> None:
        new = self.strategy.broker.orders[self._listed :]
        self._listed += len(new)
        self.orders.append([(o.data._name, o.created.size, o.created.price) for o in new])
        if len(self.orders) == self.p.steps:
            self.strategy.env.runstop()


def compare_reruns(
    session: fs.Session,
    records: fs.Records,
    real: Watch,
    rerun: Callable[[fs.Universe, int], Watch],
) -> None:
    """Raise if the orders up to a decision that earned much change with the bars after it."""
    universe, first = session.market.universe, session.market.first_step
    last = min(len(real.orders), len(universe.time) - 1)
    for probe in aimed_probes(Evidence(universe, {}, {}), records.fills, first, last, _PROBES):
        altered = probe._replace(future="mirror", full_length=True).apply(universe)
        try:
            with silence():
                if rerun(altered, probe.cut).orders == real.orders[: probe.cut]:
                    continue
                repeats = rerun(universe, probe.cut).orders == real.orders[: probe.cut]
        except Exception:  # It may need saner bars. That is no look-ahead.
            continue
        name, kept = type(session.strategy).__name__, stamp_text(universe.local_time[probe.cut - 1])
        if not repeats:
            raise fs.UnrepeatableError(
                f"{name} is not repeatable: on the very same bars, its orders differ from run to "
                f"run. Seed its random numbers, or run it unchecked with {SWITCH}."
            )
        raise fs.LookAheadError(
            f"Look-ahead in {name}: what it orders up to {kept} changes when the bars after that "
            "move the other way.\nLook for a line that is shifted back, such as close(1) or "
            "Ichimoku's chikou_span, a read of a line's array, or an indicator that writes into "
            f"earlier bars. To run it regardless, use {SWITCH}."
        )
