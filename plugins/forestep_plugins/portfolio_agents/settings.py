"""The portfolio agents' parameters, and what their network sees."""

from typing import ClassVar, Literal

import numpy as np

from forestep.rl.dense import Dense
from forestep.trading.data.bars import Floats
from forestep.trading.learning.portfolio import Flags, Limits
from forestep.trading.learning.recalling import RecallingLearner
from forestep.trading.learning.state import Singles


class PortfolioSettings(RecallingLearner):
    """What training and trading share."""

    algorithm: ClassVar[Literal["td3", "sac"]]
    _fixed = ("features", "hidden", "long_only")

    features: tuple[str, ...] = ()
    """Columns of the bars, or indicators such as adx:14, that it sees besides returns."""
    max_weight: float | None = None
    """The largest share of equity in one symbol: by default twice an equal share of `gross`."""
    gross: float = 1.0
    """The most that long and short positions add up to, as a share of equity."""
    long_only: bool = False
    band: float = 0.01
    """A holding within this share of equity of its target is left alone."""
    risk_aversion: float = 10.0
    hidden: tuple[int, ...] = (32, 32)
    updates: int = 2_000
    batch: int = 256
    """Symbols times time steps in each update."""
    candidates: int = 4
    discount: float = 0.9
    noise: float = 0.3
    learning_rate: float = 2e-3
    weight_decay: float = 0.3
    caution: float = 2.0
    """The standard errors that are taken off its validation return, against staying flat."""

    def sizing(self) -> dict[str, float]:
        """It sizes each position itself."""
        return {}

    def limits(self, symbols: int) -> Limits:
        """How its actions become weights, among so many symbols."""
        usual = self.gross * min(2 / symbols, 1)
        max_weight = usual if self.max_weight is None else self.max_weight
        return Limits(max_weight, self.gross, self.long_only, self.band)


def inputs(seen: Singles, tradable: Flags, limits: Limits) -> Singles:
    """What the network sees of each symbol, from observations [..., symbols, features].

    One network serves all symbols, so it has that many more cases to learn from. Beside a symbol's
    own row it sees the mean of all rows, which tells of the market and of the net exposure.
    """
    own = seen.copy()
    own[..., -1] /= limits.max_weight
    count = tradable.sum(-1)[..., None, None].clip(min=1)
    market = np.broadcast_to(own.sum(-2, keepdims=True) / count, own.shape)
    return np.concatenate([own, market], -1, dtype=np.float32)


def actions(network: Dense, seen: Singles, tradable: Flags, limits: Limits) -> Floats:
    """A trained network's action for each symbol."""
    rows = inputs(seen, tradable, limits)
    outputs = network.forward(rows.reshape(-1, rows.shape[-1]))[:, 0].reshape(tradable.shape)
    return np.asarray(np.tanh(outputs, dtype=float))
