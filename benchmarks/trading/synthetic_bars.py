"""Bars with a known edge, for checking that a learner finds it."""

import numpy as np

from forestep import Bars


def sine_bars(
    count: int, *, period: float = 40, noise: float = 0.02, seed: int = 0
) -> tuple[Bars, float]:
    """Hourly bars along a sine of amplitude 1, and the share of bodies on the side that it implies.

    Each body is the sine's own step plus noise, so no forecast can beat that share.
    """
    random = np.random.default_rng(seed)
    steps = np.diff(np.sin(2 * np.pi * (np.arange(count + 1) + 0.3) / period))
    bodies = steps + random.normal(0, noise, count)
    prices = 100 + np.concatenate([[0], bodies.cumsum()])
    open, close = prices[:-1], prices[1:]
    bars = Bars(
        time=np.datetime64("2020-01-01") + np.arange(count).astype("timedelta64[h]"),
        open=open,
        high=np.maximum(open, close) + random.exponential(noise, count),
        low=np.minimum(open, close) - random.exponential(noise, count),
        close=close,
        volume=random.integers(500, 1_500, count),
        symbol="SINE",
    )
    return bars, float(np.mean(np.sign(bodies) == np.sign(steps)))
