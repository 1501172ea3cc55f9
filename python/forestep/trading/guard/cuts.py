"""Where to cut the bars. A leak shows at the last bar kept, and one that matters makes money."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from forestep._core import trading as core
from forestep.trading.data.universe import Universe
from forestep.trading.guard.altered_bars import Future, Probe, rows_before
from forestep.trading.guard.evidence import Evidence, Key

Item = TypeVar("Item")
_WARM_STEPS = 300
_MOST_ARRAYS = 8
_MOST_SYMBOLS = 12
_LATER_BARS, _RECENT_BARS = 8, 50_000
# The exits that an entry carries are no decision of the bar before them.
_ORDERED_JUST_BEFORE = ~np.isin(core.REASONS, ("stop_loss", "trailing_stop", "time_exit"))
_AIMED_FUTURES: tuple[Future, ...] = ("none", "mirror", "mirror", "mirror", "mirror")


def _in_turns(*lists: Iterable[Item]) -> list[Item]:
    turns = itertools.chain.from_iterable(itertools.zip_longest(*lists))
    return list(dict.fromkeys(item for item in turns if item is not None))


def _highest(scores: NDArray[Any], count: int) -> NDArray[np.intp]:
    places = (
        np.argpartition(-scores, count)[:count] if len(scores) > count else np.arange(len(scores))
    )
    return places[np.argsort(-scores[places], kind="stable")]


def busiest_symbols(universe: Universe, fills: NDArray[np.void], count: int) -> list[str]:
    """The symbols with the most fills first."""
    busy = np.argsort(-np.bincount(fills["symbol"], minlength=len(universe)), kind="stable")
    return [universe.symbols[place] for place in busy[:count]]


def _earnings(
    real: Evidence, symbol: str, fills: NDArray[np.void], ordered: NDArray[np.bool_]
) -> list[tuple[Any, Any]]:
    """Cuts with what their decisions earned: a trade by the next bar, by several, and holding on."""
    bars, steps = real.universe[symbol], real.universe.steps_of(symbol)
    close, rows = bars.close, fills["step"]
    if len(bars) < len(real.universe.time):
        rows = np.minimum(steps.searchsorted(rows), len(bars) - 1)
    # An account grows, so a trade is measured by what is held around it, and not in money.
    after = np.cumsum(fills["qty"])
    change = fills["qty"] / (np.maximum(np.abs(after), np.abs(after - fills["qty"])) + 1e-300)
    decided = np.maximum(rows - 1, 0)
    if (entries := real.entries(symbol)) is not None and len(entries):
        # A limit or stop order may have waited since its signal.
        latest = entries[np.maximum(entries.searchsorted(decided, "right") - 1, 0)]
        opens = (np.abs(after) > np.abs(after - fills["qty"])) & (latest <= decided)
        decided = np.where(opens, latest, decided)
    scale = np.where(ordered, change, 0) / np.abs(close[decided])
    soon = scale * (close[rows] - close[decided])
    later = scale * (close[np.minimum(rows + _LATER_BARS, len(bars) - 1)] - close[decided])
    recent = close[-_RECENT_BARS:]
    large = _highest(np.abs(np.diff(recent) / recent[:-1]), 200) + (len(close) - len(recent))
    moves = (close[large + 1] - close[large]) / np.abs(close[large])
    latest = rows.searchsorted(large + 1, "right") - 1
    held = np.where(latest < 0, 0, np.sign(np.round(after[latest] / np.abs(after).max(), 9)))
    cuts = steps[decided] + 1
    return [(cuts, soon), (cuts, later), (steps[large] + 1, (held - held.mean()) * moves)]


def aimed_probes(
    real: Evidence, fills: NDArray[np.void], first: int, last: int, count: int
) -> list[Probe]:
    """Probes at the decisions that earned most. Their cuts lie after `first` and at most at `last`."""
    universe, found = real.universe, []
    ordered = _ORDERED_JUST_BEFORE[fills["reason"]]
    for symbol in busiest_symbols(universe, fills, _MOST_SYMBOLS):
        own: Any = fills["symbol"] == universe.symbols.index(symbol) if len(universe) > 1 else ...
        if len(fills[own]) and len(universe[symbol]) > 1:
            found.append(_earnings(real, symbol, fills[own], ordered[own]))
    rankings = []
    for kind in zip(*found, strict=True):
        cuts, gains = map(np.concatenate, zip(*kind, strict=True))
        usable = (first < cuts) & (cuts <= last) & np.isfinite(gains)
        rankings.append(cuts[usable][_highest(gains[usable], 4 * count)].tolist())
    # Leaks mostly know the next bar, so that ranking gets every other turn.
    soon, *others = rankings or [[]]
    spread = np.linspace(last, first + 1, 4, endpoint=False).astype(int).tolist()
    chosen = _in_turns(soon, _in_turns(*others))[:count]
    chosen += spread[: count - len(chosen)]
    return list(map(Probe, chosen, itertools.cycle(_AIMED_FUTURES)))


def _early_firings(evidence: Evidence, key: Key, first: int, last: int) -> NDArray[np.intp]:
    """The firings of the first stretch that holds any, however far away that is."""
    span = _WARM_STEPS
    while True:
        found = evidence.firings(key, first, min(first + span, last))
        if len(found) or first + span >= last:
            return found
        span *= 8


def _chosen_keys(evidence: Evidence) -> list[Key]:
    """Each kind of array in turn, so that a portfolio's many symbols crowd none out."""
    by_name: dict[str, list[Key]] = {}
    for key in evidence.deciding_keys():
        by_name.setdefault(key[0], []).append(key)
    return _in_turns(*by_name.values())


