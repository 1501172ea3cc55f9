"""A forecast's reward that also counts the cost of acting on the forecast."""

import numpy as np

from forestep.forecast.arrays import Floats
from forestep.forecast.data.windows import Span
from forestep.forecast.decisions.problem import Problem, State
from forestep.forecast.decisions.simulation import advance, permitted
from forestep.forecast.models.rewards import ForecastReward


class WithDecisionCost(ForecastReward):
    """Another reward, less the cost of someone who takes the forecast as sure at each of its steps.

    At a `weight` of 1, the two parts punish the forecast that nothing changes equally hard.
    """

    def __init__(
        self, reward: ForecastReward, problem: Problem, weight: float, train: Span
    ) -> None:
        super().__init__()
        self._reward, self._problem, self._layout = reward, problem, train.layout
        sample = train.sample(2_000)
        actual, last = sample.targets(), sample.windows().last
        naive = np.broadcast_to(last, actual.shape)
        error = (reward(actual, actual, last) - reward(naive, actual, last)).mean()
        regret = (self._cost(naive, actual, last) - self._cost(actual, actual, last)).mean()
        self._weight = weight * float(abs(error / regret)) if regret else 0.0

    def _cost(self, forecast: Floats, actual: Floats, last: Floats) -> Floats:
        problem = self._problem
        forecast, actual, last = map(self._layout.unscale, (forecast, actual, last))

        def step(state: State, ahead: Floats, value: Floats) -> tuple[Floats, State]:
            decision = permitted(problem, state, problem.trusting(state, ahead))
            return advance(problem, state, decision, value)

        # One step at the last known value leads to a state that suits it.
        empty = {name: np.zeros(1).clip(*limits) for name, limits in problem.limits().items()}
        total, state = np.zeros(forecast.shape[:-1]), step(empty, last, last[..., 0])[1]
        for place in range(forecast.shape[-1]):
            cost, state = step(state, forecast[..., place:], actual[..., place])
            total += cost
        return total / int(forecast.shape[-1])

    def __call__(self, forecast: Floats, actual: Floats, last: Floats) -> Floats:
        return self._reward(forecast, actual, last) - self._weight * self._cost(
            forecast, actual, last
        )
