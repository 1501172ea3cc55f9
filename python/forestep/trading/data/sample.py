"""Seeded synthetic bars, for trying things out."""

from numbers import Integral

import numpy as np

from forestep.errors import ForestepError, require_within, unknown
from forestep.notes import Kind, Note
from forestep.trading.data.bars import Bars

_NOTE = Note("These bars are synthetic (a seeded random walk), not market data.", Kind.SYNTHETIC)
_STEPS = ("D", "h", "m", "s")
_MOST_BARS = 100_000_000


def sample_bars(
    count: int = 2_000, *, seed: int = 0, symbol: str = "SYNTH", step: str = "D"
) -> Bars:
    """A geometric random walk from 100, with a bar every `step`: "D", "h", "m" or "s".

    Daily bars fall on weekdays. The walk has no edge for a strategy to find.
    """
    if step not in _STEPS:
        raise ForestepError(unknown("step", step, _STEPS))
    if not isinstance(count, Integral) or not isinstance(seed, Integral):
        raise ForestepError(f"count and seed must be whole numbers, not {count!r} and {seed!r}.")
    require_within(1, _MOST_BARS, count=count)
    require_within(0, 2**63 - 1, seed=seed)
    random = np.random.default_rng(seed)
    # Long walks take smaller steps, so that prices stay in an ordinary range.
    scale = min(0.01, 0.7 / np.sqrt(count))
    close = 100 * np.exp(np.cumsum(random.normal(0, scale, count)))
    open = np.concatenate([[100.0], close[:-1]]) * np.exp(random.normal(0, scale / 10, count))
    start, steps = np.datetime64("2015-01-01"), np.arange(count)
    return Bars(
        time=np.busday_offset(start, steps)
        if step == "D"
        else start + steps.astype(f"timedelta64[{step}]"),
        open=open,
        high=np.maximum(open, close) * (1 + random.exponential(scale / 3, count)),
        low=np.minimum(open, close) * (1 - random.exponential(scale / 3, count)),
        close=close,
        volume=np.round(random.lognormal(10, 0.5, count)),
        symbol=symbol,
        notes=[_NOTE],
    )
