"""What a learning trader sees: features of each bar, scaled, in windows of `history` bars."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from forestep import _core
from forestep import indicators as ta
from forestep.errors import ForestepError
from forestep.trading.data.bars import Bars, Floats

Singles = NDArray[np.float32]
Rows = NDArray[np.int64]

FEATURES = (
    "close-open",
    "high-open",
    "low-open",
    "volume/1000",
    "hour",
    "weekday",
    "month",
    "rsi",
    "cci",
    "atr",
    "macd",
    "macd-signal",
)
WARM_UP = 33
"""The bars before the twelve features all have a value."""
SETTLING = 1_000
"""After this many bars, where the twelve features' averages began is lost in rounding."""
MAX_HISTORY = 10_000
_SERIES = ("open", "high", "low", "close", "volume")
MAX_DEVIATIONS = 10.0
_VALUES_AHEAD = 2_000_000


def _standard_indicators(bars: Bars) -> list[Floats]:
    """MetaTrader's forms: the ATR and the MACD signal are simple averages."""
    macd = np.full(len(bars), np.nan)
    # The fast average starts 14 bars late, so that both have their first value on one bar.
    np.subtract(ta.ema(bars.close[14:], 12), ta.ema(bars.close, 26)[14:], out=macd[14:])
    signal = ta.sma(macd, 9)
    macd[:WARM_UP] = np.nan
    return [
        ta.rsi(bars.close, 14),
        ta.cci(bars.high, bars.low, bars.close, 14),
        ta.sma(ta.trange(bars.high, bars.low, bars.close), 14),
        macd,
        signal,
    ]


def _extra_indicator(bars: Bars, spelling: str) -> dict[str, Floats]:
    """Each output of an indicator spelt as `name:argument:...`, such as `adx:14`."""
    name, *texts = spelling.strip().lower().split(":")
    name = name.replace("-", "_")
    try:
        indicator = getattr(ta, name) if name[:1].isalpha() else None
        if indicator is None or not callable(indicator):
            raise ValueError(spelling)
        numbers = [int(text) if text.isdigit() else float(text) for text in texts]
    except (ValueError, AttributeError) as error:
        columns = f"Their extra columns are: {', '.join(bars.columns) or 'none'}."
        hint = f" {error}" if isinstance(error, AttributeError) else ""
        raise ForestepError(
            f"A feature is an extra column of the bars, or an indicator and its numbers such as "
            f"adx:14, which {spelling!r} is not. {columns}{hint}"
        ) from None
    parameters = list(inspect.signature(indicator).parameters)
    # Parameters named after a series take it. The first takes the close if it has another name.
    inputs = [
        getattr(bars, parameter if parameter in _SERIES else "close")
        for place, parameter in enumerate(parameters)
        if parameter in _SERIES or not place
    ]
    try:
        inspect.signature(indicator).bind(*inputs, *numbers)
    except TypeError as error:
        raise ForestepError(f"The feature {spelling!r} does not fit {name}: {error}.") from None
    answer = indicator(*inputs, *numbers)
    outputs = answer if isinstance(answer, tuple) else (answer,)
    if any(np.shape(output) != (len(bars),) for output in outputs):
        raise ForestepError(f"The feature {spelling!r} must give one value for each bar.")
    label = ":".join([name, *(f"{number:g}" for number in numbers)])
    return {
        f"{label}[{place}]" if len(outputs) > 1 else label: np.asarray(output, dtype=float)
        for place, output in enumerate(outputs)
    }


def _added_feature(bars: Bars, spelling: str) -> dict[str, Floats]:
    """An extra column, whether a column of labels has one (`sector=Energy`), or an indicator."""
    name, equals, label = (part.strip() for part in spelling.partition("="))
    column = next((own for own in bars.columns if own.lower() == name.lower()), None)
    if column is None:
        return _extra_indicator(bars, spelling)
    if (column in bars.categories) != bool(equals):
        example = f"{column}={next(iter(bars.categories.get(column, ())), '')}".rstrip("=")
        kind = "numbers" if equals else "labels"
        raise ForestepError(f"The column {column} holds {kind}: write the feature as {example}.")
    values = 1.0 * (bars[column] == label) if equals else bars.values(column)
    return {f"column {name.lower()}{equals}{label}": values}


def added_features(bars: Bars, extra: Sequence[str]) -> dict[str, Floats]:
    """The values of the features that a user named, under the names of a model's schema."""
    spellings = [extra] if isinstance(extra, str) else extra
    return {name: one for text in spellings for name, one in _added_feature(bars, text).items()}


