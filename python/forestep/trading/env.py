"""Gymnasium environments on the backtester's own broker. They need the extra `rl`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forestep import registry
from forestep.errors import ForestepError, require_extra
from forestep.trading.accounts import open_accounts, sizing_of
from forestep.trading.bars import Bars, Floats
from forestep.trading.market import Market
from forestep.trading.rewards import FLAT, SIDES, Reward, Steps
from forestep.trading.settings import Settings
from forestep.trading.state import MAX_DEVIATIONS, Scaler, Singles, States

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
        reward: Reward | str = "candle-body",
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
        self._accounts = open_accounts(market, num_envs, sizing_of(weight, qty))
        (self._bars,) = market.universe.values()
        self._reward: Reward = (
            registry.create("reward", reward) if isinstance(reward, str) else reward
        )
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
        self._stops = np.zeros(num_envs, np.int64)
        self._ended: NDArray[np.int64] | None = None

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

    def _restart(self, accounts: NDArray[np.int64]) -> None:
        places = self.np_random.integers(len(self._starts), size=len(accounts))
        self._accounts.reset(accounts, self._starts[places])
        self._stops[accounts] = self._limits[places]

    def _observe(self) -> tuple[Singles, Info]:
        sides = self._side if self._reward.uses_account else None
        info = {
            "index": self._index.copy(),
            "side": self._side.copy(),
            "equity": self._equity.copy(),
        }
        return self._states.at(self._index, sides), info

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Singles, Info]:
        super().reset(seed=seed)
        self._restart(np.arange(self.num_envs))
        self._index, self._side, self._equity = self._accounts.step(np.full(self.num_envs, FLAT))
        self._ended = np.empty(0, np.int64)
        return self._observe()

    def step(self, actions: NDArray[np.int64]) -> tuple[Singles, Floats, Flags, Flags, Info]:
        if self._ended is None:
            raise ForestepError("Call reset() before step().")
        actions = np.asarray(actions)
        if actions.dtype.kind not in "iu" or actions.shape != (self.num_envs,):
            raise ForestepError(
                f"Expected {self.num_envs} whole number(s) as actions, not {actions.dtype} of "
                f"shape {actions.shape}."
            )
        index, held, equity, ended = self._index, self._side, self._equity, self._ended
        if len(ended):
            self._restart(ended)
        self._index, self._side, self._equity = self._accounts.step(
            actions.astype(np.int64, copy=False)
        )
        if len(ended):  # They have only just begun: keep their unused reward within the bars.
            index[ended], equity[ended] = self._index[ended], self._equity[ended]
        steps = Steps(self._bars, index, SIDES.take(actions), held, self._equity - equity)
        rewards = self._reward(steps)
        if len(ended):
            rewards[ended] = 0
        terminated, truncated = self._equity <= 0, self._index >= self._stops
        self._ended = (terminated | truncated).nonzero()[0]
        observations, info = self._observe()
        return observations, rewards, terminated, truncated, info


class TradingEnv(gym.Env[Singles, np.int64]):
    """One account. It takes the keywords of `VectorTradingEnv`, and behaves as one of its rows."""

    def __init__(self, bars: Bars, **options: Any) -> None:
        self._vector = VectorTradingEnv(bars, 1, **options)
        self.scaler = self._vector.scaler
        self.observation_space = self._vector.single_observation_space
        self.action_space = self._vector.single_action_space
        self._running = False

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Singles, Info]:
        super().reset(seed=seed)
        self._vector.np_random = self.np_random
        observations, info = self._vector.reset()
        self._running = True
        return observations[0], {name: values.item() for name, values in info.items()}

    def step(self, action: np.int64) -> tuple[Singles, float, bool, bool, Info]:
        if not self._running:
            raise ForestepError("No episode is running: call reset() before step().")
        observations, rewards, ruined, cut, info = self._vector.step(np.asarray(action).reshape(-1))
        reward, terminated, truncated = rewards.item(), ruined.item(), cut.item()
        self._running = not (terminated or truncated)
        plain = {name: values.item() for name, values in info.items()}
        return observations[0], reward, terminated, truncated, plain
