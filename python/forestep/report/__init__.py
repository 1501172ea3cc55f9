"""HTML reports: a page for each kind of outcome, in one shell."""

import pkgutil
import sys
from typing import TYPE_CHECKING, Any

from forestep.errors import ForestepError
from forestep.files import StrPath

if TYPE_CHECKING:
    from forestep.report.common.page import Page

# Each outcome's type and the function that builds its page. They are given as "module:name", so
# that a report imports only its own domain.
_PAGES = {
    "trading.results.result:Result": "trading.backtest:backtest_page",
    "trading.sweeps.table:SweepTable": "trading.sweep:sweep_page",
    "trading.walkforward.walk_forward:WalkForward": "trading.walk_forward:walk_forward_page",
    "trading.learning.training:StrategyTraining": "trading.training:strategy_training_page",
    "jobshop.model.plan:Plan": "jobshop.plan:plan_page",
    "jobshop.solve.replanning:Replan": "jobshop.plan:plan_page",
    "jobshop.training:SchedulerTraining": "jobshop.training:scheduler_training_page",
    "forecast.models.model:Model": "forecast.forecast:forecast_page",
}


def report_page(outcome: object, **details: Any) -> "Page":
    """The page of a backtest, a sweep, a walk-forward test, a training, a plan or a forecast.

    A forecasting model needs `series=`, and takes `forecast=`. A plan takes `subtitle=`.
    """
    for kind, builder in _PAGES.items():
        # An outcome cannot be of a type whose module was never imported.
        loaded = f"forestep.{kind.partition(':')[0]}" in sys.modules
        if loaded and isinstance(outcome, pkgutil.resolve_name(f"forestep.{kind}")):
            page: Page = pkgutil.resolve_name(f"{__name__}.{builder}")(outcome, **details)
            return page
    known = ", ".join(dict.fromkeys(kind.partition(":")[2] for kind in _PAGES))
    raise ForestepError(f"{type(outcome).__name__} has no report. These do: {known}.")


def write_report(outcome: object, path: StrPath, **details: Any) -> None:
    """Save `report_page` as one HTML file that opens offline."""
    report_page(outcome, **details).write(path)
