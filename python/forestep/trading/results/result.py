"""The outcome of a backtest."""

import html
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from forestep import registry
from forestep.errors import ForestepError, blame
from forestep.files import StrPath
from forestep.trading.data.bars import Floats, Times
from forestep.trading.execution.market import Market
from forestep.trading.results import summary
from forestep.trading.results.records import Records
from forestep.trading.results.statistics import run_statistics
from forestep.trading.results.tracked import Tracked

if TYPE_CHECKING:
    import polars as pl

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

    def run_stats(self) -> dict[str, float]:
        """The figures that need no benchmark and no plugin."""
        market = self.market
        return run_statistics(
            self.records, self.growth, market.periods_per_year, market.settings.risk_free
        )

    @cached_property
    def stats(self) -> dict[str, float]:
        """Every figure: the run's, buy-and-hold's, the strategy's own and each metric plugin's."""
        return self.measure()

    def measure(self) -> dict[str, float]:
        """Work out `stats`. Threads call this, since Python 3.11's cached_property has one lock."""
        held = self.market.buy_and_hold_statistics
        # Stored at once, so that a metric can read the figures before it.
        stats = vars(self)["stats"] = self.run_stats() | {
            "buy_and_hold_return": held["total_return"],
            "buy_and_hold_sharpe": held["sharpe"],
            "buy_and_hold_max_drawdown": held["max_drawdown"],
        }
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

        paths = self.export_paths(folder, format)
        equity = {
            "time": self.time,
            "equity": self.equity,
            "buy_and_hold": self.market.buy_and_hold(),
        }
        frames = (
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
        for frame, path in zip(frames, paths.values(), strict=True):
            write_table(frame, path)

    def __getstate__(self) -> dict[str, Any]:
        """The figures travel; the strategy's code does not."""
        return {"stats": self.stats} | vars(self) | dict.fromkeys(_CODE)

    def __repr__(self) -> str:
        return summary.as_text(self)

    def _repr_html_(self) -> str:
        def row(cells: Sequence[str], tag: str = "td") -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(c)}</{tag}>" for c in cells) + "</tr>"

        head, *rows = summary.figure_rows(self)
        remarks = "<br>".join(map(html.escape, summary.remarks(self)))
        return (
            f"<p><b>{html.escape(summary.title(self))}</b><br>{html.escape(summary.scope(self))}</p>"
            f"<table>{row(head, 'th')}{''.join(map(row, rows))}</table><p>{remarks}</p>"
        )
