import forestep as fs
from forestep import indicators as ta


class ZscoreReversion(fs.Strategy):
    """Buys a close `depth` deviations below its average, and sells at the average."""

    period: int = 20
    depth: float = 2.0

    def rules(self, bars: fs.Bars) -> fs.Rules:
        score = ta.zscore(bars.close, self.period)  # This package's own indicator.
        self.track(score)
        return fs.Rules(enter=score < -self.depth, exit=score >= 0)
