"""HTML reports: a page for each kind of outcome, in one shell."""

import importlib
from typing import TYPE_CHECKING, Any

from forestep.errors import ForestepError
from forestep.files import StrPath

if TYPE_CHECKING:
    from forestep.report.page import Page

# By name, so that a report imports only its own domain. Each is `NAME_page` in the module NAME.
_PAGES = {
    ("trading", "Result"): "backtest",
    ("trading", "SweepTable"): "sweep",
    ("trading", "WalkForward"): "walk_forward",
    ("trading", "Training"): "strategy_training",
    ("jobshop", "Plan"): "plan",
    ("jobshop", "Replan"): "plan",
    ("jobshop", "Training"): "scheduler_training",
    ("forecast", "Model"): "forecast",
}


def report_page(outcome: object, **details: Any) -> "Page":
    """The page of a backtest, a sweep, a walk-forward test, a training, a plan or a forecast.

    A forecasting model needs `series=`, and takes `forecast=`. A plan takes `subtitle=`.
    """
    for kind in type(outcome).__mro__:
        domain = kind.__module__.removeprefix("forestep.").partition(".")[0]
        if name := _PAGES.get((domain, kind.__name__)):
            build = getattr(importlib.import_module(f"{__name__}.{name}"), f"{name}_page")
            page: Page = build(outcome, **details)
            return page
    known = ", ".join(dict.fromkeys(name for _, name in _PAGES))
    raise ForestepError(f"{type(outcome).__name__} has no report. These do: {known}.")


def write_report(outcome: object, path: StrPath, **details: Any) -> None:
    """Save `report_page` as one HTML file that opens offline."""
    report_page(outcome, **details).write(path)
