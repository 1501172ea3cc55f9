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


def signal_bars(count: int, symbols: int, edge: float, seed: int = 0) -> dict[str, Bars]:
    """Daily random walks with a common factor, and a column `signal` that changes slowly.

    `edge` is the signal's correlation with the next day's return; 0 leaves pure noise.
    """
    random = np.random.default_rng(seed)
    signal = random.normal(size=(count, symbols))
    for day in range(1, count):
        signal[day] = 0.9 * signal[day - 1] + 0.19**0.5 * signal[day]
    noise = 0.8 * random.normal(size=(count, symbols)) + 0.6 * random.normal(size=(count, 1))
    returns = 0.01 * (edge * np.roll(signal, 1, 0) + (1 - edge**2) ** 0.5 * noise)
    prices = 100 * np.vstack([np.ones(symbols), 1 + returns]).cumprod(0)
    return {
        (name := f"S{place}"): Bars(
            time=np.datetime64("2005-01-01") + np.arange(count),
            open=own[:-1],
            high=np.maximum(own[:-1], own[1:]),
            low=np.minimum(own[:-1], own[1:]),
            close=own[1:],
            symbol=name,
        ).with_columns(signal=signal[:, place])
        for place, own in enumerate(prices.T)
    }
