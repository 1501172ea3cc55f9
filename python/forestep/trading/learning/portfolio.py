"""What an agent sees of a portfolio, and how its actions become target weights."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forestep import _core
from forestep import indicators as ta
from forestep.errors import ForestepError, require_within
from forestep.trading.data.bars import Bars, Floats
from forestep.trading.data.universe import Universe
from forestep.trading.execution.market import Market
from forestep.trading.learning.state import Rows, Scaler, Singles, added_features

Flags = NDArray[np.bool_]
_VOLATILITY_BARS = 20
_RETURN_BARS = (1, 5, 20, 60)
FEATURES = (*(f"return {bars}" for bars in _RETURN_BARS), "volatility")


def _own_features(bars: Bars, extra: Sequence[str]) -> dict[str, Floats]:
    """Returns in units of their volatility, which are alike across symbols, prices and years."""
    bars = bars.split_adjusted()
    before = np.abs(np.r_[bars.close[:1], bars.close[:-1]])
    change = np.diff(bars.close, prepend=bars.close[:1])
    returns = np.divide(change, before, out=np.zeros(len(bars)), where=before > 0)
    volatility = np.sqrt(np.maximum(ta.sma(returns**2, _VOLATILITY_BARS), 1e-12))
    totals = returns.cumsum()
    scaled = [
        (totals - totals[(np.arange(len(bars)) - count).clip(min=0)]) / (volatility * count**0.5)
        for count in _RETURN_BARS
    ]
    return dict(zip(FEATURES, [*scaled, np.log(volatility)], strict=True)) | added_features(
        bars, extra
    )


class PortfolioStates:
    """Each symbol's scaled features at each time step. A missing value counts as the usual one.

    `scaler` is a fitted one, or the number of leading steps to fit one on. All symbols share it.
    """

    def __init__(self, universe: Universe, scaler: Scaler | int, extra: Sequence[str] = ()) -> None:
        own = {symbol: _own_features(bars, extra) for symbol, bars in universe.items() if len(bars)}
        self.schema = list(next(iter(own.values())))
        shape = len(universe.time), len(universe)
        self.values: Singles = np.empty((*shape, len(self.schema)), np.float32)
        """[steps, symbols, features]"""
        for place, name in enumerate(self.schema):
            self.values[..., place] = universe.matrix(lambda bars: own[bars.symbol][name])  # noqa: B023
        members = universe.matrix(lambda bars: bars.columns.get("member", np.ones(len(bars))))
        self.tradable: Flags = ~np.isnan(self.values[..., 0]) & (members == 1)
        """[steps, symbols]: whether a symbol has enough bars behind it, and is a member."""
        if isinstance(scaler, int):
            scaler = _fitted(self.values[:scaler][self.tradable[:scaler]], self.schema)
        self.scaler = scaler
        scaler.apply(self.values.reshape(-1, len(self.schema)))
        self.values[np.isnan(self.values) | ~self.tradable[..., None]] = 0

    def steps(self, start: int, stop: int) -> Rows:
        """The steps from `start` to before `stop`, less those before anything can be traded."""
        begun = np.logical_or.accumulate(self.tradable.any(1))
        return start + np.flatnonzero(begun[start:stop])

    def at(self, steps: Rows, weights: Floats) -> Singles:
        """[steps, symbols, features and then the weight held]"""
        held = weights.clip(-10, 10)[..., None]
        return np.concatenate([self.values[steps], held], -1, dtype=np.float32)


def _fitted(rows: Singles, schema: Sequence[str]) -> Scaler:
    if not len(rows):
        raise ForestepError(
            f"The training bars are too few: a symbol needs over {_VOLATILITY_BARS}."
        )
    for name, column in zip(schema, rows.T, strict=True):
        if not np.isfinite(column).any():
            raise ForestepError(f"The feature {name} has no value on the training bars.")
    known = np.ma.masked_invalid(rows.astype(float))
    return Scaler(known.mean(0).tolist(), known.std(0).tolist())


@dataclass(frozen=True)
class Limits:
    """How actions from -1 to 1, one for each symbol, become target weights."""

    max_weight: float = 1.0
    """The share of equity that an action of 1 asks for."""
    gross: float = 1.0
    """Targets whose sizes add up to more than this are scaled down to it."""
    long_only: bool = False
    band: float = 0.01
    """A holding within this of its target is left alone, unless the target is 0."""

    def __post_init__(self) -> None:
        require_within(1e-6, 100, max_weight=self.max_weight, gross=self.gross)
        require_within(0, 1, band=self.band)

    def targets(self, actions: Floats, held: Floats, tradable: Flags) -> Floats:
        """The targets along the last axis. NaN leaves a symbol as it is."""
        wanted = actions.clip(0 if self.long_only else -1, 1) * tradable * self.max_weight
        wanted /= np.maximum(np.abs(wanted).sum(-1, keepdims=True) / self.gross, 1)
        near = np.abs(wanted - held) <= np.where(wanted == 0, 0, self.band)
        return np.where(near, math.nan, wanted)


class Standing(NamedTuple):
    """Where some accounts stand. The last two have a column for each symbol."""

    steps: Rows
    equity: Floats
    weights: Floats
    profits: Floats
    """Since the account was opened, after costs."""


class Portfolios:
    """`count` of the backtester's own brokers, which follow target weights."""

    def __init__(self, market: Market, count: int) -> None:
        if market.deposits:
            raise ForestepError("Learning takes no deposits: they would count as rewards.")
        self._native = _core.learning.Portfolios(market.native, count)
        self.count = count

    def open(self, steps: Rows, accounts: Rows | None = None) -> None:
        """Open all accounts afresh, or some in rising order, each at the close of its step."""
        self._native.open(np.arange(self.count) if accounts is None else accounts, steps)

    def step(self, targets: Floats, moving: Flags | None = None) -> None:
        """Send a row of targets for each account, and move those to the next step's close."""
        self._native.step(targets, np.ones(self.count, bool) if moving is None else moving)

    def standing(self) -> Standing:
        """Every account now."""
        return Standing(*self._native.standing())


def utility(growth: Floats, risk_aversion: float) -> Floats:
    """A return less a penalty for its square. An aversion of 1 is close to the log return."""
    return growth - risk_aversion / 2 * growth**2


def usual_move(universe: Universe, steps: Rows) -> float:
    """The mean size of a symbol's return over one of these steps."""
    closes = universe.matrix(lambda bars: bars.split_adjusted().close)
    before, after = closes[steps], closes[steps + 1]
    known = np.abs(before) > 0
    return float(np.abs(after[known] / before[known] - 1).mean()) or 1.0
