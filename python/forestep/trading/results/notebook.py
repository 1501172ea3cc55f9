"""How results show in a notebook: plain HTML and SVG, which every notebook keeps when it is saved."""

from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

import numpy as np

from forestep.time import Times, stamp_texts
from forestep.trading.analysis.curves import drawdown
from forestep.trading.data.bars import Floats

COLOURS = ("#2563eb", "#e08a00", "#0f9d6b", "#dc3545", "#8b5cf6", "#0891b2", "#be185d", "#65a30d")
GREY = "#8a93a3"
_LEFT, _RIGHT, _HEIGHT = 64, 740, 306
_PANES = ((10, 200), (218, 284))


class Curve(NamedTuple):
    """An account's value through time, with deposits taken out."""

    name: str
    time: Times
    growth: Floats
    colour: str


def _gain(growth: Floats) -> Floats:
    return np.asarray(growth / growth[0] - 1)


def _round_levels(low: float, high: float, most: int) -> Floats:
    least = (high - low) / most
    steps = 10 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10])
    step = steps[steps >= least][0]
    return np.asarray(np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step)


def _polyline(x: Floats, y: Floats, colour: str) -> str:
    if len(x) > 2 * _RIGHT:
        # Each pixel's column keeps its lowest and highest value.
        starts = np.flatnonzero(np.diff(x.astype(int), prepend=-1))
        y = np.column_stack(
            [np.minimum.reduceat(y, starts), np.maximum.reduceat(y, starts)]
        ).ravel()
        x = np.repeat(x[starts], 2)
    points = " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(x.tolist(), y.tolist(), strict=True))
    return f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="1.3"/>'


def _pane(lines: Sequence[tuple[Floats, Floats, str]], top: int, bottom: int) -> Iterator[str]:
    low, high = min(y.min() for _, y, _ in lines), max(y.max() for _, y, _ in lines)
    low -= 0.01 * (high - low < 1e-9)

    def height(value: Floats) -> Floats:
        return np.asarray(bottom - (value - low) / (high - low) * (bottom - top))

    levels = _round_levels(low, high, (bottom - top) // 22)
    for level, y in zip(levels, height(levels), strict=True):
        yield f'<path d="M{_LEFT} {y:.1f}H{_RIGHT}" stroke="{GREY}" opacity="0.25"/>'
        yield f'<text x="{_LEFT - 6}" y="{y + 4:.1f}" text-anchor="end">{100 * level:z,.6g}%</text>'
    for x, values, colour in reversed(lines):
        yield _polyline(x, height(values), colour)


def chart(curves: Sequence[Curve]) -> str:
    """Returns above and drawdowns below, as an SVG picture."""
    curves = [one for one in curves if len(one.time) > 1 and np.isfinite(one.growth).all()]
    if not curves:
        return ""
    first, last = min(one.time[0] for one in curves), max(one.time[-1] for one in curves)

    def across(time: Times) -> Floats:
        return np.asarray(_LEFT + (time - first) / (last - first) * (_RIGHT - _LEFT))

    parts: list[str] = []
    for measure, pane in zip((_gain, drawdown), _PANES, strict=True):
        parts += _pane(
            [(across(one.time), measure(one.growth), one.colour) for one in curves], *pane
        )
    marks = first + np.arange(5) * ((last - first) // 4)
    marks = marks.astype("M8[D]" if last - first > np.timedelta64(10, "D") else "M8[m]")
    anchors = ("start", "middle", "middle", "middle", "end")
    for x, text, anchor in zip(across(marks), stamp_texts(marks), anchors, strict=True):
        parts.append(f'<text x="{x:.0f}" y="{_HEIGHT - 6}" text-anchor="{anchor}">{text}</text>')
    legend = " &nbsp; ".join(
        f'<span style="color: {one.colour}">&#9644;</span>&nbsp;{escape(one.name)}'
        for one in curves
    )
    return (
        f'<div>{legend}</div><svg viewBox="0 0 {_RIGHT + 8} {_HEIGHT}" role="img" font-size="11" '
        f'aria-label="Return and drawdown" fill="currentColor" style="width: 100%; max-width: '
        f'{_RIGHT}px">{"".join(parts)}</svg>'
    )


def display(
    title: str,
    subtitle: str,
    curves: Sequence[Curve],
    rows: Sequence[Sequence[str]],
    remarks: Sequence[str],
) -> str:
    """A title, the chart, a table whose first row is its header, and remarks."""

    def row(cells: Sequence[str], tag: str = "td") -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return (
        f"<p><b>{escape(title)}</b><br>{escape(subtitle)}</p>{chart(curves)}"
        f"<table>{row(rows[0], 'th')}{''.join(map(row, rows[1:]))}</table>"
        f"<p>{'<br>'.join(map(escape, remarks))}</p>"
    )
