"""The parameters of the forecasters with networks. It does not import torch."""

from typing import TYPE_CHECKING, ClassVar, Literal

from forestep.checkpoint import Arrays
from forestep.errors import require_within
from forestep.forecast import Forecaster, Windows
from forestep.forecast.arrays import Floats

if TYPE_CHECKING:
    from forestep_plugins.rl_forecasters.corrector import Corrector

_LIMITS = {
    "batch": (1, 65_536),
    "candidates": (1, 1_024),
    "units": (1, 4_096),
    "shapes": (0, 2_048),
    "drop_extremes": (0.5, 1_000),
    "cost_weight": (0, 1_000),
}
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


class AgentSettings(NetworkForecaster):
    """The parameters of DDPG, TD3 and SAC as forecasters."""

    algorithm: ClassVar[Literal["ddpg", "td3", "sac"]]
    base: Literal["ridge", "seasonal-naive", "none"] = "ridge"
    """The forecast that the actor corrects; with none, the last value."""
    warm_start: bool = True
    differences: bool = True
    encoder: Literal["none", "transformer"] = "none"
    hidden: tuple[int, ...] = (256, 256)
    critic: Literal["quadratic", "mlp"] = "quadratic"
    critic_hidden: tuple[int, ...] = (128, 64)
    """The layers of the `mlp` critic."""
    shapes: int = 12
    """With the `mlp` critic and no warm start: so many smooth shapes make up a correction."""
    drop_extremes: float | None = None
    """Leave out windows whose reward is more standard deviations than this from the usual one."""
    cost_weight: float = 0.0
    """How much the cost of acting on the forecast counts in its reward, given a problem."""
    batch: int = 128
    candidates: int = 16
    """The number of actions that are tried on each window."""
    noise: float = 0.1
    discount: float = 0.0
    tau: float = 0.005
    learning_rate: float = 2e-3
    weight_decay: float = 0.3
    warm_updates: int | None = None
    """By default up to 4,000, by the length of the series."""
    updates: int | None = None
    """Of the RL stage: by default up to 600 after a warm start, and up to 4,000 without."""
    policy_updates: int = 6_000
    """This and the next three are for the agent that learns decisions."""
    policy_hidden: tuple[int, ...] = (64, 64)
    policy_discount: float = 0.9
    policy_tau: float = 0.05


class SupervisedSettings(NetworkForecaster):
    """The parameters of the LSTM and Transformer baselines."""

    network: ClassVar[str]
    units: int = 64
    """The width of the LSTM, or of the Transformer's dense head."""
    updates: int | None = None
    """By default up to 1,500, by the length of the series."""
    batch: int = 32
    learning_rate: float = 3e-3


def updates_for(windows: int, batch: int, most: int) -> int:
    """Enough updates to see each window 30 times, within 300 and `most`."""
    return min(max(30 * windows // batch, 300), most)
