"""The forecasters that learn by reinforcement. Training is in `learning`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from forestep.checkpoint import Arrays
from forestep.forecast import DecidingForecaster, Layout, Stage, Task
from forestep.forecast.models.framing import Singles
from forestep_plugins.rl_forecasters.settings import AgentSettings

if TYPE_CHECKING:
    from forestep.forecast.env import DecisionEnv
    from forestep_plugins.rl_forecasters.policy import Policy


class Agent(AgentSettings, DecidingForecaster):
    """A base forecast, a supervised warm start and an RL stage, each kept only if it helps."""

    _stages: tuple[Stage, ...] = ()
    _policy: "Policy | None" = None

    def fit(self, task: Task) -> None:
        from forestep_plugins.rl_forecasters import learning

        self._policy = None
        self._corrector, self._stages = learning.fit(self, task)

    def resume(self, task: Task) -> None:
        from forestep_plugins.rl_forecasters import learning

        self._corrector, self._stages = learning.fit(self, task, self._corrector)

    def stages(self) -> list[Stage]:
        return list(self._stages)

    def fit_policy(self, train: "DecisionEnv", validation: "DecisionEnv", task: Task) -> None:
        from forestep_plugins.rl_forecasters.policy import Policy

        self._policy = Policy.learn(self, train, validation, task, self._policy)

    def act(self, observations: Singles) -> Singles:
        if self._policy is None:
            raise ValueError("no policy has been learnt")
        return self._policy.act(observations)

    def state(self) -> Arrays:
        return super().state() | (self._policy.state() if self._policy else {})

    def restore(self, state: Mapping[str, NDArray[Any]], layout: Layout) -> None:
        from forestep_plugins.rl_forecasters import learning
        from forestep_plugins.rl_forecasters.policy import Policy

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
