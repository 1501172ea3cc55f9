"""The shell of every report: one HTML file that opens offline and shows users' text as text."""

import html
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import jinja2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from forestep.files import StrPath, write_bytes

BLUE, ORANGE, GREEN, RED, PURPLE, GREY = COLOURS = (
    "#2563eb",
    "#e08a00",
    "#0f9d6b",
    "#dc3545",
    "#8b5cf6",
    "#8a93a3",
)
_LAYOUT = {
    "colorway": COLOURS,
    "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#39414f"},
    "margin": {"l": 56, "r": 32, "t": 28, "b": 36},
    "modebar": {
        "orientation": "v",
        "remove": ["select", "lasso", "zoomin", "zoomout", "autoscale"],
    },
    "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
    "xaxis": {"gridcolor": "#eceff3", "zeroline": False, "automargin": True},
    "yaxis": {"gridcolor": "#eceff3", "zeroline": False, "automargin": True},
    "hoverlabel": {"namelength": -1},
}


def label(text: object) -> str:
    """Users' text for use inside a chart, where plotly would otherwise read its markup."""
    return html.escape(str(text), quote=False).replace("%{", "%&#123;")


def axis(title: str, **settings: Any) -> dict[str, Any]:
    """The layout of an axis with a title."""
    return {"title": {"text": label(title), "standoff": 10}, **settings}


def first_of(shown: int, count: int) -> str:
    """The caption of a list that was cut short, or nothing."""
    return f"The first {shown:,} of {count:,}." * (count > shown)


def stretch_extremes(line: NDArray[np.float64], width: int) -> NDArray[np.intp]:
    """The indices of both ends, and of the lowest and highest of every `width` values."""
    stretches = np.pad(line, (0, -len(line) % width), mode="edge").reshape(-1, width)
    missing = np.isnan(stretches)
    starts = np.arange(len(stretches)) * width
    lows = starts + np.where(missing, np.inf, stretches).argmin(axis=1)
    highs = starts + np.where(missing, -np.inf, stretches).argmax(axis=1)
    return np.unique(np.concatenate([[0, len(line) - 1], lows, highs]).clip(max=len(line) - 1))


def extremes(values: ArrayLike, limit: int = 4_000) -> NDArray[np.intp]:
    """About `limit` indices that draw like the whole line: both ends, and each stretch's extremes."""
    line = np.asarray(values, dtype=float)
    if len(line) <= limit:
        return np.arange(len(line))
    return stretch_extremes(line, -(-2 * len(line) // limit))


class View(NamedTuple):
    """One of the charts that share a section."""

    name: str
    traces: Sequence[Mapping[str, Any]]
    layout: Mapping[str, Any]
    caption: str = ""
    height: int = 340
    least_width: int = 0
    """In a narrower window the chart scrolls sideways."""


def _json(value: object) -> Any:
    """This encoder escapes <, > and /, so no value can close the script element around it."""
    return to_json_plotly(value)


def _figure(view: View) -> dict[str, Any]:
    return {"data": view.traces, "layout": {"height": view.height, **view.layout}}


class Page:
    """A report, built from top to bottom. Pass text as it is: the page escapes it."""

    def __init__(self, title: str, subtitle: str = "", notes: Iterable[str] = ()) -> None:
        self._head = {"title": title, "subtitle": subtitle, "notes": list(notes)}
        self._has_charts = False
        self.reload_seconds: int | None = None
        """For a page that is kept current: how often the browser loads it again."""
        self._blocks: list[dict[str, Any]] = []

    def figures(self, tiles: Iterable[tuple[str, str, str]]) -> None:
        """A row of headline figures, each a (name, value, smaller line below)."""
        self._blocks.append({"kind": "figures", "tiles": list(tiles)})

    def text(self, title: str, *paragraphs: str) -> None:
        """A section of plain paragraphs, left out if there are none."""
        if paragraphs:
            self._blocks.append({"kind": "text", "title": title, "paragraphs": paragraphs})

    def markup(self, title: str, html: str, caption: str = "") -> None:
        """A section of HTML, which is shown as it is: escape any user's text in it first."""
        self._blocks.append({"kind": "markup", "title": title, "html": html, "caption": caption})

    def chart(
        self,
        title: str,
        traces: Sequence[Mapping[str, Any]],
        layout: Mapping[str, Any] | None = None,
        *,
        caption: str = "",
        height: int = 340,
        half: bool = False,
    ) -> None:
        """A plotly chart from plain dicts and arrays. Users' text in them needs `label`.

        Sections that are `half` as wide stand side by side where there is room.
        """
        self.views(title, [View(title, traces, layout or {}, caption, height)], half=half)

    def views(self, title: str, views: Iterable[View], *, half: bool = False) -> None:
        """Charts of which the reader chooses one by its name. Only that one is drawn."""
        figures = [(view, _json(_figure(view))) for view in views]
        self._has_charts = True
        self._blocks.append({"kind": "chart", "title": title, "views": figures, "half": half})

    def table(
        self,
        title: str,
        header: Sequence[str],
        rows: Iterable[Sequence[object]],
        *,
        caption: str = "",
        left: int = 1,
        half: bool = False,
        close_ups: Sequence[View] = (),
    ) -> None:
        """A table that scrolls when long, its first `left` columns flush left.

        `close_ups` has a chart for each row, which a click on the row shows. So does a click on a
        point of another chart whose `customdata` is that close-up's name.
        """
        block = {"title": title, "caption": caption, "header": header, "rows": list(rows)}
        if close_ups:
            self._has_charts = True
            block["close_ups"] = _json(
                [{"name": one.name, "caption": one.caption, **_figure(one)} for one in close_ups]
            )
        self._blocks.append({"kind": "table", "left": left, "half": half, **block})

    def render(self) -> str:
        """The whole HTML document."""
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, "."), autoescape=True
        )
        return templates.get_template("page.html.jinja").render(
            **self._head,
            blocks=self._blocks,
            reload_seconds=self.reload_seconds,
            plotly=get_plotlyjs() if self._has_charts else "",
            chart_style=_json({"layout": _LAYOUT}),
        )

    def write(self, path: StrPath) -> None:
        """Save the page atomically."""
        write_bytes(path, self.render().encode(errors="replace"))
