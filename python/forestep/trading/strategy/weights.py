"""What `weights` returns, as a matrix with a row per time step and a column per symbol."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forestep.errors import ForestepError, unknown
from forestep.time import Times, stamp_text, utc_and_local
from forestep.trading.data.arrays import Floats, own
from forestep.trading.data.universe import Universe


def _dates_and_values(frame: Any) -> tuple[Any, Any]:
    """Take a frame's dates out of it: pandas has them as the index or a column, polars as a column."""
    if getattr(getattr(getattr(frame, "index", None), "dtype", None), "kind", "") == "M":
        return frame.index, frame
    for name, kind in zip(getattr(frame, "columns", ()), _column_types(frame), strict=True):
        if kind.is_temporal() if hasattr(kind, "is_temporal") else kind.kind == "M":
            return frame[name], frame[[other for other in frame.columns if other != name]]
    return None, frame


def _column_types(frame: Any) -> Any:
    return frame.dtypes if hasattr(frame, "columns") else ()


def _places(names: Sequence[Any], universe: Universe) -> list[int] | None:
    """The symbol of each column, or None where they have no names and so go by position."""
    unnamed = all(name in (place, f"column_{place}") for place, name in enumerate(names))
    if unnamed or len(names) == len(universe) == 1:
        return None
    exact = {symbol: place for place, symbol in enumerate(universe.symbols)}
    taken = set(map(str, names))
    loose = {symbol.casefold(): place for symbol, place in exact.items() if symbol not in taken}
    places = []
    for name in map(str, names):
        if (place := exact.get(name, loose.get(name.casefold()))) is None:
            raise ForestepError(f"weights(): {unknown('symbol', name, universe.symbols)}")
        places.append(place)
    if len(set(places)) < len(places):
        raise ForestepError("weights() has two columns for one symbol.")
    return places


def _steps(dates: Any, universe: Universe) -> NDArray[np.intp] | None:
    """The first step at or after each date, or None where the dates are the steps themselves."""
    utc, local = utc_and_local(dates)
    has_zone = local is not None and universe.timezone is not None
    stamps: Times = np.asarray(utc if has_zone or local is None else local).astype("M8[us]")
    if np.array_equal(stamps, universe.time):
        return None
    if not has_zone and np.array_equal(stamps, universe.local_time):
        return None
    if (wrong := ~(stamps[1:] > stamps[:-1])).any():
        raise ForestepError(
            f"The dates of weights() must rise, but {stamp_text(stamps[wrong.argmax() + 1])} "
            f"follows {stamp_text(stamps[wrong.argmax()])}."
        )
    # Dates without a zone are on the run's clock, unless they were taken from `bars.time`.
    in_utc = has_zone or universe.timezone is None
    if not in_utc and not np.isin(stamps, universe.local_time).all():
        in_utc = bool(np.isin(stamps, universe.time).all())
    clock = universe.time if in_utc else np.maximum.accumulate(universe.local_time)
    return clock.searchsorted(stamps)


def check_weights(weights: Any, universe: Universe) -> Floats:
    """A frame's columns go by name, and its rows by date if it has dates. The rest is NaN."""
    shape = (len(universe.time), len(universe))
    dates, weights = _dates_and_values(weights)
    places = _places(list(weights.columns), universe) if hasattr(weights, "columns") else None
    steps = None if dates is None else _steps(dates, universe)
    try:
        values = np.asarray(weights, dtype=float)
    except (TypeError, ValueError) as error:
        raise ForestepError(f"weights() must return numbers ({error}).") from None
    wanted = (shape[0] if steps is None else len(steps), len(places or universe))
    if values.shape != wanted and not (wanted[1] == 1 and values.shape == wanted[:1]):
        raise ForestepError(
            f"weights() must return a row per time step and a column per symbol, {shape}, "
            f"not {values.shape}. For only some steps, return a frame with their dates."
        )
    values = values.reshape(wanted)
    if steps is None and places in (None, list(range(shape[1]))):
        return own(values) if values.flags.c_contiguous else np.ascontiguousarray(values)
    matrix, columns = np.full(shape, np.nan), places or slice(None)
    if steps is None:
        matrix[:, columns] = values
        return matrix
    for step, row in zip(steps.tolist(), values, strict=True):
        if step < len(matrix):
            matrix[step, columns] = np.where(np.isnan(row), matrix[step, columns], row)
    return matrix
