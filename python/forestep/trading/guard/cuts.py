"""Where to cut the bars. A leak shows at the last bar kept, so cuts fall where something fires."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from forestep.trading.guard.altered_bars import Future, Probe
from forestep.trading.guard.evidence import Evidence, Key

_MOST_ARRAYS = 8
_WARM_STEPS = 300
_FAR_BARS = 50_000
_FAR_SHARES = (1.0, 0.55, 0.3, 0.15, 0.07)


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
    turns = itertools.chain.from_iterable(itertools.zip_longest(*by_name.values()))
    return [key for key in turns if key]


def quick_probes(
    evidence: Evidence, first: int, last: int, futures: Sequence[Future]
) -> tuple[list[Probe], list[Probe]]:
    """Probes that always run, plain cuts before invented futures, and further ones for code that is fast.

    Their cuts lie after the step `first` and at most at `last`.
    """
    keys = _chosen_keys(evidence)
    names = len({name for name, _ in keys})
    plain, up, down = futures
    settled: list[Probe] = []
    opening: list[Probe] = []
    for key in keys:
        if len(opening) >= max(_MOST_ARRAYS, names):
            break
        if len(found := _early_firings(evidence, key, first, last)):
            # A single bar makes some numerical libraries print complaints of their own.
            opening.append(Probe(int(found[0]) + 1, plain if found[0] else "flat"))
            settled += [Probe(int(found[-1]) + 1, future) for future in futures]
    quiet = min(first + _WARM_STEPS, (first + last + 1) // 2)
    needed = {*settled[:3], *opening, Probe(quiet, up), Probe(quiet, down)}
    further = settled[3:]
    reach = min(last - first, max(_FAR_BARS // len(evidence.universe), _WARM_STEPS))
    for turn, share in enumerate(_FAR_SHARES):
        end = first + max(int(reach * share), 1)
        near = max(end - _WARM_STEPS, first)
        found = evidence.firings(keys[turn % len(keys)], near, end) if keys else np.arange(0)
        further.append(Probe(int(found[-1]) + 1 if len(found) else end, futures[turn % 3]))
    if first * len(evidence.universe) > _FAR_BARS:
        further = []  # Each rerun would have to go through the long warm-up.
    ordered = sorted(needed, key=lambda probe: (probe.future not in (plain, "flat"), probe))
    return ordered, [probe for probe in dict.fromkeys(further) if probe not in needed]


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
