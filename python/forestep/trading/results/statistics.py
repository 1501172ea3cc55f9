"""The figures of a run. docs/backtesting.md states each convention."""

import math

from forestep._core import trading as core
from forestep.trading.data.bars import Floats
from forestep.trading.results.records import Records


def _ratio(above: float, below: float) -> float:
    return above / below if below > 0 else math.nan


def curve_statistics(
    curve: Floats, periods_per_year: float, risk_free: float = 0.0
) -> dict[str, float]:
    """Return and risk of a curve with no deposits in it, whose first value is the starting cash."""
    floor = risk_free / periods_per_year if periods_per_year > 0 else 0.0
    found = core.measure_curve(curve, floor)
    growth = float(curve[-1] / curve[0])
    years = _ratio(len(curve) - 1, periods_per_year)
    exponent = _ratio(math.log(growth), years) if growth > 0 else math.nan
    annual = math.expm1(exponent) if exponent < 700 else math.nan
    scale = math.sqrt(periods_per_year)
    return {
        "total_return": growth - 1,
        "annual_return": annual,
        "volatility": found.deviation * scale,
        "sharpe": _ratio(found.mean - floor, found.deviation) * scale,
        "sortino": _ratio(found.mean - floor, found.downside) * scale,
        "calmar": _ratio(annual, found.max_drawdown),
        "max_drawdown": found.max_drawdown,
        "longest_drawdown_bars": found.longest_drawdown,
    }


def run_statistics(
    records: Records, curve: Floats, periods_per_year: float, risk_free: float
) -> dict[str, float]:
    """Every figure that needs only the run itself. One that does not exist is NaN."""
    totals, closed = records.totals, len(records.closed_trades)
    figures = {
        "final_equity": float(records.equity[-1]),
        **curve_statistics(curve, periods_per_year, risk_free),
        "exposure": totals.exposed_steps / len(curve),
        "trades": closed + len(records.open_trades),
        "open_trades": len(records.open_trades),
        "win_rate": _ratio(totals.wins, closed),
        "profit_factor": _ratio(totals.won, totals.lost),
        "average_trade": _ratio(totals.won - totals.lost, closed),
        "best_trade": totals.best,
        "worst_trade": totals.worst,
        "average_bars_held": _ratio(totals.steps_held, closed),
        "fees": totals.fees,
        "spread_cost": totals.spread,
        "slippage_cost": totals.slippage,
        "carry": totals.carry,
        "dividends": totals.dividends,
        "deposits": totals.deposits,
        "final_cash": totals.cash,
        "refused_orders": len(records.refusals),
        "ambiguous_bars": totals.ambiguous_bars,
        "bars": len(curve),
        "periods_per_year": periods_per_year,
    }
    # One NaN object lets equal runs compare equal.
    for name, value in figures.items():
        if value != value:
            figures[name] = math.nan
    return figures
