"""What the forecasters with networks share, without importing torch."""

from typing import TYPE_CHECKING

from forestep.checkpoint import Arrays
from forestep.errors import require_within
from forestep.forecast import Forecaster, Windows
from forestep.forecast.arrays import Floats

if TYPE_CHECKING:
    from forestep_plugins.forecasters.corrector import Corrector

_LIMITS = {"batch": (1, 65_536), "candidates": (1, 1_024), "units": (1, 4_096)}
_MOST_UPDATES = 100_000_000


class NetworkForecaster(Forecaster):
    """A forecaster whose trained state is a `Corrector`."""

    _corrector: "Corrector"

    def __init__(self, **params: object) -> None:
        super().__init__(**params)
        for name, value in self.params.items():
            limits = (0, _MOST_UPDATES) if name.endswith("updates") else _LIMITS.get(name)
            if limits:
                require_within(*limits, **{name: value})

    def predict(self, windows: Windows) -> Floats:
        return self._corrector.predict(windows)

    def state(self) -> Arrays:
        return self._corrector.state()


def updates_for(windows: int, batch: int, most: int) -> int:
    """Enough updates to see each window 30 times, within 300 and `most`."""
    return min(max(30 * windows // batch, 300), most)
