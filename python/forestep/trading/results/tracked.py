"""The arrays that a strategy tracked, as a result keeps them."""

from forestep.trading.data.bars import Floats


class Tracked:
    """An array that a strategy tracks. It has a value per bar of `symbol`, or else per time step."""

    def __init__(self, values: Floats, symbol: str | None, name: str | None) -> None:
        self.values, self.symbol, self.name = values, symbol, name
