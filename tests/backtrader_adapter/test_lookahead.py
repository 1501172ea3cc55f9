import pytest

import forestep as fs

bt = pytest.importorskip("backtrader")
BARS = fs.sample_bars(160)


class Repainting(bt.Indicator):
    lines = ("rises",)

    def next(self):
        self.l.rises[0] = 0
        if len(self) > 1:
            self.l.rises[-1] = self.data[0] > self.data[-1]


class Honest(bt.Indicator):
    lines = ("rose",)

    def next(self):
        self.l.rose[0] = self.data.close[0] > self.data.open[0]


def long_while(prepare, wants):
    class Planted(bt.Strategy):
        def __init__(self):
            self.line = prepare(self.data)

        def next(self):
            self.order_target_size(target=int(len(self) < 150 and wants(self.line, self.data)))

    return Planted


def above(line, data):
    return line[0] > data.close[0]


LEAKS = {
    "shifted back": long_while(lambda d: d.close(1), above),
    "get": long_while(lambda d: d.close, lambda c, _: c.get(ago=1)[0] > c[0]),
    "chikou": long_while(lambda d: bt.ind.Ichimoku(d).chikou_span, above),
    "array": long_while(lambda d: d.close, lambda c, d: c.array[len(d)] > c[0]),
    "operation": long_while(lambda d: d.close - d.open, lambda body, _: body[1] > 0),
    "repainting": long_while(Repainting, lambda rises, _: rises[0] > 0),
}
HONEST = {
    "delayed": long_while(lambda d: d.close(-1), above),
    "cloud": long_while(lambda d: bt.ind.Ichimoku(d).senkou_span_a, above),
    "array": long_while(lambda d: d.close, lambda c, d: c.array[len(d) - 1] > d.open[0]),
    "own indicator": long_while(Honest, lambda rose, _: rose[0] > 0),
}


@pytest.mark.parametrize("kind", LEAKS)
def test_each_way_of_reading_ahead_is_stopped(kind):
    with pytest.raises(fs.LookAheadError):
        fs.backtest(LEAKS[kind], BARS)


def test_the_thorough_check_stops_them_too():
    with pytest.raises(fs.LookAheadError):
        fs.check_lookahead(LEAKS["shifted back"], BARS)


@pytest.mark.parametrize("kind", HONEST)
def test_honest_uses_of_the_same_means_pass(kind):
    result = fs.backtest(HONEST[kind], BARS, start=BARS.time[20])
    assert (result.guard, len(result.fills) > 0) == ("sampled", True)
