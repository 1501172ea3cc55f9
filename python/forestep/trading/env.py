"""Gymnasium environments on the backtester's own broker. They need the extra `rl`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forestep import _core, registry
from forestep.errors import ForestepError, require_extra
from forestep.trading.data.bars import Bars, Floats
from forestep.trading.execution.market import Market
from forestep.trading.execution.settings import Settings
from forestep.trading.learning.accounts import open_accounts, sizing_of
from forestep.trading.learning.state import MAX_DEVIATIONS, Rows, Scaler, Singles, States
from forestep.trading.rewards import FLAT, SIDES, CandleBody, Net, Reward, Steps

require_extra("rl", "The trading environment")

import gymnasium as gym  # noqa: E402
from gymnasium.vector.utils import batch_space  # noqa: E402

Flags = NDArray[np.bool_]
Info = dict[str, Any]


class VectorTradingEnv(gym.vector.VectorEnv[Singles, NDArray[np.int64], NDArray[Any]]):
    """`num_envs` accounts on one symbol's bars, all stepped in one call to C++.

    Actions are 0 (buy), 1 (sell) and 2 (flat), and fill at the next open. An observation is the
    last `history` bars' scaled features and, if the reward uses the account, the side held.
    An episode is truncated at the last bar or, with `episode_bars`, after that many steps from a
    random start. It terminates when the equity is gone. The `settings` are those of `backtest`.

    Without a `scaler`, one is fitted on the bars up to `end`, which makes this an environment to
    train in. Give its `scaler` to the environment in which you score the agent.
    """

    metadata = {"autoreset_mode": gym.vector.AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        bars: Bars,
        num_envs: int,
        *,
        reward: Reward | type[Reward] | str = "candle-body",
        history: int = 20,
        features: Sequence[str] = (),
        scaler: Scaler | None = None,
        episode_bars: int | None = None,
        weight: float = 1.0,
        qty: float | None = None,
        **settings: Any,
    ) -> None:
        market = Market(bars, Settings.of(**settings))
        if market.deposits:
            raise ForestepError("An environment takes no deposits: they would count as rewards.")
        if episode_bars is not None and episode_bars < 1:
            raise ForestepError(f"episode_bars must be at least 1, not {episode_bars}.")
        accounts = open_accounts(market, num_envs, sizing_of(weight, qty))
        (self._bars,) = market.universe.values()
        self._reward: Reward = registry.instance("reward", reward)
        self._states = States(self._bars, scaler or len(self._bars), history, features)
        self._episode_bars = episode_bars
        self._find_starts(market.first_step)
        self.scaler = self._states.scaler
        self.num_envs = num_envs
        shape = (self._states.size + self._reward.uses_account,)
        self.single_observation_space = gym.spaces.Box(-MAX_DEVIATIONS, MAX_DEVIATIONS, shape)
        self.single_action_space = gym.spaces.Discrete(len(SIDES))
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        # C++ applies the built-in rewards. Any other, a subclass too, is called after each step.
        candle = self._reward.rule if type(self._reward) is CandleBody else None
        self._calls_reward = type(self._reward) not in (CandleBody, Net)
        self._episodes = _core.learning.Episodes(
            accounts, self._states.values, history, self._reward.uses_account, candle
        )
        self._was_reset = False

    def _find_starts(self, first: int) -> None:
        """Where episodes may start, and the bar at which each must stop at the latest."""
        stop = max(len(self._bars) - self._reward.reach + 1, 0)
        starts = self._states.rows(first, stop, with_next=True)
        if not len(starts):
            raise ForestepError(
                f"{len(self._bars):,} bars are too few for an episode: the indicators, a history "
                f"of {self._states.history} and the reward use them all up."
            )
        last_of_runs = starts[np.diff(starts, append=-1) != 1]
        limits = last_of_runs[np.searchsorted(last_of_runs, starts)] + 1
        if self._episode_bars is None:
            self._starts, self._limits = starts[:1], limits[:1]
            return
        length = min(self._episode_bars, (limits - starts).max())
        self._starts = starts[limits - starts >= length]
        self._limits = self._starts + length

    def _restart(self, accounts: Rows) -> None:
        places = self.np_random.integers(len(self._starts), size=len(accounts))
        self._episodes.restart(accounts, self._starts[places], self._limits[places])

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Singles, Info]:
        super().reset(seed=seed)
        self._restart(np.arange(self.num_envs))
        self._was_reset = True
        observations, *_, info = self._episodes.step(np.full(self.num_envs, FLAT))
        return observations, info

    def step(self, actions: NDArray[np.int64]) -> tuple[Singles, Floats, Flags, Flags, Info]:
        actions = np.asarray(actions)
        if actions.dtype.kind not in "iu" or actions.shape != (self.num_envs,):
            raise ForestepError(
                f"Expected {self.num_envs} whole number(s) as actions, not {actions.dtype} of "
                f"shape {actions.shape}."
            )
        actions, ended = actions.astype(np.int64, copy=False), self._episodes.ended()
        if len(ended) and self._was_reset:
            self._restart(ended)
        if not self._calls_reward:
            return self._episodes.step(actions)
        index, held = self._episodes.standing()
        observations, changes, terminated, truncated, info = self._episodes.step(actions)
        rewards = self._reward(Steps(self._bars, index, SIDES.take(actions), held, changes))
        # An account that has only just begun still stands at its first bar, and has earned nothing.
        rewards = np.where(info["index"] == index, 0, rewards)
        return observations, rewards, terminated, truncated, info


class TradingEnv(gym.Env[Singles, np.int64]):
    """One account. It takes the keywords of `VectorTradingEnv`, and behaves as one of its rows."""

    def __init__(self, bars: Bars, **options: Any) -> None:
        self._vector = vector = VectorTradingEnv(bars, 1, **options)
        self._episodes = vector._episodes
        self.scaler = vector.scaler
        self.observation_space = vector.single_observation_space
        self.action_space = vector.single_action_space

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Singles, Info]:
        super().reset(seed=seed)
        self._vector.np_random = self.np_random
        observations, info = self._vector.reset()
        return observations[0], {name: values.item() for name, values in info.items()}

    def step(self, action: np.int64) -> tuple[Singles, float, bool, bool, Info]:
        vector = self._vector
        number = action if type(action) in (int, np.int64) else _whole_number(action)
        if not vector._calls_reward:
            return self._episodes.step_one(number)
        index, held = self._episodes.standing()
        observation, change, terminated, truncated, info = self._episodes.step_one(number)
        side = SIDES[number, None].copy()
        reward = vector._reward(Steps(vector._bars, index, side, held, np.array([change])))
        return observation, reward.item(), terminated, truncated, info


def _whole_number(action: object) -> int:
    given = np.asarray(action)
    if given.dtype.kind not in "iu" or given.size != 1:
        raise ForestepError(f"An action is 0 (buy), 1 (sell) or 2 (flat), not {action!r}.")
    return int(given.item())
