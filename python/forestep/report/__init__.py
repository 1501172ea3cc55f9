"""HTML reports: a page for each kind of outcome, in one shell."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from forestep.errors import ForestepError
from forestep.files import StrPath

if TYPE_CHECKING:
    from forestep.report.common.page import Page


def report_page(outcome: object, **details: Any) -> "Page":
    """The page of a backtest, a sweep, a walk-forward test, a training, a plan or a forecast.

    A forecasting model needs `series=`, and takes `forecast=`. A plan takes `subtitle=`.
    """
    # An outcome cannot come from a domain that was never imported, so no other is loaded.
    for domain in ("trading", "jobshop", "forecast"):
        if f"forestep.{domain}" in sys.modules:
            for kind, build in importlib.import_module(f"{__name__}.{domain}.pages").PAGES.items():
                if isinstance(outcome, kind):
                    page: Page = build(outcome, **details)
                    return page
    raise ForestepError(
        f"{type(outcome).__name__} has no report. A backtest, a sweep, a walk-forward test, a "
        "training, a plan and a forecasting model have one."
    )


def write_report(outcome: object, path: StrPath, **details: Any) -> None:
    """Save `report_page` as one HTML file that opens offline."""
    report_page(outcome, **details).write(path)
