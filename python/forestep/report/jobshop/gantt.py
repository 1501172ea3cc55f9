"""A plan as a Gantt chart, by machine or by order."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forestep.jobshop import Plan, Shop
from forestep.jobshop.model.arrays import Floats
from forestep.report.common.page import BLUE, GREY, ORANGE, RED, View, label

_MOST_BARS = 12_000
_MOST_LABELS = 1_500
_MOST_LANES = 150
# Cool tones tell orders apart, and leave orange and red their meanings.
_TONES = np.array(
    ["#7fa8f0", "#79cdb8", "#b3a2ee", "#8fcfee", "#a9cf8d", "#6f94c4", "#c9b3d9", "#5fb3b3"]
)
Indices = NDArray[np.intp]


class _Chart:
    """Bars on lanes, over the plan's time."""

    def __init__(self, shop: Shop, lanes: Sequence[str]) -> None:
        self.clock, self.lanes = shop.clock, lanes
        self.traces: list[dict[str, Any]] = []

    def place(self, times: Any) -> Any:
        """Plotly counts a date axis in milliseconds."""
        if self.clock.origin is None:
            return times
        origin = np.datetime64(self.clock.origin.replace(tzinfo=None), "ms").astype(float)
        return origin + times * self.clock.seconds * 1e3

    def bars(self, name: str, lane: Any, start: Floats, end: Floats, **style: Any) -> None:
        if len(start):
            left = self.place(start)
            trace = {
                "type": "bar",
                "orientation": "h",
                "name": name,
                "y": lane,
                "base": left.tolist(),
            }
            self.traces.append(
                {**trace, "x": self.place(end) - left, "width": 0.72, "hoverinfo": "name", **style}
            )

    def view(self, name: str, span: tuple[float, float], now: float | None, caption: str) -> View:
        margin = 0.01 * (span[1] - span[0]) or 1
        layout: dict[str, Any] = {
            "barmode": "overlay",
            "hovermode": "closest",
            "uniformtext": {"mode": "hide", "minsize": 9},
            "showlegend": True,
            "xaxis": {
                "type": "date" if self.clock.origin else "linear",
                "range": [self.place(span[0] - margin), self.place(span[1] + margin)],
            },
            "yaxis": {
                "tickvals": list(range(len(self.lanes))),
                "ticktext": [label(lane[:32]) for lane in self.lanes],
                "range": [len(self.lanes) - 0.4, -0.6],
                "ticksuffix": " ",
                "showgrid": False,
            },
        }
        if now is not None:
            at = self.place(now)
            line = {"type": "line", "x0": at, "x1": at, "y0": 0, "y1": 1, "yref": "paper"}
            layout["shapes"] = [
                {
                    **line,
                    "line": {"color": "#1b2230", "dash": "dash", "width": 2},
                    "name": "Now",
                    "showlegend": True,
                }
            ]
        height = 110 + len(self.lanes) * (36 if len(self.lanes) <= 16 else 20)
        return View(name, self.traces, layout, caption, height)


def _work(
    chart: _Chart,
    plan: Plan,
    shown: Indices,
    lane: NDArray[Any],
    texts: list[str],
    started: NDArray[np.bool_],
) -> None:
    shop, when = plan.shop, plan.shop.clock.text
    order = shop.order_of[shown]
    late, rush = plan.lateness[order] > 0, shop.rush[order]
    for name, chosen, colour, edge in (
        ("On time" if shop.has_due_times else "Operations", ~late & ~rush, None, "#fff"),
        ("Late", late & ~rush, "#f3b4ba", RED),
        ("Rush", ~late & rush, ORANGE, "#fff"),
        ("Rush, late", late & rush, ORANGE, RED),
    ):
        operations = shown[chosen]
        tips = [
            label(f"{shop.label(operation)} on {shop.machine_names[plan.machine[operation]]}")
            + f"<br>{when(plan.start[operation])} to {when(plan.end[operation])}"
            for operation in operations.tolist()
        ]
        few = len(shown) <= _MOST_LABELS
        chart.bars(
            name,
            lane[operations],
            plan.start[operations],
            plan.end[operations],
            marker={
                "color": colour or _TONES[order[chosen] % len(_TONES)].tolist(),
                "opacity": np.where(started[operations], 0.45, 1),
                "line": {"color": edge, "width": 1 if few else 0},
            },
            hovertext=tips,
            hoverinfo="text",
            text=[label(texts[operation]) for operation in operations.tolist()] if few else None,
            textposition="inside",
            insidetextanchor="start",
            textangle=0,
            textfont={"color": "#1b2230"},
        )


