"""Compares a run with its reruns on other futures, and words what differs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from forestep.time import stamp_text
from forestep.trading.data.universe import Universe
from forestep.trading.guard.altered_bars import (
    INVENTED,
    Probe,
    jittered,
    mirrored_after,
    redated,
)
from forestep.trading.guard.evidence import ORDERS, Difference, Evidence
from forestep.trading.guard.status import SWITCH, Coverage, LookAheadError, UnrepeatableError
from forestep.trading.tracing.state import same_state

_FAR_APART = 40
_CHANGES = {
    "none": "are cut off",
    "mirror": "move the other way",
    "up": "are replaced by a rally",
    "down": "are replaced by a crash",
    "flat": "stand still",
}


@dataclass
class Comparison:
    """One run, and the means to run it again."""

    name: str
    observe: Callable[[Universe, int], Evidence]
    """Runs the strategy on these bars, at least up to this time step."""
    real: Evidence
    first: int
    coverage: Coverage
    keeps_data: bool = False
    """Whether the strategy's attributes, tracks aside, were seen to depend on the bars."""
    _lengthened: dict[int, bool] = field(default_factory=dict)

    @property
    def last(self) -> int:
        """The latest cut that leaves a bar to alter."""
        return len(self.real.universe.time) - 1

    def _rerun(self, universe: Universe, steps: int) -> Evidence | None:
        self.coverage.reruns += 1
        try:
            return self.observe(universe, steps)
        except Exception:  # Code may need more bars, or saner ones. That is no look-ahead.
            self.coverage.failed_reruns += 1
            return None

    @cached_property
    def _jittered(self) -> Evidence | None:
        return self._rerun(jittered(self.real.universe), self.last)

    @cached_property
    def _repeated(self) -> Evidence | None:
        return self._rerun(self.real.universe, self.last)

    def changes_with(self, other: Universe) -> bool:
        """Whether the strategy decides otherwise on these bars, or cannot run on them."""
        try:
            rerun = self.observe(other, self.last)
        except Exception:
            return True
        return any(self.real.differences(rerun, self.first, self.last))

    def depends_on_dates(self) -> bool:
        """Whether it rests on the very dates, as a lookup in a table does, and a calendar does not."""
        if changed := self.changes_with(redated(self.real.universe)):
            self._require_repeatable()
        return changed

    def _reacting(self, cuts: NDArray[np.intp], length: int) -> NDArray[np.intp]:
        """The cuts whose last decision changes, and not the one before, as the next bars turn."""
        real = self.real
        try:
            other = self.observe(mirrored_after(real.universe, cuts, length), self.last)
        except Exception:
            return cuts[:0]
        onsets = [cuts[:0]]
        for found in real.sides().differences(other.sides(), self.first, self.last):
            rows = found.rows[np.diff(found.rows, prepend=-2) > 1]
            onsets.append(
                rows if found.key[1] is None else real.universe.steps_of(found.key[1])[rows]
            )
        self.coverage.reruns += 1
        return np.intersect1d(cuts, np.concatenate(onsets) + 1)

    def suspects(self, length: int, count: int, seed: int) -> list[int]:
        """Cuts that are worth a probe, out of hundreds that one rerun tries at once.

        Each change also reaches honest decisions after it, so a second rerun takes the cuts that
        reacted and that lie far apart. Only a probe can show a leak for certain.
        """
        room = (self.last - self.first) // (2 * length + 1) + 1
        gaps = np.random.default_rng(seed).integers(2 * length + 1, 2 * length + 6, room)
        cuts = self.first + np.cumsum(gaps)
        cuts = self._reacting(cuts[cuts <= self.last], length)
        if len(cuts) > count:
            apart: list[int] = []
            for cut in cuts.tolist():
                apart += [cut] * (not apart or cut - apart[-1] > _FAR_APART)
            cuts = self._reacting(np.array(apart), length)
        return cuts[np.linspace(0, len(cuts) - 1, min(count, len(cuts))).astype(int)].tolist()  # type: ignore[no-any-return]

    def _compare(self, probe: Probe) -> Difference | bool:
        """The first difference that rounding does not explain; or else whether the rerun worked."""
        other = self._rerun(probe.apply(self.real.universe), probe.cut)
        if other is None:
            return False
        self.coverage.cuts.add(probe.cut)
        self.keeps_data = self.keeps_data or not same_state(self.real.state, other.state)
        found = list(self.real.differences(other, self.first, probe.cut))
        if not found:
            return True
        self._require_repeatable()
        moved = self._jittered
        other = moved and self._rerun(probe.apply(moved.universe), probe.cut)
        if not moved or not other:
            return found[0]
        again = {d.key: d.rows for d in moved.differences(other, self.first, probe.cut)}
        return next((d for d in found if np.isin(d.rows, again.get(d.key, ())).any()), True)

    def test(self, probe: Probe) -> None:
        """Raise if the probe shows look-ahead."""
        outcome = self._compare(probe)
        if outcome is True:
            return
        if outcome and (probe.full_length or not (outcome.blank or self._dealt_by_length(outcome))):
            raise self._leak(outcome, probe)
        # Fewer bars upset the code for some innocent reason, so keep their number.
        if not probe.full_length and probe.cut not in self._lengthened:
            ran = []
            for future in dict.fromkeys(("mirror", *INVENTED) if outcome else ("mirror", "flat")):
                whole = Probe(probe.cut, future, full_length=True)
                if isinstance(found := self._compare(whole), Difference):
                    raise self._leak(found, whole)
                ran.append(found)
            self._lengthened[probe.cut] = all(ran)
        if not self._lengthened.get(probe.cut):
            self.coverage.missed_cuts.add(probe.cut)

    def _dealt_by_length(self, found: Difference) -> bool:
        """Whether one bar fewer changes early values outright, as it does seeded random draws."""
        universe = self.real.universe
        shorter = self._rerun(universe.head(len(universe.time) - 1), self.last)
        early = (self.first + self.last) // 2
        changes = self.real.differences(shorter, self.first, early, 0.01) if shorter else ()
        return any(change.key == found.key and len(change.rows) > 1 for change in changes)

    def _require_repeatable(self) -> None:
        again = self._repeated
        for found in self.real.differences(again, self.first, self.last) if again else ():
            raise UnrepeatableError(
                f"{self.name} is not repeatable: on the very same bars, {self._place(found)} "
                "differs from run to run. It draws random numbers without a seed, or keeps state "
                "outside itself. Make the generator inside the strategy, as in "
                f"np.random.default_rng(0), or run it unchecked with {SWITCH}."
            )

    def _place(self, found: Difference) -> str:
        (name, symbol), row, universe = found.key, int(found.rows[0]), self.real.universe
        clock = universe if symbol is None else universe[symbol]
        what = "what it orders" if found.key == ORDERS else f"`{name}`"
        whose = f" of {symbol}" if symbol and len(universe) > 1 else ""
        return f"{what}{whose} at bar {row} ({stamp_text(clock.local_time[row])})"

    def _leak(self, found: Difference, probe: Probe) -> LookAheadError:
        real, other = (f"{v:.8g}" if isinstance(v, float) else v for v in found.values)
        change, cause = (
            f"changes from {real} to {other}",
            (
                "a shift or roll the wrong way, a centred window, a backward fill, a mean, maximum or "
                "fit of the whole series, the length of the series, or a longer timeframe that was "
                "not made with bars.timeframe"
            ),
        )
        if found.key == ORDERS:
            change, cause = (
                "changes",
                (
                    "what setup keeps without self.track: an array read past ctx.index, one computed "
                    "from later bars, or a figure of the whole series"
                ),
            )
        kept = stamp_text(self.real.universe.local_time[probe.cut - 1])
        return LookAheadError(
            f"Look-ahead in {self.name}: {self._place(found)} {change} when the bars after "
            f"{kept} {_CHANGES[probe.future]}.\nLook for {cause}. To run it regardless, use "
            f"{SWITCH}."
        )
