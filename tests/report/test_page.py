import numpy as np
import pytest

import forestep as fs
from forestep import forecast, jobshop
from forestep.report import write_report
from forestep.report.common.page import Page, extremes, label

MARKUP = "<b>bold</b></script><img src=x onerror=console.error(1)>"


def test_users_text_stays_text(browse, tmp_path):
    page = Page(MARKUP, MARKUP, [MARKUP])
    page.figures([(MARKUP, MARKUP, MARKUP)])
    page.table(MARKUP, [MARKUP], [[MARKUP]], caption=MARKUP)
    line = {"x": np.arange(3), "y": np.array([1, np.nan, 2]), "name": label(MARKUP)}
    page.chart(MARKUP, [line], {"showlegend": True})
    page.write(tmp_path / "page.html")
    shown = browse(tmp_path / "page.html")
    assert "<img" not in shown
    assert ">&lt;b&gt;bold&lt;/b&gt;&lt;/script&gt;" in shown.partition('class="legendtext"')[2]


def test_the_browser_check_notices_a_console_error(browse, tmp_path):
    (tmp_path / "bad.html").write_text("<script>missing()</script>")
    with pytest.raises(AssertionError, match="missing"):
        browse(tmp_path / "bad.html")


def test_thinning_keeps_the_ends_and_the_extremes():
    line = np.random.default_rng(0).normal(size=100_003)
    line[:500] = np.nan
    kept = extremes(line, 200)
    assert len(kept) <= 202
    assert {0, len(line) - 1, np.nanargmin(line), np.nanargmax(line)} <= set(kept)


def test_one_function_reports_on_every_domain(tmp_path):
    bars, grid, series = fs.sample_bars(400), {"fast": [5, 9]}, forecast.sample_series()
    plan = jobshop.schedule(jobshop.Shop.from_orders([[{0: 3}, {1: 2}], [{0: 5}]]), "spt")
    for outcome, details, heading in [
        (fs.backtest("sma-cross", bars), {}, "Monthly returns"),
        (fs.sweep("sma-cross", bars, grid), {}, "Best trials"),
        (fs.walk_forward("sma-cross", bars, grid, test=0.3), {}, "Verdict"),
        (plan, {}, "Gantt chart"),
        (jobshop.reschedule(plan.shop, plan, 1, "spt"), {}, "Gantt chart"),
        (forecast.train("last-value", series, baselines=[]), {"series": series}, "Error by step"),
    ]:
        write_report(outcome, tmp_path / "page.html", **details)
        assert f"<h2>{heading}</h2>" in (tmp_path / "page.html").read_text(encoding="utf-8")
    with pytest.raises(fs.ForestepError, match="Bars has no report"):
        write_report(bars, tmp_path / "page.html")
