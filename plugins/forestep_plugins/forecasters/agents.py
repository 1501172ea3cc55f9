"""The forecasters that learn by reinforcement: their parameters. Training is in `learning`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from numpy.typing import NDArray

from forestep.checkpoint import Arrays
from forestep.forecast import DecidingForecaster, Layout, Stage, Task
from forestep.forecast.models.framing import Singles
from forestep_plugins.forecasters.network_forecaster import NetworkForecaster

if TYPE_CHECKING:
    from forestep.forecast.env import DecisionEnv
    from forestep_plugins.forecasters.policy import Policy


class Agent(NetworkForecaster, DecidingForecaster):
    """A base forecast, a supervised warm start and an RL stage, each kept only if it helps."""

    algorithm: ClassVar[Literal["ddpg", "td3", "sac"]]
    base: Literal["ridge", "seasonal-naive", "none"] = "ridge"
    """The forecast that the actor corrects; with none, the last value."""
    warm_start: bool = True
    differences: bool = True
    encoder: Literal["none", "transformer"] = "none"
    hidden: tuple[int, ...] = (256, 256)
    critic: Literal["quadratic", "mlp"] = "quadratic"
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
    """This and the next three are for decisions under a cost."""
    policy_hidden: tuple[int, ...] = (64, 64)
    policy_discount: float = 0.9
    policy_tau: float = 0.05

    _stages: tuple[Stage, ...] = ()
    _policy: "Policy | None" = None

    def fit(self, task: Task) -> None:
        from forestep_plugins.forecasters import learning

        self._policy = None
        self._corrector, self._stages = learning.fit(self, task)

    def resume(self, task: Task) -> None:
        from forestep_plugins.forecasters import learning

        self._corrector, self._stages = learning.fit(self, task, self._corrector)

    def stages(self) -> list[Stage]:
        return list(self._stages)

    def fit_policy(self, train: "DecisionEnv", validation: "DecisionEnv", task: Task) -> None:
        from forestep_plugins.forecasters.policy import Policy

        self._policy = Policy.learn(self, train, validation, task, self._policy)

    def act(self, observations: Singles) -> Singles:
        if self._policy is None:
            raise ValueError("no policy has been learnt")
        return self._policy.act(observations)

    def state(self) -> Arrays:
        return super().state() | (self._policy.state() if self._policy else {})

    def restore(self, state: Mapping[str, NDArray[Any]], layout: Layout) -> None:
        from forestep_plugins.forecasters import learning
        from forestep_plugins.forecasters.policy import Policy

        self._corrector = learning.restore(self, state, layout)
        self._policy = Policy.restored(self, state)


class TD3Forecaster(Agent):
    """TD3 on top of a ridge forecast and a supervised warm start."""

    algorithm = "td3"


class DDPGForecaster(Agent):
    """DDPG on top of a ridge forecast and a supervised warm start."""

    algorithm = "ddpg"


class SACForecaster(Agent):
    """SAC on top of a ridge forecast and a supervised warm start."""

    algorithm = "sac"
