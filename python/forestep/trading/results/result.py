"""The outcome of a backtest."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from forestep import registry
from forestep.errors import ForestepError, blame
from forestep.files import StrPath, all_or_nothing
from forestep.trading.analysis import curves
from forestep.trading.analysis.benchmark import Benchmark
from forestep.trading.data.bars import Floats, Times
from forestep.trading.execution.market import Market
from forestep.trading.results import notebook, summary
from forestep.trading.results.records import Records
from forestep.trading.results.statistics import buy_and_hold_figures, run_statistics
from forestep.trading.results.tracked import Tracked

if TYPE_CHECKING:
    import polars as pl

    from forestep.trading.analysis.attribution import Attribution
    from forestep.trading.analysis.time_table import TimeSeries, TimeTable

_TABLES = ("equity", "fills", "trades", "refusals", "stats")
_CODE = ("own_metrics", "rerun", "strategy", "decisions")


@dataclass(eq=False, repr=False)
class Result:
    """Equity, fills, trades and statistics. Tables and figures are made when first read."""

    market: Market
    records: Records
    name: str
    params: Mapping[str, Any]
    tags: Mapping[int, str] = field(default_factory=dict)
    tracks: Sequence[Tracked] = ()
    own_metrics: Callable[["Result"], Mapping[str, float]] | None = None
    notes: list[str] = field(default_factory=list)
    engine: str = "forestep"
    rerun: Callable[[Market], "Result"] | None = None
    rerun_is_pure: bool = False
    """Whether `rerun` runs none of the strategy's code, which may have side effects."""
    guard: str = "off"
    """How far look-ahead is ruled out: "proven", "sampled", "unchecked" or "off"."""
    strategy: Any = None
    """The run's own copy of the strategy, with whatever it stored on itself."""
    decisions: Any = None
    benchmark: Benchmark | None = None

    @property
    def time(self) -> Times:
        """The time of each step traded."""
        return self.market.time

    @property
    def equity(self) -> Floats:
        """The account's value at the close of each step."""
        return self.records.equity

    @cached_property
    def growth(self) -> Floats:
        """`equity` with the effect of deposits taken out; returns and drawdowns rest on it."""
        return self.market.growth(self.equity)

    def position(self, symbol: str | None = None) -> Floats:
        """The signed quantity of a symbol held at the close of each step."""
        return self.market.position(self.records, symbol)

    @cached_property
    def positions(self) -> dict[str, float]:
        """The signed quantity of each symbol that is held after the last bar."""
        symbols = [self.market.universe.symbols[n] for n in self.records.open_trades["symbol"]]
        return {symbol: float(self.position(symbol)[-1]) for symbol in symbols}

    def run_stats(self) -> dict[str, float]:
        """The figures that need no benchmark and no plugin."""
        market, records = self.market, self.records
        curve = self.growth if market.deposits else records.equity
        return run_statistics(records, curve, market.periods_per_year, market.settings.risk_free)

    @cached_property
    def stats(self) -> dict[str, float]:
        """Every figure: the run's, buy-and-hold's, the strategy's own and each metric plugin's."""
        return self.measure()

    def measure(self) -> dict[str, float]:
        """Work out `stats`. Threads call this, since Python 3.11's cached_property has one lock."""
        stats = self.run_stats()
        stats |= buy_and_hold_figures(self.market.buy_and_hold_statistics)
        self.stats = stats  # At once, so that a metric can read the figures before it.
        if self.benchmark:
            stats.update(self.benchmark.statistics(self.growth))
        if self.own_metrics:
            with blame(self.name):
                stats.update(self.own_metrics(self))
        for name in registry.installed().names("metric"):
            key = name.replace("-", "_")
            if key in stats:
                self.notes.append(f"The metric {name} is left out: a figure has that name already.")
                continue
            try:
                with blame(f"The metric {name}"):
                    stats[key] = float(registry.load("metric", name)(self))
            except ForestepError as error:
                stats[key] = math.nan
                self.notes.append(str(error))
        return stats

    def _frame(self, name: str) -> "pl.DataFrame":
        from forestep.trading.results import tables as frames

        frame: pl.DataFrame = getattr(frames, name)(self.market, self.records, self.tags)
        return frame

    @cached_property
    def fills(self) -> "pl.DataFrame":
        """`time, symbol, qty, price, fee, reason, tag`. The fee includes half the spread."""
        return self._frame("fills")

    @cached_property
    def trades(self) -> "pl.DataFrame":
        """A row per stretch from flat to flat, after costs. Open ones are marked at the last close."""
        return self._frame("trades")

    @cached_property
    def refusals(self) -> "pl.DataFrame":
        """Each order that was refused or cut: `time, symbol, wanted, filled, reason, tag`."""
        return self._frame("refusals")

    @cached_property
    def next_orders(self) -> "pl.DataFrame":
        """What would be sent after the last bar, with the exits and the orders that still wait.

        It has `symbol`, `qty` (signed, and estimated at the last close), `limit`, `stop` and more.
        """
        from forestep.trading.results.next_orders import next_orders

        return next_orders(self.market, self.records.pending, self.tags)

    @cached_property
    def returns(self) -> "TimeSeries":
        """`time, return` for each step but the first. `to_pandas()` gives what quantstats takes."""
        from forestep.trading.analysis import frames

        return frames.after_each_step(self.market, "return", curves.step_returns(self.growth))

    def rolling_sharpe(self, window: int | None = None) -> "TimeSeries":
        """`time, sharpe`: the yearly Sharpe ratio of the last `window` returns, by default a year's."""
        from forestep.trading.analysis import frames

        periods, risk_free = self.market.periods_per_year, self.market.settings.risk_free
        if window is None:
            window = max(round(periods), 2) if math.isfinite(periods) else 2
        if not isinstance(window, int | np.integer) or window < 2:
            raise ForestepError(f"window must be a number of bars, 2 or more, not {window!r}.")
        values = curves.rolling_sharpe(curves.step_returns(self.growth), window, periods, risk_free)
        return frames.after_each_step(self.market, "sharpe", values)

    @cached_property
    def drawdowns(self) -> "pl.DataFrame":
        """Each fall from a peak, deepest first: `depth, peak, trough, recovery` and their bars."""
        from forestep.trading.analysis import frames

        return frames.drawdowns(self.market, self.growth)

    @cached_property
    def holdings(self) -> "TimeTable":
        """`time`, and for each symbol the signed value held at the close."""
        from forestep.trading.analysis import frames

        return frames.by_symbol(self.market, self.market.holdings(self.records))

    @cached_property
    def weights(self) -> "TimeTable":
        """`holdings` as shares of equity."""
        from forestep.trading.analysis import frames

        shares = frames.shares_of_equity(self.market.holdings(self.records), self.records)
        return frames.by_symbol(self.market, shares)

    @cached_property
    def exposure(self) -> "TimeTable":
        """`time, long, short, net, gross`, as shares of equity."""
        from forestep.trading.analysis import frames

        return frames.exposure(self.market, self.records)

    @cached_property
    def turnover(self) -> "TimeSeries":
        """`time, turnover`: the value bought plus the value sold in each step, over the equity."""
        from forestep.trading.analysis import frames

        return frames.turnover(self.market, self.records)

    @cached_property
    def attribution(self) -> "Attribution":
        """Which trade each fill belongs to."""
        from forestep.trading.analysis.attribution import Attribution

        return Attribution(self.market, self.records)

    @cached_property
    def entries(self) -> "pl.DataFrame":
        """A row for each fill that opens or adds to a position, with its `tag` and its own `pnl`."""
        from forestep.trading.analysis import frames

        return frames.entries(self.fills, self.attribution)

    @cached_property
    def by_tag(self) -> "pl.DataFrame":
        """The entries of each tag: their number, `pnl`, `win_rate`, `average` and `profit_factor`."""
        from forestep.trading.analysis import frames

        return frames.profit_by(self.entries, "tag", "entries")

    @cached_property
    def by_side(self) -> "pl.DataFrame":
        """Long trades against short ones, with the columns of `by_tag`."""
        from forestep.trading.analysis import frames

        return frames.profit_by(self.trades, "side", "trades")

    @cached_property
    def excursions(self) -> "pl.DataFrame":
        """`trades`, with each one's `best` and `worst` move as a fraction of its first price."""
        from forestep.trading.analysis import frames

        return frames.excursions(self.trades, self.attribution)

    @cached_property
    def other_path(self) -> "Result | None":
        """The same run on the other path inside bars, or None where no bar was ambiguous.

        Reading it runs a strategy's `on_bar` and `on_fill` again, on a fresh copy.
        """
        if not self.rerun or not self.records.totals.ambiguous_bars:
            return None
        other = "better" if self.market.settings.path == "worse" else "worse"
        return self.rerun(self.market.with_settings(path=other))

    def known_other_path(self) -> "Result | None":
        """`other_path`, if that takes none of the strategy's code or has been read already."""
        return self.other_path if self.rerun_is_pure or "other_path" in vars(self) else None

    @staticmethod
    def export_paths(folder: StrPath, format: str = "csv") -> dict[str, Path]:
        """The file of each table that `export` writes."""
        if format not in ("csv", "parquet"):
            raise ForestepError(f"The export format is csv or parquet, not {format!r}.")
        return {table: Path(folder, f"{table}.{format}") for table in _TABLES}

    def export(self, folder: StrPath, format: str = "csv") -> None:
        """Write equity, fills, trades, refusals and stats into a folder, as "csv" or "parquet"."""
        import polars as pl

        from forestep.tables import write_table
        from forestep.trading.results.tables import zoned

        paths = self.export_paths(folder, format)
        equity = {
            "time": zoned(self.market, self.time),
            "equity": self.equity,
            "buy_and_hold": self.market.buy_and_hold(),
        }
        if self.benchmark:
            equity["benchmark"] = self.benchmark.equity(self.equity)
        tables = (
            pl.DataFrame(equity, nan_to_null=True),
            self.fills,
            self.trades,
            self.refusals,
            pl.DataFrame([self.stats]).fill_nan(None),
        )
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ForestepError(f"Cannot make the folder {folder}: {error.strerror}.") from error
        with all_or_nothing():
            for table, path in zip(tables, paths.values(), strict=True):
                write_table(table, path)

    def __getstate__(self) -> dict[str, Any]:
        """The figures travel; the strategy's code does not."""
        return {"stats": self.stats} | vars(self) | dict.fromkeys(_CODE)

    def __repr__(self) -> str:
        return summary.as_text(self)

    def curve(self, name: str, colour: str) -> notebook.Curve:
        """`growth` on the data's own clock, for drawing."""
        time = self.market.universe.local_time[self.market.first_step :]
        return notebook.Curve(name, time, self.growth, colour)

    def _repr_html_(self) -> str:
        own, held = self.curve("Strategy", notebook.COLOURS[0]), self.market.buy_and_hold()
        drawn = [
            own,
            notebook.Curve("Buy and hold", own.time, self.market.growth(held), notebook.GREY),
        ]
        if self.benchmark:
            values, name = self.benchmark.curve(self.growth), f"Benchmark {self.benchmark.symbol}"
            known = np.isfinite(values)
            drawn.append(notebook.Curve(name, own.time[known], values[known], notebook.COLOURS[4]))
        head = summary.title(self), summary.scope(self)
        return notebook.display(*head, drawn, summary.figure_rows(self), summary.remarks(self))
