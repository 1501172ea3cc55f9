"""What has happened in a running shop, which no plan may change."""

from dataclasses import dataclass

import numpy as np

from forestep.jobshop.model.arrays import Flags, Floats, Indices, Ints
from forestep.jobshop.model.shop import Shop

SAME = 2e-6
"""Times this close are the same."""


@dataclass(frozen=True, eq=False)
class History:
    """The state of each operation at `now`.

    One that is done has a start and an end. One that is running has a start and `remaining` work,
    and one that was broken off has `remaining` work alone. All else is NaN or -1.
    """

    now: float
    machine: Ints
    worker: Ints
    start: Floats
    end: Floats
    remaining: Floats
    from_reports: bool = False
    """Whether the floor has ever reported on it, so that it may differ from what was planned."""

    @property
    def done(self) -> Flags:
        """The operations that have ended."""
        return np.isfinite(self.end)

    @property
    def begun(self) -> Flags:
        """The operations that have ended or are running."""
        return np.isfinite(self.start)

    def kept(self, machine: Ints, worker: Ints, start: Floats) -> Flags:
        """The begun operations that a plan leaves where and when they began."""
        same = (machine == self.machine) & (worker == self.worker)
        return np.asarray(same & (abs(start - self.start) <= SAME))

    def durations(self, shop: Shop) -> Floats:
        """By option, the work that is left. On another machine, the setup is done again."""
        options = np.flatnonzero(np.isfinite(self.remaining)[shop.operation_of])
        operation = shop.operation_of[options]
        own = shop.chosen(self.machine, self.worker)[operation]
        own = np.where(own < 0, options, own)
        whole, left = shop.option_duration[own], self.remaining[operation]
        slower = np.divide(shop.option_duration[options], whole, np.ones(len(own)), where=whole > 0)
        run = np.where(left > whole, left, np.minimum(left, whole - shop.option_setup[own]))
        durations = shop.option_duration.copy()
        durations[options] = np.where(
            shop.option_machine[options] == self.machine[operation],
            left * slower,
            run * slower + shop.option_setup[options],
        )
        return durations

    def families(self, shop: Shop) -> Ints:
        """The family that each machine was last set up for."""
        begun: Indices = np.flatnonzero(self.begun)
        begun = begun[np.lexsort((self.start[begun], np.nan_to_num(self.end, nan=np.inf)[begun]))]
        machines, last = np.unique(self.machine[begun[::-1]], return_index=True)
        families = shop.initial_family.copy()
        families[machines] = shop.family[begun[::-1][last]]
        return families
