"""Cuts a series by time into training, validation and test, before anything is scaled."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from forestep.errors import ForestepError
from forestep.forecast.data.seasons import find_seasons
from forestep.forecast.data.seen import Seen
from forestep.forecast.data.series import Series, require_series
from forestep.forecast.data.windows import HORIZON, WINDOW, Layout, Span, check_sizes, usual_window
from forestep.training.splits import split_rows

_SPANS = ("training", "validation", "test")


class TooShortError(ForestepError):
    """A series has too few rows for a split in three."""


class NoNewRowsError(ForestepError):
    """A resumed model has seen the rows that would test it."""


def _default_ends(rows: int, horizon: int) -> tuple[int, int, int]:
    """70%, 10% and 20%, but with room for several forecasts in validation and for one in test."""
    end = min(8 * rows // 10, rows - horizon)
    return max(min(7 * rows // 10, end - 3 * horizon // 2), 0), max(end, 0), rows


def _scorable(span: Span) -> Span:
    """The span, or none of it if all its targets were filled in."""
    parts = itertools.chain([span[:1]], span.chunks())
    return span if any(np.isfinite(part.actual()).any() for part in parts) else span[:0]


@dataclass(frozen=True)
class Split:
    """The windows of the three spans. Later ones may look back into earlier rows.

    `train` and `validation` are cut from a series that ends before the test span.
    """

    train: Span
    validation: Span
    test: Span
    seen: Seen
    summary: dict[str, Any]
    rows: int
    """Where the test ends."""

    @classmethod
    def of(
        cls,
        series: Series,
        window: int | None = None,
        horizon: int | None = None,
        split: str | Sequence[float] | None = None,
        earlier: tuple[Layout, Seen] | None = None,
        seasons: Sequence[int] | None = None,
    ) -> Self:
        """Split a series. An `earlier` model keeps its scaler, and is tested on new rows only."""
        require_series(series)
        notes = []
        if earlier:
            own = earlier[0]
            if window not in (None, own.window) or horizon not in (None, own.horizon):
                raise ForestepError(
                    f"A resumed model keeps its window of {own.window} and horizon of {own.horizon}."
                )
            window, horizon = own.window, own.horizon
        check_sizes(window, horizon)
        ahead = horizon or min(HORIZON, max(len(series) // 10, 1))
        ends = split_rows(len(series), split) if split else _default_ends(len(series), ahead)
        seasons = find_seasons([series[: ends[1]]]) if seasons is None else seasons
        back = window or usual_window(seasons, ends[0], ahead)
        if not window and back < WINDOW:
            notes.append(f"The series is short, so the window is {back} and the horizon {ahead}.")
        # A window that only just fits leaves nothing to learn a season from.
        least = back + ahead + (0 if window or split or not seasons else 2 * back)
        sizes = (end - start for start, end in itertools.pairwise((0, *ends)))
        for name, rows, need in zip(_SPANS, sizes, (least, ahead, ahead), strict=True):
            if rows < need:
                raise TooShortError(
                    f"The {name} span has {rows:,} of the {len(series):,} rows, but needs {need:,} "
                    f"for a window of {back} and a horizon of {ahead}. Lower these, or change the "
                    "split."
                )
        known = series[: ends[1]]
        layout = earlier[0] if earlier else Layout.fit(series[: ends[0]], back, ahead, seasons)
        if known.values.min() < 0:
            layout = replace(layout, never_negative=False)
        seen, first_test = Seen.of(known), ends[1]
        if earlier and (unseen := earlier[1].first_unseen(series)) > first_test:
            seen, first_test = earlier[1], unseen
            if unseen + ahead > ends[2]:
                raise NoNewRowsError("The model has already learnt from the test span's rows.")
            notes.append(f"The test starts at {series.label(unseen)}, after the rows seen before.")
        spans = (
            layout.span(series[: ends[0]]),
            _scorable(layout.span(known, ends[0])),
            _scorable(layout.span(series[: ends[2]], first_test)),
        )
        for name, span in zip(_SPANS, spans, strict=True):
            if not len(span):
                raise TooShortError(
                    f"The {name} span has no {back + ahead:,} steps in a row without a long gap. "
                    "Lower the window or the horizon, or raise --max-gap."
                )
        bounds = zip(_SPANS, spans, (0, ends[0], first_test), ends, strict=True)
        summary = {
            "column": series.name,
            "covariates": list(layout.covariates),
            "future": list(layout.known),
            "window": back,
            "horizon": ahead,
            "split": {
                name: {
                    "rows": end - start,
                    "windows": len(span),
                    "from": series.label(start),
                    "to": series.label(end - 1),
                }
                for name, span, start, end in bounds
            },
            "notes": [*series.notes, *notes],
        }
        return cls(*spans, seen, summary, ends[2])
