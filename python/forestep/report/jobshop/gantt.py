"""A plan as a Gantt chart: the data that gantt.js draws, by machine, by worker and by order."""

import json
from collections.abc import Mapping, Sequence
from importlib import resources
from typing import Any

import numpy as np

from forestep.jobshop import Load, Plan
from forestep.jobshop.model import graph
from forestep.jobshop.model.arrays import Floats, Indices
from forestep.jobshop.model.open_time import Closed
from forestep.time import Timescale

MOST_BARS = 30_000
_MOST_PERIODS = 2_000


def _rounded(times: Floats) -> list[Any]:
    return [time if np.isfinite(time) else None for time in times.round(6).tolist()]


def _texts(times: Floats, clock: Timescale) -> list[str]:
    if clock.origin is None:
        return [clock.text(time) for time in times.tolist()]
    minutes = (clock.local(times) + np.timedelta64(30, "s")).astype("datetime64[m]")
    return [text.replace("T", " ") for text in minutes.astype(str).tolist()]


def _shown(plan: Plan) -> Indices:
    """All operations or, in a huge plan, the first that are not long past."""
    by_start = np.argsort(plan.start, kind="stable")
    skipped = min(int(plan.started.sum()) - MOST_BARS // 10, len(by_start) - MOST_BARS)
    return by_start[max(skipped, 0) :][:MOST_BARS]


def _periods(closed: Closed, span: tuple[float, float]) -> list[list[float]]:
    met = (closed.end > span[0]) & (closed.start < span[1])
    periods: list[list[float]] = (
        np.column_stack([closed.start, closed.end])[met]
        .clip(*span)
        .round(6)[:_MOST_PERIODS]
        .tolist()
    )
    return periods


def _folds(plan: Plan, span: tuple[float, float]) -> list[list[float]]:
    """The time in which most machines are closed, and none is at work."""
    shop = plan.shop
    machines = np.unique(plan.machine[~shop.outside[plan.machine]])
    edges = np.unique(np.append(shop.closed[:, 1:], span).clip(*span))
    if not len(shop.closed) or len(edges) * len(machines) > 2e7:
        return []
    closed, working = np.zeros(len(edges) - 1), np.zeros(len(edges) - 1, bool)
    for machine in machines.tolist():
        is_closed = np.diff(shop.open_time.closed(machine).until(edges)) > np.diff(edges) / 2
        own = plan.machine == machine
        busy = Closed.of(np.column_stack([plan.start[own], plan.end[own]]))
        closed += is_closed
        working |= ~is_closed & (np.diff(busy.until(edges)) > 1e-6)
    folded = (2 * closed > len(machines)) & ~working
    return _periods(Closed.of(np.column_stack([edges[:-1], edges[1:]])[folded]), span)


def _ticks(span: tuple[float, float], clock: Timescale) -> list[list[Any]]:
    """Rows of time, rank and label. The chart labels the highest ranks that it has room for."""
    if clock.origin is None:
        step = 10 ** np.floor(np.log10(span[1] - span[0]) - 2)
        counts = range(int(np.ceil(span[0] / step)), int(span[1] / step) + 1)
        return [
            [n * step, sum(n % size == 0 for size in (5, 10, 50, 100)), clock.text(n * step)]
            for n in counts
        ]
    first, last = clock.local(span)
    days = (last - first) / np.timedelta64(1, "D")
    unit, every = (
        ("m", 15) if days < 2 else ("h", 1) if days < 100 else ("D", 1 + int(days / 3_000))
    )
    stamps = np.arange(
        first.astype("M8[D]").astype(f"M8[{unit}]"), last.astype(f"M8[{unit}]") + 1, every
    ).astype("M8[us]")
    ticks: list[list[Any]] = []
    for time, at in zip(clock.local_times(stamps).tolist(), stamps.tolist(), strict=True):
        if at.hour or at.minute:
            ticks.append(
                [
                    time,
                    (not at.minute) * (1 + (at.hour % 2 == 0) + (at.hour % 6 == 0)),
                    f"{at:%H:%M}",
                ]
            )
        else:
            ticks.append([time, 4 + (at.weekday() == 0), f"{at:%a} {at.day} {at:%b}"])
    # The first day has begun before the chart does, and still needs its name.
    begun = [[span[0], 4, tick[2]] for tick in ticks if tick[1] >= 4 and tick[0] <= span[0]][-1:]
    return begun + [tick for tick in ticks if span[0] < tick[0] <= span[1]]


def gantt(plan: Plan, loads: Sequence[Load], reasons: Mapping[int, str], moved: Indices) -> str:
    """The chart's HTML. `reasons` say why some orders are late."""
    shop, clock, shown = plan.shop, plan.shop.clock, _shown(plan)
    begin = plan.changeover_start()
    span = float(begin[shown].min()), float(plan.end[shown].max())
    span = span if span[1] > span[0] else (span[0], span[0] + 1)
    load = {(own.is_worker, own.name): own.load for own in loads}
    calendars: dict[int, tuple[int, list[list[float]]]] = {}

    def lane(name: str, is_worker: bool, closed: Closed) -> dict[str, Any]:
        if id(closed) not in calendars:
            calendars[id(closed)] = len(calendars), _periods(closed, span)
        return {
            "name": name,
            "load": load.get((is_worker, name)),
            "calendar": calendars[id(closed)][0],
        }

    lateness = plan.lateness
    data = {
        "span": span,
        "now": plan.history.now if plan.history else None,
        "unit": "" if clock.origin else clock.unit or "",
        "ticks": _ticks(span, clock),
        "folds": _folds(plan, span),
        "machines": [
            lane(name, False, shop.open_time.closed(at))
            for at, name in enumerate(shop.machine_names)
        ],
        "workers": [
            lane(name, True, shop.open_time.closed(-1, at))
            for at, name in enumerate(shop.worker_names)
        ],
        "calendars": [periods for _, periods in calendars.values()],
        "orders": {
            "name": shop.order_names,
            "due": _rounded(shop.due),
            "dueText": [clock.due_text(due) for due in shop.due.tolist()],
            "endText": _texts(plan.completion, clock),
            "late": [clock.length_text(late) if late else "" for late in lateness.tolist()],
            "rush": shop.rush.tolist(),
            "needs": graph.lists(shop.needs, shop.orders),
            "reason": {str(order): text for order, text in reasons.items()},
        },
        "bars": {
            "order": shop.order_of[shown].tolist(),
            "name": [shop.operation_names[at] for at in shown.tolist()],
            "machine": plan.machine[shown].tolist(),
            "worker": plan.worker[shown].tolist(),
            "changeover": _rounded(begin[shown]),
            "start": _rounded(plan.start[shown]),
            "end": _rounded(plan.end[shown]),
            "startText": _texts(plan.start[shown], clock),
            "endText": _texts(plan.end[shown], clock),
            "started": plan.started[shown].tolist(),
            "moved": np.isin(shown, moved).tolist(),
        },
        "arcs": _arcs(plan, shown),
    }
    files = resources.files(__package__)
    style, script = (
        files.joinpath(name).read_text(encoding="utf-8") for name in ("gantt.css", "gantt.js")
    )
    # With every < escaped, no name can close the script element around it.
    encoded = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return f'<style>{style}</style><div id="gantt"></div><script type="application/json" id="gantt-data">{encoded}</script><script>{script}</script>'


def _arcs(plan: Plan, shown: Indices) -> list[list[int]]:
    """Rows of (bar, the bar before it)."""
    bar = np.full(plan.shop.operations, -1)
    bar[shown] = np.arange(len(shown))
    arcs = bar[plan.shop.arcs]
    rows: list[list[int]] = arcs[(arcs >= 0).all(1)].tolist()
    return rows
