"""The portfolio agents as strategies. Trading with a trained model needs no torch."""

import functools

from forestep import Bars, Context
from forestep.errors import require_extra
from forestep.rl.dense import dense_of
from forestep.trading.data.universe import Universe
from forestep.trading.learning.learner import Task
from forestep.trading.learning.policies import Rebalancer
from forestep.trading.learning.state import Scaler
from forestep.training.fit import Fit
from forestep_plugins.portfolio_agents.settings import PortfolioSettings, actions


class PortfolioAgent(PortfolioSettings):
    """Sets a target weight for each symbol at each close. docs/portfolio-agents.md explains it."""

    def fit(self, task: Task) -> Fit:
        require_extra("rl", f"Training {self.kind}")
        from forestep_plugins.portfolio_agents.training import fit

        return fit(self, task)

    def setup(self, bars: Bars | Universe) -> None:
        checkpoint, limits = self.checkpoint, self.limits(len(Universe(bars)))
        with checkpoint.reading():
            scaler = Scaler(**checkpoint.scaler)
            network = dense_of(checkpoint.tensors, 2 * (len(scaler.mean) + 1))
        self._rebalancer = Rebalancer(self, bars, scaler, self.features, limits)
        checkpoint.require_schema(self._rebalancer.states.schema)
        self._policy = functools.partial(actions, network, limits=limits)

    def on_bar(self, ctx: Context) -> None:
        self._rebalancer.act(ctx, self._policy)


class TD3Portfolio(PortfolioAgent):
    """Target weights, learned by TD3."""

    kind = "td3-portfolio"
    algorithm = "td3"


class SACPortfolio(PortfolioAgent):
    """Target weights, learned by soft actor-critic."""

    kind = "sac-portfolio"
    algorithm = "sac"
