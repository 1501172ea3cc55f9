"""Supervised networks as baselines. The networks themselves are in `sequence_models`."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from forestep.forecast import Layout, Task
from forestep_plugins.rl_forecasters.settings import SupervisedSettings


class Supervised(SupervisedSettings):
    """A network that is fitted to the changes from the last value."""

    follows_reward = False

    def fit(self, task: Task) -> None:
        from forestep_plugins.rl_forecasters import sequence_models

        self._corrector = sequence_models.fit(self, task)

    def resume(self, task: Task) -> None:
        from forestep_plugins.rl_forecasters import sequence_models

        self._corrector = sequence_models.fit(self, task, self._corrector)

    def refit(self, task: Task) -> None:
        from forestep_plugins.rl_forecasters import sequence_models

        self._corrector = sequence_models.fit(self, task, self._corrector, share=0.2)

    def restore(self, state: Mapping[str, NDArray[Any]], layout: Layout) -> None:
        from forestep_plugins.rl_forecasters import sequence_models

        self._corrector = sequence_models.restore(self, state, layout)


class Lstm(Supervised):
    """An LSTM over the window that gives all steps at once."""

    network = "direct"


class RecursiveLstm(Supervised):
    """An LSTM that learns one step, and feeds its forecasts back for the rest."""

    network = "recursive"


class Transformer(Supervised):
    """A Transformer over patches of the window that gives all steps at once."""

    network = "transformer"
