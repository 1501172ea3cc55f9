import numpy as np
import pytest

from forestep.report.page import Page, extremes, label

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