def opening_probes(real: Evidence, first: int, last: int) -> list[Probe]:
    """Early probes, which are cheap, and which show backward fills and figures of the whole series."""
    probes = []
    keys = _chosen_keys(real)
    for key in keys[: min(len({name for name, _ in keys}), _MOST_ARRAYS)]:
        if len(found := _early_firings(real, key, first, last)):
            # A single bar makes some numerical libraries print complaints of their own.
            probes.append(Probe(int(found[0]) + 1, "none" if found[0] else "flat"))
    quiet = min(first + _WARM_STEPS, (first + last + 1) // 2)
    return list(dict.fromkeys([*sorted(probes), Probe(quiet, "up"), Probe(quiet, "down")]))


def listing_probes(
    universe: Universe, fills: NDArray[np.void], first: int, last: int
) -> list[Probe]:
    """Probes just before a symbol's first bar, and just before its bars end for good."""
    late: list[Probe] = []
    ended: list[Probe] = []
    for symbol in busiest_symbols(universe, fills, len(universe)):
        if 0 < len(universe[symbol]) < len(universe.time) and min(len(late), len(ended)) < 2:
            steps = universe.steps_of(symbol)
            if rows_before(universe, symbol, first + 1) == 0 and steps[0] <= last:
                late += [Probe(int(steps[0]), "none"), Probe(int(steps[0]), "up")]
            if first < steps[-1] < last:
                ended += [Probe(int(steps[-1]), "none"), Probe(int(steps[-1]) + 1, "none")]
    return [*late[:2], *ended[:2]]


def thorough_probes(
    evidence: Evidence, first: int, last: int, futures: Sequence[Future], count: int
) -> list[Probe]:
    """Every future at about `count` cuts: most at firings, from the first to the last of each array."""
    cuts = set(range(first + 1, last + 1)) if last - first <= count else set()
    if not cuts:
        random = np.random.default_rng(0)
        keys = _chosen_keys(evidence)[: max(count // 4, _MOST_ARRAYS)]
        for key in keys:
            found = evidence.firings(key, first, last) + 1
            drawn = random.permutation(found)[: 3 * count // (4 * len(keys))]
            cuts.update(map(int, (*found[:1], *found[-1:], *drawn)))
        rest = max(count - len(cuts), 2)
        cuts.update(map(int, first + 1 + random.choice(last - first, rest, replace=False)))
    return [Probe(cut, future) for cut in sorted(cuts) for future in futures]
