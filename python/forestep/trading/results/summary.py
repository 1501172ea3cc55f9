"""A result in words, for the terminal, the notebook and the report."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from forestep._core import trading as core
from forestep.notes import printable
from forestep.time import stamp_text
from forestep.trading.analysis.benchmark import Benchmark
from forestep.trading.execution.market import Market
from forestep.trading.execution.settings import Settings, is_number
from forestep.trading.guard.status import EXPLANATIONS
from forestep.trading.results.records import Records

_MONEY, _PERCENT, _RATIO, _COUNT = "z,.2f", "z.2%", "z.2f", ",.0f"
FIGURES = {
    "final_equity": ("Final equity", _MONEY),
    "total_return": ("Total return", _PERCENT),
    "annual_return": ("Annual return", _PERCENT),
    "volatility": ("Volatility", _PERCENT),
    "sharpe": ("Sharpe ratio", _RATIO),
    "sortino": ("Sortino ratio", _RATIO),
    "max_drawdown": ("Max drawdown", _PERCENT),
    "longest_drawdown_bars": ("Longest drawdown (bars)", _COUNT),
    "exposure": ("Time in the market", _PERCENT),
    "trades": ("Trades", _COUNT),
    "win_rate": ("Win rate", _PERCENT),
    "profit_factor": ("Profit factor", _RATIO),
    "average_trade": ("Average trade", _MONEY),
    "fees": ("Fees", _MONEY),
    "spread_cost": ("  of which spread", _MONEY),
    "slippage_cost": ("Slippage", _MONEY),
    "carry": ("Borrow, swap and funding", _MONEY),
    "funding": ("  of which funding", _MONEY),
    "interest": ("Interest earned", _MONEY),
    "dividends": ("Dividends", _MONEY),
    "deposits": ("Deposits", _MONEY),
}
_OWN_STYLES = dict.fromkeys(("hit_rate", "in_market", "alpha", "tracking_error"), _PERCENT)
_OWN_STYLES |= {"beta": _RATIO, "information_ratio": _RATIO, "benchmark_return": _PERCENT}
_ONLY_IF_ANY = (
    "spread_cost",
    "slippage_cost",
    "carry",
    "funding",
    "interest",
    "dividends",
    "deposits",
)
_TRADING_COSTS = {"commission", "fee_per_unit", "fee_flat", "fee_minimum"}
_TRADING_COSTS |= {"slippage", "slippage_points", "spread"}
_SHARES = (
    "commission",
    "slippage",
    "volume_cap",
    "borrow_rate",
    "maintenance_margin",
    "delisting_haircut",
)


class Outcome(Protocol):
    """What the words are made from: a `Result`, which prints itself with them."""

    market: Market
    records: Records
    name: str
    params: Mapping[str, Any]
    notes: list[str]
    engine: str
    guard: str
    benchmark: Benchmark | None

    @property
    def stats(self) -> dict[str, float]: ...


def figure_text(name: str, value: float) -> str:
    """One of `result.stats` as people read it."""
    style = FIGURES[name][1] if name in FIGURES else _OWN_STYLES.get(name, ",.6g")
    if not math.isfinite(value):
        return "n/a"
    return f"{value:{style if abs(value) < 1e13 else '.3g'}}"


def figure_name(name: str) -> str:
    return FIGURES[name][0] if name in FIGURES else name.replace("_", " ").capitalize()


def title(result: Outcome) -> str:
    params = ", ".join(f"{name}={value}" for name, value in result.params.items())
    return f"{result.name}({params})" if params else result.name


def scope(result: Outcome) -> str:
    """What was traded, and when."""
    market = result.market
    symbols = market.universe.symbols
    what = ", ".join(symbols) if len(symbols) <= 4 else f"{len(symbols):,} symbols"
    first, last = map(stamp_text, market.universe.local_time[[market.first_step, -1]])
    engine = "" if result.engine == "forestep" else f", run by {result.engine}"
    cash = f"{market.settings.cash:,.2f}".removesuffix(".00")
    return f"{what}, {first} to {last}, {len(market.time):,} bars, starting cash {cash}{engine}"


def shown_figures(result: Outcome) -> list[str]:
    """The usual figures, the costs that there were, and any of a benchmark or a plugin."""
    stats = result.stats
    names = [name for name in FIGURES if name not in _ONLY_IF_ANY or stats.get(name)]
    return names + list(stats)[list(stats).index("buy_and_hold_max_drawdown") + 1 :]


def figure_rows(result: Outcome) -> list[list[str]]:
    """A header, then each figure beside buy-and-hold's and the benchmark's."""
    columns = {"Strategy": result.stats, "Buy and hold": result.market.buy_and_hold_statistics}
    if result.benchmark:
        own = result.benchmark.own_statistics()
        del own["longest_drawdown_bars"]  # Its bars may be of another length.
        columns["Benchmark"] = own
    return [["", *columns]] + [
        [
            figure_name(name),
            *(figure_text(name, one[name]) if name in one else "" for one in columns.values()),
        ]
        for name in shown_figures(result)
        if name != "benchmark_return"
    ]


def answer(result: Outcome) -> dict[str, Any]:
    """What a command prints under --json."""
    return {**result.stats, "guard": result.guard}


def _terms_text(terms: Mapping[str, Any]) -> str:
    def text(name: str, value: Any) -> str:
        if value is None or isinstance(value, bool):
            return "by default" if value is None else str(value).lower()
        if is_number(value):
            return f"{value * 100:g}%" if name in _SHARES else f"{value:g}"
        if name in ("gaps", "currency"):
            return str(value)
        return "from the file" if name == "spread" else "from a series"

    return ", ".join(
        f"{name.replace('_', ' ')} {text(name, value)}" for name, value in terms.items()
    )


def assumptions(settings: Settings) -> str:
    """The costs and terms that the run assumed."""
    terms = settings.changed_terms()
    parts = [_terms_text(terms)] * bool(terms)
    parts += [f"{symbol}: {_terms_text(own)}" for symbol, own in settings.instruments.items()]
    every = (terms, *settings.instruments.values())
    if not any(own[name] for own in every for name in _TRADING_COSTS & own.keys()):
        parts.insert(0, "none (no commission, spread or slippage, which flatters frequent trading)")
    more = f"; and {len(parts) - 6} more symbols" if len(parts) > 6 else ""
    return f"Costs assumed: {'; '.join(parts[:6])}{more}."


def remarks(result: Outcome) -> list[str]:
    """What a reader must know beside the figures."""
    stats, records, settings = result.stats, result.records, result.market.settings
    lines = [assumptions(settings)]
    if math.isfinite(periods := stats["periods_per_year"]):
        lines.append(
            f"Annualised by the {periods:,.0f} bars a year observed, at a risk-free rate of "
            f"{settings.risk_free * 100:g}%."
        )
    if math.isnan(stats["buy_and_hold_return"]):
        lines.append(
            "Buy and hold has no return here: a price is not above zero, a split is not listed, or "
            "it could not pay a withdrawal."
        )
    if not stats["trades"]:
        lines.append("The strategy made no trade.")
    if stats["open_trades"]:
        lines.append(f"{stats['open_trades']:,} trade(s) still open, valued at the last close.")
    if stats["ambiguous_bars"]:
        lines.append(
            f"In {stats['ambiguous_bars']:,} bar(s) the unknown path inside the bar decided; "
            f"the {settings.path} outcome was taken."
        )
    if len(records.refusals):
        counts = np.bincount(records.refusals["obstacle"])
        causes = ", ".join(f"{core.OBSTACLES[code]} ({n:,})" for code, n in enumerate(counts) if n)
        lines.append(f"{stats['refused_orders']:,} order(s) refused or cut: {causes}.")
    if (records.closed_trades["exit_reason"] == core.REASONS.index("liquidation")).any():
        lines.append("The account fell below its maintenance margin and was liquidated.")
    lines += result.benchmark.remarks() if result.benchmark else ()
    return [
        *lines,
        f"Look-ahead check: {result.guard}. {EXPLANATIONS[result.guard]}",
        *result.notes,
    ]


def aligned(rows: Sequence[Sequence[str]], left: int = 1) -> list[str]:
    """The lines of a table whose first `left` columns are flush left, and the rest flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.ljust if place < left else str.rjust for place in range(len(widths))]
    return [
        "  ".join(
            pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)
        ).rstrip()
        for row in rows
    ]


def as_text(result: Outcome) -> str:
    table = aligned(figure_rows(result))
    return printable("\n".join([title(result), scope(result), "", *table, "", *remarks(result)]))
