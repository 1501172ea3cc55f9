"""Rebuilds a paper account from its journal."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from forestep.errors import ForestepError
from forestep.time import stamp_text
from forestep.trading.data.bars import Bars
from forestep.trading.guard.silence import silence
from forestep.trading.live.growing import between, joined
from forestep.trading.live.session import LiveSession
from forestep.trading.paper.journal import Journal
from forestep.trading.strategy.context import Fill

Starter = Callable[[Mapping[str, Bars], Mapping[str, Any]], LiveSession]


def fill_row(fill: Fill) -> tuple[Any, ...]:
    """A fill as the journal keeps it."""
    time = stamp_text(fill.time)
    return time, fill.symbol, fill.qty, fill.price, fill.fee, fill.reason, fill.tag


def push(
    session: LiveSession,
    bars: Mapping[str, Bars],
    delistings: Sequence[Sequence[str]],
    *,
    together: bool = False,
) -> list[Fill]:
    """Trade bars, and delist each symbol after the step that ends at the time given with it."""
    fills, done = [], None
    for symbol, end in [*sorted(delistings, key=lambda one: np.datetime64(one[1])), (None, None)]:
        until = None if end is None else np.datetime64(end)
        if part := between(bars, done, until):
            fills += session.push(part, together=together)
        if symbol is not None:
            session.delist(symbol)
        done = until
    return fills


def _same(row: Sequence[Any], saved: Sequence[Any]) -> bool:
    # Another processor may round the last digits of an indicator differently.
    return all(
        math.isclose(one, other, rel_tol=1e-9)
        if isinstance(other, float) and isinstance(one, float)
        else one == other
        for one, other in zip(row, saved, strict=True)
    )


def resumed(journal: Journal, start: Starter) -> LiveSession:
    """The session as it stood when the journal was last written."""
    state, saved = journal.state, journal.fills()
    bars = {symbol: joined(parts) for symbol, parts in journal.bars().items()}
    counts = state["opening"]["bars"]
    history = {symbol: bars[symbol][:count] for symbol, count in counts.items()}
    later = {symbol: bars[symbol][count:] for symbol, count in counts.items()}
    # Where no past signal has ever changed, the array code need run only once.
    for together in (False,) if state.get("look_aheads") else (True, False):
        with silence():  # What the strategy prints has been seen.
            session = start(history, state["opening"])
            fills = push(session, later, state.get("delistings", []), together=together)
        rows = [fill_row(fill) for fill in (*session.opening_fills, *fills)]
        if len(rows) == len(saved) and all(map(_same, rows, saved)):
            return session
    number = next(
        (n for n, pair in enumerate(zip(rows, saved, strict=False)) if not _same(*pair)), None
    )
    number = min(len(rows), len(saved)) if number is None else number
    time = (saved if number < len(saved) else rows)[number][0]
    raise ForestepError(
        f"Cannot go on with {journal.path}: on its own bars the strategy now trades differently, "
        f"from {time} on. It draws unseeded random numbers, or something that it or a setting reads "
        "has changed. Go back to that, or start a new journal."
    )
