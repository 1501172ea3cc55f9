"""The figures of a run. docs/backtesting.md states each convention.

A sweep works them out for many runs at once, with an array in place of each number.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from forestep._core import trading as core
from forestep.trading.data.bars import Floats
from forestep.trading.results.records import Records

_NUMBERS = (float, int)


def _ratio(above: Any, below: Any) -> Any:
    if isinstance(below, _NUMBERS):
        return above / below if below > 0 else math.nan
    return np.divide(above, below, out=np.full(len(below), np.nan), where=below > 0)


def _annual_return(growth: Any, years: float) -> Any:
    if isinstance(growth, np.ndarray):  # numpy's logarithm has other last bits.
        return np.array([_annual_return(one, years) for one in growth.tolist()])
    exponent = math.log(growth) / years if growth > 0 and years > 0 else math.nan
    return math.expm1(exponent) if exponent < 700 else math.nan


def risk_free_step(periods_per_year: float, risk_free: float) -> float:
    """The return of one time step that the Sharpe and Sortino ratios subtract."""
    return risk_free / periods_per_year if periods_per_year > 0 else 0.0


def curve_figures(
    curve: Any, steps: int, periods_per_year: float, floor: float, traded: Any = True
) -> dict[str, Any]:
    """Return and risk, from the six numbers that the core's `measure_curve` gives."""
    growth, mean, deviation, downside, max_drawdown, longest_drawdown = curve
    annual = _annual_return(growth, _ratio(steps - 1, periods_per_year))
    scale = math.sqrt(periods_per_year)
    # Without a trade, all that varies is the interest for a weekend and for a weekday.
    return {
        "total_return": growth - 1,
        "annual_return": annual,
        "volatility": deviation * scale,
        "sharpe": _ratio(mean - floor, deviation * traded) * scale,
        "sortino": _ratio(mean - floor, downside * traded) * scale,
        "calmar": _ratio(annual, max_drawdown),
        "max_drawdown": max_drawdown,
        "longest_drawdown_bars": longest_drawdown,
    }


def curve_statistics(
    curve: Floats, periods_per_year: float, risk_free: float = 0.0
) -> dict[str, float]:
    """Return and risk of a curve with no deposits in it, whose first value is the starting cash."""
    floor = risk_free_step(periods_per_year, risk_free)
    return curve_figures(core.measure_curve(curve, floor), len(curve), periods_per_year, floor)


def figures(
    totals: Any, curve: Any, steps: int, periods_per_year: float, floor: float
) -> dict[str, Any]:
    """Every figure that needs only the run itself: its `Totals` and its measured `curve`."""
    closed, trades = totals.closed_trades, totals.closed_trades + totals.open_trades
    return {
        "final_equity": totals.equity,
        **curve_figures(curve, steps, periods_per_year, floor, trades > 0),
        "exposure": totals.exposed_steps / steps,
        "trades": trades,
        "open_trades": totals.open_trades,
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
        "funding": totals.funding,
        "interest": totals.interest,
        "dividends": totals.dividends,
        "deposits": totals.deposits,
        "final_cash": totals.cash,
        "refused_orders": totals.refusals,
        "ambiguous_bars": totals.ambiguous_bars,
        "bars": steps,
        "periods_per_year": periods_per_year,
    }


def run_statistics(
    records: Records, curve: Floats, periods_per_year: float, risk_free: float
) -> dict[str, float]:
    """The `figures` of one run. One that does not exist is NaN."""
    floor = risk_free_step(periods_per_year, risk_free)
    measured = core.measure_curve(curve, floor)
    found = figures(records.totals, measured, len(curve), periods_per_year, floor)
    found["final_equity"] = records.equity.item(-1)  # Another engine's may differ by a rounding.
    # One NaN object lets equal runs compare equal.
    if math.isnan(sum(found.values())):
        found |= {name: math.nan for name, value in found.items() if value != value}
    return found


def buy_and_hold_figures(held: Mapping[str, float]) -> dict[str, float]:
    """Those of buy-and-hold's `curve_statistics` that stand beside a run's own."""
    return {
        "buy_and_hold_return": held["total_return"],
        "buy_and_hold_sharpe": held["sharpe"],
        "buy_and_hold_max_drawdown": held["max_drawdown"],
    }
