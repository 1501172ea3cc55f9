"""The candle-body reward as a backtrader Analyzer."""

import backtrader as bt

from forestep.trading.rewards import CandleBody


class CandleReward(bt.Analyzer):  # type: ignore[misc]
    """Judges any `bt.Strategy` by the position that its broker holds at each close of one feed.

    Use `cerebro.addanalyzer(CandleReward, distance=1)`. It takes the parameters of `CandleBody`,
    and `feed`, the feed's number. The strategy's warm-up is left out. The analysis has
    `candle_reward`, `hit_rate`, `in_market` and `rewards`, which has one value per decision.
    """

    params = (("feed", 0), *CandleBody().params.items())

    def start(self) -> None:
        self._candle = CandleBody(**{name: getattr(self.p, name) for name in CandleBody().params})
        # By the feed's own bar number: other feeds' bars also call `next`.
        self._bars: dict[int, tuple[float, float]] = {}

    def prenext(self) -> None:
        pass

    def next(self) -> None:
        feed = self.datas[self.p.feed]
        if len(feed):
            position = self.strategy.getposition(feed).size
            self._bars[len(feed)] = (feed.close[0] - feed.open[0], position)

    def stop(self) -> None:
        bodies = [body for body, _ in self._bars.values()]
        positions = [position for _, position in self._bars.values()]
        judgement = self._candle.judge(bodies, positions)
        self.rets.update(judgement._asdict(), rewards=judgement.rewards.tolist())
