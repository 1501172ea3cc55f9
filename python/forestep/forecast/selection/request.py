"""What a call of `train` asks for, beyond the forecaster and the data."""

from collections.abc import Sequence
from dataclasses import dataclass

from forestep.forecast.decisions.decisions import Decisions
from forestep.forecast.decisions.problem import Problem
from forestep.forecast.decisions.training import AgentLike, agent_for, learn
from forestep.forecast.evaluation.outlook import Parts
from forestep.forecast.models.forecaster import Forecaster
from forestep.forecast.models.model import Model
from forestep.forecast.models.rewards import ForecastReward
from forestep.training.driver import Driver, Progress


@dataclass(frozen=True)
class Request:
    """The settings of `train` that both ways of scoring share."""

    driver: Driver
    reward: ForecastReward
    device: str = "cpu"
    refit: bool = True
    seconds: float | None = None
    window: int | None = None
    problem: Problem | None = None
    agent: AgentLike = "auto"
    earlier: Model | None = None
    finds_seasons: bool = False
    """Whether the seasons come from the values, so that scoring must find them without its rows."""

    def has_agent(self, forecaster: Forecaster) -> bool:
        """Whether an agent learns the decisions, so that the seed matters."""
        return bool(self.problem and agent_for(self.problem, self.agent, forecaster))

    def decide(
        self, parts: Sequence[Parts], forecaster: Forecaster, seed: int, progress: Progress | None
    ) -> Decisions:
        """Learn the problem's decisions on forecasts that never saw the rows that judge them."""
        assert self.problem
        return learn(
            self.problem,
            parts,
            agent=agent_for(self.problem, self.agent, forecaster),
            seed=seed,
            device=self.device,
            progress=progress,
            earlier=self.earlier.decisions if self.earlier else None,
        )
