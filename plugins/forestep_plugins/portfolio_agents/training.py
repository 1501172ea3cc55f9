"""Training a portfolio agent. No trade moves the prices, so many can be tried at any step."""

import math

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import nn

from forestep import ForestepError
from forestep.checkpoint import Checkpoint
from forestep.errors import require_within
from forestep.rl.actor_critic import Candidates, Settings
from forestep.rl.actors import Architecture
from forestep.rl.algorithms import new_actor, new_learner
from forestep.rl.critics import Critics
from forestep.rl.dense import Dense
from forestep.rl.loop import pace, train_averaged
from forestep.rl.networks import layers_of, load_weights, weights_of
from forestep.rl.runtime import choose_device, seeded, threads
from forestep.trading.data.bars import Floats
from forestep.trading.data.universe import Universe
from forestep.trading.execution.market import Market
from forestep.trading.learning.learner import Task
from forestep.trading.learning.portfolio import (
    Limits,
    Portfolios,
    PortfolioStates,
    usual_move,
    utility,
)
from forestep.trading.learning.state import Rows, Scaler, Singles
from forestep.training.fit import Fit
from forestep_plugins.portfolio_agents.settings import PortfolioSettings, actions, inputs

_LEAST_STEPS, _LEAST_STEPS_AT_ONCE = 10, 8
_MOST_VALIDATED, _PIECE = 20_000, 250
_TAU = 0.05


