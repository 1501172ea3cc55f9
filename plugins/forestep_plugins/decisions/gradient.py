"""An agent that follows the gradient of the cost back through the simulated steps."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear

from forestep.errors import ForestepError, require_within
from forestep.forecast.decisions.agent import DecisionAgent, Layers, Lesson, Practice
from forestep.forecast.decisions.problem import Choices, State, rows_of
from forestep.rl.loop import pace, train_averaged
from forestep.rl.networks import Mlp, layers_of, load_layers
from forestep.rl.optimizer import Adam
from forestep.rl.runtime import choose_device, seeded, threads


def _rounded(wanted: Tensor, choices: Choices) -> Tensor:
    """Allowed decisions that keep the gradient of the wanted ones.

    A whole decision is rounded up or down at random. It stays a hair's breadth towards the wanted
    one, so that at a kink in the cost the slope on that side counts.
    """
    wanted = wanted.clip(choices.least, choices.most)
    if not choices.whole:
        return wanted
    with torch.no_grad():
        whole = (wanted / choices.multiple + torch.rand_like(wanted)).floor() * choices.multiple
        change = 0.999 * (whole - wanted)
    return wanted + change


def _mean_cost(
    network: Mlp,
    practice: Practice,
    state: State,
    facts: dict[str, Tensor],
    actual: Tensor,
    tail: int,
) -> tuple[Tensor, State]:
    """The mean cost of paths [steps, paths], and the state after them.

    The decisions of the last `tail` steps teach nothing, since their effects are cut off.
    """
    problem, view, choices = practice.problem, practice.view, practice.problem.choices()
    first, bias, *rest = network.parameters()
    seen = facts.pop("seen")
    split = first.shape[1] - seen.shape[-1]
    # What does not depend on the state passes the first layer in one product, for all steps.
    given = linear(seen, first[:, split:], bias).unbind()
    weights, by_step = (
        [first[:, :split].T, *rest],
        {key: one.unbind() for key, one in facts.items()},
    )
    costs = []
    for step, sums in enumerate(given):
        if step >= len(given) - tail:
            weights, sums = [weight.detach() for weight in weights], sums.detach()
        now = {name: values[step] for name, values in by_step.items()}
        sums = sums.addmm(torch.stack(view.observe(state, now), 1), weights[0])
        for layer in zip(weights[1::2], weights[2::2], strict=True):
            sums = linear(sums.relu(), *layer)
        wanted = view.decide(state, now, sums.view(-1).tanh())
        cost, state = problem.step(
            state, problem.allowed(state, _rounded(wanted, choices)), actual[step]
        )
        costs.append(cost)
    return torch.stack(costs).mean(), state


class Gradient(DecisionAgent):
    """Learns a smooth problem from many paths at once, by the gradient of their cost."""

    updates: int = 400
    paths: int = 256
    """How many paths each update plays side by side."""
    steps: int = 16
    """The decisions of each path that teach."""
    aftermath: int = 48
    """The steps that it then runs on, so that their effects show, such as stock that stays unsold."""
    drawn: float = 0.5
    """The share of paths whose values are drawn from the forecast, and not taken from history."""
    hidden: tuple[int, ...] = (32, 32)
    learning_rate: float = 5e-3
    weight_decay: float = 1.0

    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        require_within(0, 10**8, updates=self.updates)
        require_within(1, 65_536, paths=self.paths)
        require_within(1, 1_000, steps=self.steps, aftermath=self.aftermath)
        require_within(0, 1, drawn=self.drawn)
        require_within(0, 100, weight_decay=self.weight_decay)

    def learn(self, lesson: Lesson) -> Layers:
        practice, device = lesson.practice, choose_device(lesson.device)
        if not practice.problem.smooth:
            raise ForestepError(
                f"The agent gradient needs a smooth problem, which {practice.problem} is not. "
                "Choose td3, ddpg or sac."
            )
        length = min(
            self.steps + max(2 * practice.problem.horizon, self.aftermath),
            int(practice.left.max()) + 1,
        )
        tail = max(length - self.steps, length // 3)
        starts = np.flatnonzero(practice.left >= length - 1)
        random = np.random.default_rng(lesson.seed)

        def tensor(array: Any) -> Tensor:
            return torch.as_tensor(array, dtype=torch.float32, device=device)

        facts = {name: tensor(values) for name, values in practice.facts.items()}

        def update(done: int) -> float:
            rows = random.choice(starts, self.paths) + np.arange(length)[:, None]
            actual, drawn = practice.actual[rows], round(self.drawn * self.paths)
            picks = random.integers(practice.likely.shape[1], size=(length, drawn))
            actual[:, :drawn] = practice.likely[rows[:, :drawn], picks]
            state = {name: tensor(values[rows[0]]) for name, values in practice.states.items()}
            now = dict(rows_of(facts, torch.as_tensor(rows, device=device)))
            cost, after = _mean_cost(network, practice, state, now, tensor(actual), tail)
            # Later paths begin where these ended, so their states follow the agent's own.
            goes_on = practice.left[rows[-1]] > 0
            for name, values in practice.states.items():
                values[rows[-1, goes_on] + 1] = after[name].numpy(force=True)[goes_on]
            optimizer.learning_rate = self.learning_rate * pace(done, self.updates)
            return optimizer.step(cost)

        with seeded(lesson.seed, device), threads(1):
            network = Mlp([practice.inputs, *self.hidden, 1]).to(device)
            for weight in network.layers[-1].parameters():
                torch.nn.init.zeros_(weight)
            load_layers(network, lesson.start)
            optimizer = Adam(
                network.parameters(), self.learning_rate, weight_decay=self.weight_decay
            )
            train_averaged(
                network,
                update,
                self.updates,
                lambda average: -lesson.validate(layers_of(average)),
                lesson.progress,
            )
        return layers_of(network)