def features(bars: Bars, extra: Sequence[str] = ()) -> tuple[list[str], Singles]:
    """The features' names, and their values [bars, features], which are NaN while warming up."""
    added = added_features(bars, extra)
    series = [*(getattr(bars, name) for name in _SERIES), *_standard_indicators(bars)]
    values = _core.learning.assemble(bars.local_time.view(np.int64), [*series, *added.values()])
    return [*FEATURES, *added], values


@dataclass(frozen=True)
class Scaler:
    """Each feature's mean and standard deviation. One that never varied is scaled to 0."""

    mean: Sequence[float]
    deviation: Sequence[float]

    @classmethod
    def fit(cls, values: Singles) -> Self:
        """Measure the rows that miss no value."""
        mean, deviation = _core.learning.moments(values)
        if np.isnan(mean).any():
            raise ForestepError(
                f"None of the {len(values):,} training bars has a value for every feature: "
                f"the indicators need at least {WARM_UP} bars to warm up."
            )
        return cls(mean.tolist(), deviation.tolist())

    def apply(self, values: Singles) -> None:
        """Scale in place, to at most ten deviations from the mean."""
        if len(self.mean) != values.shape[1]:
            raise ForestepError(
                f"The scaler has another feature schema: {len(self.mean)} features, "
                f"where these states have {values.shape[1]}."
            )
        gain = np.array([1 / deviation if deviation else 0.0 for deviation in self.deviation])
        _core.learning.standardise(values, np.array(self.mean, dtype=float), gain, MAX_DEVIATIONS)


class States:
    """The state at each bar's close. Only the features are stored; windows are cut on demand.

    `scaler` is a fitted one, or the number of leading bars to fit one on.
    """

    def __init__(
        self, bars: Bars, scaler: Scaler | int, history: int = 20, extra: Sequence[str] = ()
    ) -> None:
        if not 1 <= history <= MAX_HISTORY:
            raise ForestepError(f"history must be 1 to {MAX_HISTORY:,} bars, not {history:,}.")
        self.history = history
        self.schema, self.values = features(bars, extra)
        self.scaler = scaler if isinstance(scaler, Scaler) else Scaler.fit(self.values[:scaler])
        self.size = history * len(self.schema)
        self.scaler.apply(self.values)

    def rows(self, start: int = 0, stop: int | None = None, *, with_next: bool = False) -> Rows:
        """The bars from `start` to before `stop` whose state, and next one if asked, is whole."""
        first = max(start - self.history + 1, 0)
        rows = _core.windows.complete_windows(self.values[first:stop], self.history, int(with_next))
        return rows + first if first else rows

    def at(self, rows: Rows) -> Singles:
        """The states of `rows`, each flat, oldest bar first."""
        return _core.windows.gather(self.values, rows, self.history).reshape(len(rows), self.size)


class Experience:
    """Draws (state, next state, rewards) of the bars `rows`, ready for `torch.from_numpy`."""

    def __init__(self, states: States, rows: Rows, rewards: NDArray[Any]) -> None:
        self._source = (
            states.values,
            rows,
            np.ascontiguousarray(rewards, np.float32),
            states.history,
        )
        self._count, self._width = len(rows), states.size
        self._ahead: dict[tuple[int, int, int, bool], tuple[Singles, Singles, Singles]] = {}

    def __len__(self) -> int:
        return self._count

    def take(self, places: Rows) -> tuple[Singles, Singles, Singles]:
        """The transitions at these places of `rows`."""
        return _core.learning.transitions(*self._source, places)

    def draw(
        self, size: int, seed: int, batch: int, recent: bool = False
    ) -> tuple[Singles, Singles, Singles]:
        """Batch number `batch` of a seed: uniform, or u1 x u2 x range back from the newest bar."""
        if found := self._ahead.pop((size, seed, batch, recent), None):
            return found
        # The next batches are cut with this one, which makes a second thread worth its start.
        self._ahead = {}
        batches = min(1 + _VALUES_AHEAD // max(size * self._width, 1), 64)
        places = _core.windows.draw(self._count, size, recent, seed, batch, batches)
        parts = (part.reshape(batches, size, part.shape[1]) for part in self.take(places))
        keys = ((size, seed, number, recent) for number in range(batch, batch + batches))
        self._ahead = dict(zip(keys, zip(*parts, strict=True), strict=True))
        return self._ahead.pop((size, seed, batch, recent))
