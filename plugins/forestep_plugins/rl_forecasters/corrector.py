"""What every network forecaster is: a network that corrects a base forecast."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import astuple, dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from forestep.checkpoint import Arrays, nest, unnest
from forestep.forecast import Forecaster, Framing, Layout, Span, Task, Windows
from forestep.forecast.arrays import Floats, Singles
from forestep.forecast.env import ForecastEnv
from forestep.rl.loop import pace, train_averaged
from forestep.rl.networks import load_weights, weights_of
from forestep.rl.optimizer import Adam
from forestep.rl.runtime import threads

Build = Callable[[int, Layout], nn.Module]
"""(the size of an observation, the layout) -> a new network."""

_MOST_VALUES = 30_000_000


@torch.no_grad()
def run(network: nn.Module, observations: Singles) -> Singles:
    """A network's output, on whichever device it is."""
    inputs = torch.from_numpy(observations).to(next(network.parameters()).device)
    outputs: Singles = torch.cat([network(part) for part in torch.split(inputs, 1_024)]).numpy(
        force=True
    )
    return outputs


def rewards(network: nn.Module, env: ForecastEnv) -> Floats:
    """What a network earns at each window of an environment."""
    actions = run(network, env.observations)[:, None]
    return env.outcomes(np.arange(len(env)), actions)[:, 0]


@dataclass
class Corrector:
    """A base forecaster, the framing around it, and a network whose output is the action."""

    base: Forecaster
    framing: Framing
    network: nn.Module

    @classmethod
    def new(cls, base: Forecaster, framing: Framing, layout: Layout, build: Build) -> Self:
        """An untrained corrector."""
        observed = framing.view(layout.blank(), base.predict).observation.shape[1]
        return cls(base, framing, build(observed, layout))

    @classmethod
    def restored(
        cls, base: Forecaster, state: Mapping[str, NDArray[Any]], layout: Layout, build: Build
    ) -> Self:
        """The corrector whose `state` was saved."""
        base.restore(unnest(state, "base"), layout)
        with torch.random.fork_rng(devices=[]):
            corrector = cls.new(base, Framing(*state["framing"].tolist()), layout, build)
        load_weights(corrector.network, unnest(state, "network"))
        return corrector

    def state(self) -> Arrays:
        """All three parts as arrays."""
        parts = nest(base=self.base.state(), network=weights_of(self.network))
        return parts | {"framing": np.array(astuple(self.framing))}

    def on(self, device: torch.device | str) -> Self:
        """A copy with a network of its own on `device`."""
        return replace(self, network=copy.deepcopy(self.network).to(device))

    def predict(self, windows: Windows) -> Floats:
        """The corrected forecasts."""
        view = self.framing.view(windows, self.base.predict)
        with threads(1):
            return view.base + view.reach * run(self.network, view.observation)

    def env(self, span: Span, task: Task, most: int = 100_000) -> ForecastEnv:
        """The environment of a span, or of a sample that fits in memory."""
        layout = span.layout
        width = layout.window + 5 * layout.horizon + layout.blank().covariates.size
        sample = span.sample(min(most, _MOST_VALUES // width))
        return ForecastEnv(sample, task.reward, base=self.base.predict, framing=self.framing)

    def supervise(
        self,
        train: ForecastEnv,
        validation: ForecastEnv,
        task: Task,
        updates: int,
        batch: int,
        optimizer: Adam,
        loss: Callable[[Tensor, Tensor, Tensor], Tensor] | None = None,
    ) -> None:
        """Fit the network to the true corrections.

        `loss` takes observations, their true actions and their reach; by default it is the RMSE.
        """
        device, rate = optimizer.weights[0].device, optimizer.learning_rate
        observations, wanted, reach = (
            torch.as_tensor(array, dtype=torch.float32, device=device)
            for array in (
                train.observations,
                (train.targets - train.base) / train.reach,
                train.reach / train.reach.mean(),
            )
        )

        def rmse(observation: Tensor, action: Tensor, reach: Tensor) -> Tensor:
            errors = (self.network(observation) - action) * reach
            loss: Tensor = (errors.square().mean(1) + 1e-10).sqrt().mean()
            return loss

        def update(done: int) -> float:
            rows = torch.randint(len(train), (batch,), device=device)
            optimizer.learning_rate = rate * pace(done, updates)
            return optimizer.step((loss or rmse)(observations[rows], wanted[rows], reach[rows]))

        train_averaged(
            self.network,
            update,
            updates,
            lambda net: rewards(net, validation).mean(),
            task.progress,
        )
