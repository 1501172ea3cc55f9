"""Our bars as a backtrader feed."""

import datetime

import backtrader as bt
import numpy as np
from numpy.typing import NDArray

import forestep as fs
from forestep.time import DAY

_SECOND = np.timedelta64(1, "s")
_LINES = ("datetime", "open", "high", "low", "close", "volume", "openinterest")
_EPOCH = datetime.date(1970, 1, 1)
END_OF_DAY = datetime.time(23, 59, 59, 999_990)
# The shortest step, in seconds, that counts as each timeframe, and the length of its unit.
_TIMEFRAMES = (
    (bt.TimeFrame.Years, 360 * 86_400, 365 * 86_400),
    (bt.TimeFrame.Months, 26 * 86_400, 30 * 86_400),
    (bt.TimeFrame.Weeks, 4 * 86_400, 7 * 86_400),
    (bt.TimeFrame.Days, 20 * 3_600, 86_400),
    (bt.TimeFrame.Minutes, 60, 60),
    (bt.TimeFrame.Seconds, 1, 1),
    (bt.TimeFrame.MicroSeconds, 0, 1e-6),
)


def day_numbers(bars: fs.Bars | fs.Universe, day_end: datetime.time | None) -> NDArray[np.float64]:
    """Times as backtrader counts them: on the source's own clock, or in UTC if that runs back.

    backtrader's own feeds stamp a day or a longer bar at `day_end`, and its timers rely on that.
    """
    earliest = 0.0
    if day_end is not None:
        earliest = bt.date2num(datetime.datetime.combine(_EPOCH, day_end)) - _EPOCH.toordinal()
    for time in (bars.local_time, bars.time):
        days, rest = np.divmod(time.view(np.int64), DAY)
        numbers: NDArray[np.float64] = days + _EPOCH.toordinal() + np.maximum(rest / DAY, earliest)
        if (np.diff(numbers) > 0).all():
            return numbers
    raise fs.ForestepError("backtrader cannot tell apart bars less than 10 microseconds apart.")


def is_daily(bars: fs.Bars) -> bool:
    """Whether the bars last a day or longer."""
    return (float(bars.interval / _SECOND) or 86_400) >= 20 * 3_600


class BarsFeed(bt.feed.DataBase):  # type: ignore[misc]
    """`cerebro.adddata(BarsFeed(bars))`. Its name and timeframe are the bars' unless given."""

    params = (("timeframe", None),)

    def __init__(self, bars: fs.Bars, numbers: NDArray[np.float64] | None = None) -> None:
        if not isinstance(bars, fs.Bars):
            raise fs.ForestepError(f"BarsFeed takes one symbol's Bars, not {type(bars).__name__}.")
        self.p.name = self.p.name or bars.symbol
        if self.p.timeframe is None:
            seconds = float(bars.interval / _SECOND) or 86_400
            self.p.timeframe, _, unit = next(frame for frame in _TIMEFRAMES if seconds >= frame[1])
            self.p.compression = max(round(seconds / unit), 1)
        if numbers is None:
            day_end = self.p.sessionend or END_OF_DAY
            day_end = day_end.time() if isinstance(day_end, datetime.datetime) else day_end
            numbers = day_numbers(bars, day_end if self.p.timeframe >= bt.TimeFrame.Days else None)
        low, high = bars.traded_range()
        columns = numbers, bars.open, high, low, bars.close, bars.volume, np.zeros(len(bars))
        self._rows = np.column_stack(columns)

    def start(self) -> None:
        super().start()
        self._next_bar = 0

    def preload(self) -> None:
        """Fill whole lines at once, unless something has to see the bars one by one."""
        times = self._rows[:, 0]
        cropped = len(times) and (times[0] < self.fromdate or times[-1] > self.todate)
        more_lines = self.lines.fullsize() > len(_LINES)
        if cropped or more_lines or self._filters or self._tzinput or self.buflen():
            super().preload()
            return
        for name, values in zip(_LINES, self._rows.T, strict=True):
            getattr(self.lines, name).array.frombytes(values.tobytes())
        self._next_bar = len(times)
        self.home()

    def _load(self) -> bool:
        if self._next_bar == len(self._rows):
            return False
        for name, value in zip(_LINES, self._rows[self._next_bar].tolist(), strict=True):
            getattr(self.lines, name)[0] = value
        self._next_bar += 1
        return True
