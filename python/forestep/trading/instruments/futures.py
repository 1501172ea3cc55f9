"""A chain of futures contracts as one symbol: continuous for signals, and real for fills."""

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from forestep.errors import ForestepError
from forestep.time import When, moment, stamp_text
from forestep.trading.data.arrays import sealed
from forestep.trading.data.bars import Bars, Floats
from forestep.trading.data.universe import Universe
from forestep.trading.instruments.splits import PRICES

Roll = Literal["volume"] | int | Sequence[When]
_MONTH_AND_YEAR = re.compile(r"(?<=.)[FGHJKMNQUVXZ]\d{1,4}$")
_TIMES = ("time", "local_time", "start", "end", "session_close")


def _first_bar_in(new: Bars, old: Bars, since: np.datetime64, roll: Any) -> int:
    """The bar of the new contract at whose open the position moves into it."""
    expired = int(new.time.searchsorted(old.time[-1], "right"))
    if isinstance(roll, np.datetime64):
        chosen = int(np.maximum.accumulate(new.local_time).searchsorted(roll))
    elif roll == "volume":
        # Whole days are compared, and the roll follows the first on which the new contract led.
        old_days, new_days = (bars.local_time.astype("M8[D]") for bars in (old, new))
        days = np.intersect1d(old_days[old.time >= since], new_days)
        old_volume, new_volume = (
            np.diff(
                np.append(0, np.cumsum(bars.volume))[own.searchsorted([days, days + 1])], axis=0
            )[0]
            for bars, own in ((old, old_days), (new, new_days))
        )
        led = days[new_volume > old_volume]
        chosen = int(new_days.searchsorted(led[0], "right")) if len(led) else expired
    else:
        last_day = old.local_time[-1].astype("M8[D]")
        chosen = int(new.local_time.searchsorted(last_day - np.timedelta64(roll, "D")))
    return max(min(chosen, expired), int(new.time.searchsorted(since, "right")))


def _gap(new: Bars, old: Bars, bar: int) -> float:
    """The new contract's price less the old one's: at that open, or else at their last closes."""
    at = int(old.time.searchsorted(new.time[bar]))
    if at < len(old) and old.time[at] == new.time[bar]:
        return float(new.open[bar] - old.open[at])
    shared, in_new, in_old = np.intersect1d(new.time[:bar], old.time, return_indices=True)
    if not len(shared):
        raise ForestepError(
            f"{old.symbol} and {new.symbol} share no bar up to {stamp_text(new.local_time[bar])}, "
            "so the gap between their prices is unknown."
        )
    return float(new.close[in_new[-1]] - old.close[in_old[-1]])


def _rolls(roll: Any, count: int) -> list[Any]:
    if isinstance(roll, str | int):
        if roll == "volume" or (isinstance(roll, int) and roll >= 0):
            return [roll] * count
    elif len(dates := list(roll)) == count:
        return [moment(date, "A roll's date") for date in dates]
    raise ForestepError(
        f'roll is "volume", a number of days before each contract\'s last bar, or {count} date(s), '
        f"not {roll!r}."
    )


def futures_chain(
    contracts: Mapping[str, Bars], roll: Roll = "volume", symbol: str | None = None
) -> Bars:
    """One symbol that holds each of the contracts in turn, in the order in which they expire.

    A position rolls on the day after the next contract first has more volume, or `roll` days before
    a contract's last bar, or on each of the dates that `roll` lists. The strategy sees prices with
    the gaps between the contracts taken out, from the first contract forward, so that no roll
    changes an earlier bar. Fills are in the contract of their day, which `bars["contract"]` names.
    """
    universe = Universe(contracts)
    if universe.staggered:
        raise ForestepError("The contracts of a chain must have bars of one length, on one clock.")
    chain = sorted(filter(len, universe.values()), key=lambda bars: (bars.end[-1], bars.time[0]))
    if roll == "volume" and len(chain) > 1 and not any(bars.volume.any() for bars in chain):
        raise ForestepError(
            "The contracts have no volume to roll by. Give roll as days or as dates."
        )
    parts, offsets, rolls = [chain[0]], [0.0], _rolls(roll, len(chain) - 1)
    for (old, new), when in zip(itertools.pairwise(chain), rolls, strict=True):
        if isinstance(when, int) and old.end[-1] == universe.end[-1]:
            break  # The bars stop before this contract does, so its last bar is no expiry.
        if (bar := _first_bar_in(new, old, parts[-1].time[0], when)) == len(new):
            break
        parts[-1] = parts[-1][: parts[-1].time.searchsorted(new.time[bar])]
        parts.append(new[bar:])
        offsets.append(round(offsets[-1] - _gap(new, old, bar), 10))
    return _joined(parts, offsets, symbol or _MONTH_AND_YEAR.sub("", chain[0].symbol))


def _joined(parts: Sequence[Bars], offsets: Sequence[float], symbol: str) -> Bars:
    first, lengths = parts[0], [len(part) for part in parts]
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in (*_TIMES, *PRICES, "volume", "spread")
        if all(getattr(part, name) is not None for part in parts)
    }
    if not first.zoned:
        del arrays["local_time"]
    offset = np.repeat(offsets, lengths)
    arrays |= {name: (arrays[name] + offset).round(10) for name in PRICES}
    columns = {
        name: np.concatenate([part[name] for part in parts])
        for name in first.columns
        if all(name in part.columns for part in parts)
    }
    columns |= {
        "contract": np.repeat([part.symbol for part in parts], lengths),
        "roll_offset": offset,
    }
    rolled = ", ".join(f"{part.symbol} on {stamp_text(part.local_time[0])}" for part in parts[1:7])
    bars = Bars(
        **arrays,
        symbol=symbol,
        columns=columns,
        interval=first.interval,
        timezone=first.timezone,
        currency=first.currency,
        notes=[f"Rolls into {rolled}{', ...' * (len(parts) > 7)}."] * bool(rolled),
    )
    return bars.replaced({"session": first.session})


def is_chain(bars: Bars) -> bool:
    return "roll_offset" in bars.columns and "contract" in bars.columns


def real_contracts(bars: Bars) -> Bars:
    """A chain at the prices of the contracts themselves."""
    offset = bars.columns["roll_offset"]
    return bars.replaced(
        {name: sealed((getattr(bars, name) - offset).round(10)) for name in PRICES}
    )


def roll_gaps(bars: Bars) -> Floats:
    """At each bar that opens with a roll, the new contract's price less the old one's; else NaN."""
    contract, offset = bars.columns["contract"], bars.columns["roll_offset"]
    gaps = np.full(len(bars), np.nan)
    np.copyto(gaps[1:], offset[:-1] - offset[1:], where=contract[1:] != contract[:-1])
    return gaps
