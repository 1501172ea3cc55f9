"""The forecasters that learn by reinforcement. Training is in `learning`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from forestep import ForestepError, registry
from forestep.forecast import Layout, Stage, Task
from forestep.forecast.decisions.agent import DecidingForecaster, DecisionAgent
from forestep.forecast.decisions.problem import Problem
from forestep.forecast.decisions.reward import WithDecisionCost
from forestep_plugins.rl_forecasters.settings import AgentSettings


class Agent(AgentSettings, DecidingForecaster):
    """A base forecast, a supervised warm start and an RL stage, each kept only if it helps."""

    _stages: tuple[Stage, ...] = ()
    _problem: Problem | None = None

    def expect(self, problem: Problem) -> None:
        self._problem = problem

    def _with_cost(self, task: Task) -> Task:
        if not self.cost_weight:
            return task
        if self._problem is None:
            raise ForestepError("cost_weight needs a problem or a cost to weigh.")
        reward = WithDecisionCost(task.reward, self._problem, self.cost_weight, task.train)
        return replace(task, reward=reward)

    def fit(self, task: Task) -> None:
        from forestep_plugins.rl_forecasters import learning

        self._corrector, self._stages = learning.fit(self, self._with_cost(task))

    def resume(self, task: Task) -> None:
        from forestep_plugins.rl_forecasters import learning

        self._corrector, self._stages = learning.fit(self, self._with_cost(task), self._corrector)

    def refit(self, task: Task) -> None:
        from forestep_plugins.rl_forecasters import learning

        by_rewards = any(stage.kept for stage in self._stages if stage.name == "rl")
        self._corrector = learning.refit(self, self._with_cost(task), self._corrector, by_rewards)

    def stages(self) -> list[Stage]:
        return list(self._stages)

    def agent(self) -> DecisionAgent:
        agent: DecisionAgent = registry.create(
            "agent",
            self.algorithm,
            updates=self.policy_updates,
            hidden=self.policy_hidden,
            discount=self.policy_discount,
            tau=self.policy_tau,
            batch=self.batch,
            noise=self.noise,
            learning_rate=self.learning_rate,
        )
        return agent

    def restore(self, state: Mapping[str, NDArray[Any]], layout: Layout) -> None:
        from forestep_plugins.rl_forecasters import learning

        self._corrector = learning.restore(self, state, layout)


class TD3Forecaster(Agent):
    """TD3 on top of a ridge forecast and a supervised warm start."""

    algorithm = "td3"


class DDPGForecaster(Agent):
    """DDPG on top of a ridge forecast and a supervised warm start."""

    algorithm = "ddpg"


class SACForecaster(Agent):
    """SAC on top of a ridge forecast and a supervised warm start."""

    algorithm = "sac"