class _Trials:
    """Opens several accounts at each of some steps, and tries an action in each of them."""

    def __init__(
        self, agent: PortfolioSettings, market: Market, states: PortfolioStates, steps: Rows
    ) -> None:
        symbols = len(market.universe)
        self.count, self._tries = (
            max(agent.batch // symbols, _LEAST_STEPS_AT_ONCE),
            agent.candidates,
        )
        self._states, self._limits, self._aversion = (
            states,
            agent.limits(symbols),
            agent.risk_aversion,
        )
        self._accounts = Portfolios(market, self.count * self._tries)
        self._unit = usual_move(market.universe, steps) * self._limits.max_weight
        # What the agent held when it last came to each step: a replay that follows its policy.
        self._held = np.zeros(states.tradable.shape)

    def _seen(self, steps: Rows, weights: Floats) -> Singles:
        return inputs(self._states.at(steps, weights), self._states.tradable[steps], self._limits)

    def open(self, steps: Rows) -> Singles:
        """Take up what was held at each step, a step earlier. Returns [steps, symbols, inputs]."""
        held = self._held[steps].repeat(self._tries, 0)
        self._accounts.open(steps.repeat(self._tries) - 1)
        self._accounts.step(np.where(held == 0, math.nan, held))
        self._before = self._accounts.standing()
        return self._seen(steps, self._before.weights[:: self._tries])

    def attempt(self, tried: Floats) -> tuple[Floats, Singles]:
        """Each symbol's reward and next inputs, for actions [steps x tries, symbols].

        A symbol earns what its own profit adds to the portfolio's utility.
        """
        before, tradable = self._before, self._states.tradable[self._before.steps]
        self._accounts.step(self._limits.targets(tried, before.weights, tradable))
        after = self._accounts.standing()
        solvent = before.equity[:, None].clip(min=1e-9)
        own = ((after.profits - before.profits) / solvent).clip(-1, 1)
        total = own.sum(1, keepdims=True)
        rewards = utility(total, self._aversion) - utility(total - own, self._aversion)
        self._held[after.steps[:: self._tries]] = after.weights[:: self._tries]
        return rewards / self._unit, self._seen(after.steps, after.weights)


def _returns(
    network: Dense, market: Market, states: PortfolioStates, limits: Limits, steps: Rows
) -> Floats:
    """A network's return at each of a run of steps. Pieces of it are played side by side."""
    firsts = steps[::_PIECE]
    accounts, returns = Portfolios(market, len(firsts)), []
    accounts.open(firsts)
    now = accounts.standing()
    for _ in range(min(_PIECE, len(steps))):
        moving, tradable = (now.steps <= steps[-1]) & (now.equity > 0), states.tradable[now.steps]
        chosen = actions(network, states.at(now.steps, now.weights), tradable, limits)
        accounts.step(limits.targets(chosen, now.weights, tradable), moving)
        before, now = now, accounts.standing()
        returns.append(now.equity[moving] / before.equity[moving] - 1)
    return np.concatenate(returns)


def _steps(states: PortfolioStates, start: int, end: int, part: str) -> Rows:
    """The steps of a part whose next one lies inside it too."""
    steps = states.steps(max(start, 1), end - 1)
    if len(steps) < _LEAST_STEPS:
        raise ForestepError(f"The {end - start:,} {part} bars are too few to learn weights from.")
    return steps


def fit(agent: PortfolioSettings, task: Task) -> Fit:
    """Train, from scratch or on from the agent's model, and keep what validates best."""
    require_within(0, 10**8, updates=agent.updates)
    require_within(1, 16_384, batch=agent.batch)
    require_within(1, 64, candidates=agent.candidates)
    require_within(0, 1e6, risk_aversion=agent.risk_aversion, caution=agent.caution)
    market, device = Market(Universe(task.bars), task.settings), choose_device(task.device)
    universe, resumed = market.universe, agent.checkpoint if agent.has_model else None
    states = PortfolioStates(
        universe, Scaler(**resumed.scaler) if resumed else task.training.stop, agent.features
    )
    steps = _steps(states, 0, task.training.stop, "training")
    validated = _steps(states, task.train_end, len(universe.time), "validation")[-_MOST_VALIDATED:]
    trials, limits = _Trials(agent, market, states, steps), agent.limits(len(universe))
    random = np.random.default_rng(task.seed)

    def tensor(array: ArrayLike) -> torch.Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=device)

    def by_symbol(values: Floats | Singles, live: np.ndarray) -> torch.Tensor:
        """[steps x tries, symbols, ...] as [symbols that can be traded, tries, ...]."""
        return tensor(values.reshape(trials.count, -1, *values.shape[1:]).swapaxes(1, 2)[live])

    def update(done: int) -> float:
        learner.slow_down(pace(done, agent.updates))
        chosen = random.choice(busy, trials.count)
        seen, live = trials.open(chosen), states.tradable[chosen]
        state = tensor(seen[live])
        action = learner.explore(state, agent.candidates)
        tried = np.zeros((*live.shape, agent.candidates))
        tried[live] = action.numpy(force=True)[..., 0]
        rewards, after = trials.attempt(tried.swapaxes(1, 2).reshape(-1, len(universe)))
        return learner.update(
            Candidates(state, action, by_symbol(rewards, live), by_symbol(after, live))
        )

    def validate(network: nn.Module) -> float:
        returns = _returns(Dense(layers_of(network)), market, states, limits, validated)
        return float(returns.mean() - agent.caution * returns.std() / len(returns) ** 0.5)

    busy = steps[states.tradable[steps].any(1)]
    rate = agent.learning_rate
    settings = Settings(
        agent.discount, _TAU, agent.noise, rate, rate / 2, agent.weight_decay, agent.updates // 10
    )
    with seeded(task.seed, device), threads(1):
        shape = Architecture(2 * (len(states.schema) + 1), 1, agent.hidden)
        actor = new_actor(agent.algorithm, shape, agent.noise).to(device)
        if resumed:
            resumed.require_schema(states.schema)
            with resumed.reading():
                load_weights(actor.body, resumed.tensors)
        weights, score = weights_of(actor.body), validate(actor)
        learner = new_learner(agent.algorithm, actor, Critics, settings)
        history = train_averaged(actor, update, agent.updates, validate, task.progress)

    curve = [{"update": 0, "loss": math.nan, "score": score}, *history.curve]
    note = "Nothing that it learned clearly beat staying flat in validation, so it stays flat."
    if history.best_score > score:
        weights, score = weights_of(actor.body), history.best_score
        note = f"Kept the weights of update {history.best_update:,}, which validated best."
    elif resumed:
        note = "Kept the earlier model's weights: no later ones validated better."
    info = {"seed": task.seed, "symbols": universe.symbols}
    checkpoint = Checkpoint(
        str(agent.kind), weights, agent.settings(), states.schema, vars(states.scaler), info
    )
    return Fit(checkpoint, score, curve, [note])
