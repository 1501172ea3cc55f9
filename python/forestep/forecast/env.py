"""Gymnasium environments: one that forecasts, and one that decides.

No action changes the series, so history gives the reward of any number of actions at once.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from forestep.errors import ForestepError, require_extra
from forestep.forecast.arrays import Flags, Floats, Rows, Singles
from forestep.forecast.data.windows import Span
from forestep.forecast.decisions.decisions import ProblemLike, problem_of
from forestep.forecast.decisions.problem import State
from forestep.forecast.decisions.training import practice_on
from forestep.forecast.evaluation.outlook import Outlook
from forestep.forecast.models.forecaster import Predict
from forestep.forecast.models.framing import Framing, last_value
from forestep.forecast.models.rewards import ForecastReward, NegativeRmse

require_extra("rl", "A forecasting environment")

import gymnasium  # noqa: E402

Step = tuple[Singles, float, bool, bool, dict[str, Any]]


class _HistoryEnv(gymnasium.Env[Singles, Singles]):
    """Walks forward from a random moment, until a gap, the end or `episode` steps."""

    def __init__(
        self, followed: Flags, observed: int, actions: int, episode: int, render_mode: None
    ) -> None:
        if render_mode is not None:
            raise ForestepError(
                f"This environment draws nothing, so it has no mode {render_mode!r}."
            )
        if not len(followed):
            raise ForestepError("The span has no complete window.")
        self.observed = observed
        self.observation_space = gymnasium.spaces.Box(-10, 10, (observed,), np.float32)
        self.action_space = gymnasium.spaces.Box(-1, 1, (actions,), np.float32)
        self.following: Rows = np.arange(len(followed)) + followed
        """The moment after each; itself where none follows."""
        self._episode = episode
        self._row = np.zeros(1, np.int64)
        self._steps_left = 0

    def __len__(self) -> int:
        return len(self.following)

    def _begin(self) -> None:
        """Set up an episode that starts at `_row`."""

    def _observe(self) -> Singles:
        raise NotImplementedError

    def _take(self, action: Singles) -> tuple[float, dict[str, Any]]:
        raise NotImplementedError

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Singles, dict[str, Any]]:
        super().reset(seed=seed)
        self._row = self.np_random.integers(len(self), size=1)
        self._steps_left = self._episode
        self._begin()
        return self._observe(), {}

    def step(self, action: Singles) -> Step:
        if not self._steps_left:
            raise ForestepError("No episode is running: call reset() first.")
        action = np.asarray(action, np.float32)
        if action.shape != self.action_space.shape or not np.isfinite(action).all():
            raise ForestepError(f"An action is finite numbers of shape {self.action_space.shape}.")
        reward, info = self._take(action.clip(-1, 1)[None, None])
        row, self._row = self._row, self.following[self._row]
        self._steps_left = self._steps_left - 1 if self._row > row else 0
        return self._observe(), reward, False, not self._steps_left, info


class ForecastEnv(_HistoryEnv):
    """The state is a window, and the action a bounded correction to each step of a base forecast."""

    def __init__(
        self,
        span: Span,
        reward: ForecastReward | None = None,
        *,
        base: Predict = last_value,
        framing: Framing | None = None,
        episode: int = 256,
        render_mode: None = None,
    ) -> None:
        if not len(span):
            raise ForestepError("The span has no complete window.")
        self.layout = span.layout
        self.reward = reward or NegativeRmse()
        self.framing = framing or Framing.fit(span, base)
        parts = []
        for chunk in span.chunks():
            windows = chunk.windows()
            view = self.framing.view(windows, base)
            parts.append((*view, chunk.targets(), windows.last))
        self.observations, self.base, self.reach, self.targets, self.last = map(
            np.concatenate, zip(*parts, strict=True)
        )
        super().__init__(
            span.followed(), self.observations.shape[1], self.layout.horizon, episode, render_mode
        )

    def forecasts(self, rows: Rows, actions: Singles) -> Floats:
        """The scaled forecasts that actions [rows, candidates, horizon] stand for."""
        forecasts: Floats = self.reach[rows, None] * actions
        forecasts += self.base[rows, None]
        return forecasts

    def outcomes(self, rows: Rows, actions: Singles) -> Floats:
        """The rewards [rows, candidates] of actions [rows, candidates, horizon]."""
        forecasts = self.forecasts(rows, actions)
        return self.reward(forecasts, self.targets[rows, None], self.last[rows, None])

    def _observe(self) -> Singles:
        observation: Singles = self.observations[self._row][0]
        return observation

    def _take(self, action: Singles) -> tuple[float, dict[str, Any]]:
        forecast = self.layout.unscale(self.forecasts(self._row, action)[0, 0])
        return self.outcomes(self._row, action).item(), {"forecast": forecast}


class DecisionEnv(_HistoryEnv):
    """A decision problem on the forecasts of some series. Its state carries over.

    The observation and the action, a number from -1 to 1, are those of the problem's view. The
    reward is the cost saved against the best simple rule at that moment, scaled so that a sizeable
    mistake costs about 1. `info` has the `decision`.
    """

    def __init__(
        self,
        problem: ProblemLike,
        outlooks: Outlook | Sequence[Outlook],
        *,
        episode: int = 256,
        render_mode: None = None,
    ) -> None:
        several = [outlooks] if isinstance(outlooks, Outlook) else outlooks
        self.practice = practice_on(problem_of(problem), several)
        self._state: State = {}
        super().__init__(self.practice.left > 0, self.practice.inputs, 1, episode, render_mode)

    def _begin(self) -> None:
        self._state = self.practice.state_at(self._row)

    def _observe(self) -> Singles:
        observation: Singles = self.practice.observe(self._row, self._state).clip(-10, 10).ravel()
        return observation

    def _take(self, action: Singles) -> tuple[float, dict[str, Any]]:
        tried = action[0].astype(float)
        reward, self._state, decision = self.practice.outcomes(self._row, self._state, tried)
        return reward.item(), {"decision": decision.item()}
