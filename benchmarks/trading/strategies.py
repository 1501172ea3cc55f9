"""The same moving-average cross in both styles."""

import forestep as fs
from forestep import indicators as ta


class Cross(fs.Strategy):
    fast: int = 10
    slow: int = 30

    def rules(self, bars):
        up = ta.sma(bars.close, self.fast) > ta.sma(bars.close, self.slow)
        return fs.Rules(enter=up, exit=~up, qty=10)


class Untraceable(Cross):
    """Asking for the length leaves the guard to its reruns, as pandas would."""

    def rules(self, bars):
        return super().rules(bars[: len(bars)])


class InPandas(Cross):
    def rules(self, bars):
        import pandas as pd  # Here, so that the memory of the other strategies' runs is their own.

        close = pd.Series(bars.close)
        up = (close.rolling(self.fast).mean() > close.rolling(self.slow).mean()).to_numpy()
        return fs.Rules(enter=up, exit=~up, qty=10)


class CrossByBar(fs.Strategy):
    def setup(self, bars):
        self.fast = self.track(ta.sma(bars.close, 10))
        self.slow = self.track(ta.sma(bars.close, 30))

    def on_bar(self, ctx):
        if self.fast.now > self.slow.now:
            if not ctx.position:
                ctx.buy(qty=10)
        elif ctx.position:
            ctx.close_position()