def by_machine(plan: Plan, started: NDArray[np.bool_], now: float | None) -> View:
    """A lane for each machine, with its changeovers and closed periods."""
    shop = plan.shop
    chart = _Chart(shop, shop.machine_names[:_MOST_LANES])
    by_start = np.argsort(plan.start, kind="stable")
    by_start = by_start[plan.machine[by_start] < _MOST_LANES]
    skipped = max(
        0, min(int(started[by_start].sum()) - _MOST_BARS // 10, len(by_start) - _MOST_BARS)
    )
    shown = by_start[skipped : skipped + _MOST_BARS]
    span = plan.start[shown].min(initial=plan.makespan), plan.end[shown].max(initial=0)
    _work(
        chart,
        plan,
        shown,
        plan.machine,
        [shop.order_names[order] for order in shop.order_of.tolist()],
        started,
    )
    begin = plan.changeover_start()
    changed = shown[begin[shown] < plan.start[shown]]
    chart.bars(
        "Changeover",
        plan.machine[changed],
        begin[changed],
        plan.start[changed],
        marker={"color": "#39414f"},
        width=0.26,
    )
    machine, start, end = shop.closed.T
    closed = np.flatnonzero((start < span[1]) & (end > span[0]) & (machine < _MOST_LANES))[
        :_MOST_BARS
    ]
    hatch = {
        "color": "rgba(226,229,235,0.8)",
        "pattern": {"shape": "/", "fgcolor": GREY, "solidity": 0.15, "fillmode": "overlay"},
    }
    chart.bars("Closed", machine[closed], start[closed], end[closed], marker=hatch, width=1)
    caption = "Drag to zoom in, and double-click to zoom out." + " Pale work had started." * (
        now is not None
    )
    if len(shown) < shop.operations:
        caption += f" The chart shows {len(shown):,} of {shop.operations:,} operations."
    return chart.view("By machine", span, now, caption)


def by_order(plan: Plan, orders: Indices, started: NDArray[np.bool_], now: float | None) -> View:
    """A lane for each of the first `orders`, with its release and due time."""
    shop = plan.shop
    orders = orders[:_MOST_LANES]
    orders = orders[np.argsort(plan.completion[orders], kind="stable")]
    lanes = np.full(shop.orders, -1)
    lanes[orders] = np.arange(len(orders))
    lane = lanes[shop.order_of]
    chart = _Chart(shop, [shop.order_names[order] for order in orders])
    shown = np.flatnonzero(lane >= 0)[:_MOST_BARS]
    _work(
        chart,
        plan,
        shown,
        lane,
        [shop.machine_names[machine] for machine in plan.machine.tolist()],
        started,
    )
    for name, times, symbol, colour in (
        ("Release", shop.release, "triangle-right", BLUE),
        ("Due", shop.due, "diamond", RED),
    ):
        marked = orders[np.isfinite(times[orders]) & (times[orders] > 0)]
        if len(marked):
            marker = {"symbol": symbol, "color": colour, "size": 8}
            chart.traces.append(
                {
                    "type": "scatter",
                    "mode": "markers",
                    "name": name,
                    "x": chart.place(times[marked]),
                    "y": lanes[marked],
                    "marker": marker,
                    "hoverinfo": "name+x",
                }
            )
    caption = f"The first {len(orders)} orders of the table below." * (len(orders) < shop.orders)
    return chart.view("By order", (shop.release[orders].min(), plan.end[shown].max()), now, caption)
