"""The networks of the LSTM and Transformer baselines, and their training."""

import functools
from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from forestep.forecast import Framing, Layout, Task
from forestep.rl.actors import Actor, Architecture
from forestep.rl.networks import Mlp
from forestep.rl.optimizer import Adam
from forestep.rl.runtime import choose_device, seeded, threads
from forestep_plugins.forecasters.simple import LastValue
from forestep_plugins.rl_forecasters.corrector import Corrector
from forestep_plugins.rl_forecasters.settings import SupervisedSettings, updates_for


class DirectLstm(nn.Module):
    """The LSTM's last state, with the rest of the observation, gives every step."""

    def __init__(self, observed: int, layout: Layout, units: int) -> None:
        super().__init__()
        self.window = layout.window
        self.lstm = nn.LSTM(1, units, batch_first=True)
        self.head = Mlp([units + observed - layout.window, 2 * units, layout.horizon], "silu")

    def forward(self, observation: Tensor) -> Tensor:
        summary = self.lstm(observation[:, : self.window, None])[1][0][0]
        return self.head.forward(torch.cat([summary, observation[:, self.window :]], 1))


class RecursiveLstm(nn.Module):
    """Each state gives the change to the next value. `bound` turns such changes into actions."""

    def __init__(self, layout: Layout, units: int) -> None:
        super().__init__()
        self.window, self.horizon = layout.window, layout.horizon
        self.lstm = nn.LSTM(1, units, batch_first=True)
        self.head = nn.Linear(units, 1)
        self.bound: Tensor = nn.Buffer(torch.ones(()))

    def forward(self, observation: Tensor) -> Tensor:
        values = observation[:, : self.window, None]
        memory, path = None, [values[:, -1:]]
        for _ in range(self.horizon):
            states, memory = self.lstm(values, memory)
            values = path[-1] + self.head(states[:, -1:])
            path.append(values)
        return (torch.cat(path[1:], 1) - path[0])[..., 0] / self.bound

    def one_step_loss(self, observation: Tensor, action: Tensor, reach: Tensor) -> Tensor:
        """The error of each next value given the true ones before it, past a warm-up."""
        window = observation[:, : self.window]
        values = torch.cat([window, window[:, -1:] + action * self.bound], 1)
        errors = self.head(self.lstm(values[:, :-1, None])[0])[..., 0] - values.diff()
        loss: Tensor = (errors[:, self.window // 2 :] * reach).square().mean()
        return loss


def _build(settings: SupervisedSettings, observed: int, layout: Layout) -> nn.Module:
    if settings.network == "direct":
        return DirectLstm(observed, layout, settings.units)
    if settings.network == "recursive":
        return RecursiveLstm(layout, settings.units)
    return Actor(Architecture(observed, layout.horizon, (settings.units,), "silu", layout.window))


def restore(
    settings: SupervisedSettings, state: Mapping[str, NDArray[Any]], layout: Layout
) -> Corrector:
    """The saved baseline."""
    return Corrector.restored(LastValue(), state, layout, functools.partial(_build, settings))


def fit(
    settings: SupervisedSettings, task: Task, start: Corrector | None = None, share: float = 1.0
) -> Corrector:
    """Train a new baseline, or go on from `start`, with a `share` of the updates and their rate."""
    device = choose_device(task.device)
    with seeded(task.seed, device), threads(1):
        if start is None:
            framing = Framing.fit(task.train, differences=False)
            build = functools.partial(_build, settings)
            start = Corrector.new(LastValue(), framing, task.layout, build)
        corrector, loss = start.on(device), None
        if isinstance(network := corrector.network, RecursiveLstm):
            network.bound.fill_(corrector.framing.bound)
            loss = network.one_step_loss
        train = corrector.env(task.train, task)
        updates = updates_for(len(train), settings.batch, 1_500)
        corrector.supervise(
            train,
            corrector.env(task.validation, task, most=500),
            task,
            round(share * (updates if settings.updates is None else settings.updates)),
            settings.batch,
            Adam(
                network.parameters(),
                share * settings.learning_rate,
                weight_decay=0.05,
                max_norm=1.0,
            ),
            loss,
        )
    return corrector.on("cpu")
