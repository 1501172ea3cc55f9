"""What the trading environments share: episodes, seeds, resets and pickling, as in Gymnasium."""

from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from forestep.errors import ForestepError, require_extra
from forestep.trading.data.bars import Floats
from forestep.trading.learning.state import Rows, Singles

require_extra("rl", "A trading environment")

import gymnasium as gym  # noqa: E402
from gymnasium.vector import AutoresetMode  # noqa: E402
from gymnasium.vector.utils import batch_space  # noqa: E402

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv

Flags = NDArray[np.bool_]
Info = dict[str, Any]
Outcome = tuple[Singles, Floats, Flags, Flags, Info]
_NO_EPISODE = "No episode is running: call reset() before step()."


def _scrambled(counters: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64: a random number for each counter, without a generator for each account."""
    bits = counters * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return np.asarray(bits)


def episode_bounds(usable: Rows, length: int | None) -> tuple[Rows, Rows]:
    """The first and last step of each possible episode, given the steps that can take an action."""
    if length is not None and length < 1:
        raise ForestepError(f"episode_bars must be at least 1, not {length}.")
    last_of_runs = usable[np.diff(usable, append=-1) != 1]
    limits = last_of_runs[np.searchsorted(last_of_runs, usable)] + 1
    if length is None:
        return usable[:1], limits[:1]
    length = min(length, (limits - usable).max())
    starts = usable[limits - usable >= length]
    return starts, starts + length


class AccountsEnv(gym.vector.VectorEnv[Singles, NDArray[Any], NDArray[Any]]):
    """Many accounts that step together. A subclass opens, shows and advances them."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}  # noqa: RUF012
    _arguments: dict[str, Any]
    """What makes the same environment again."""

    def __init__(
        self,
        num_envs: int,
        spaces: tuple[gym.Space[Any], gym.Space[Any]],
        bounds: tuple[Rows, Rows],
        autoreset_mode: AutoresetMode | str,
        render_mode: None,
    ) -> None:
        if render_mode is not None:
            raise ForestepError(
                f"This environment draws nothing, so it has no mode {render_mode!r}."
            )
        try:
            self.autoreset_mode = AutoresetMode(autoreset_mode)
        except ValueError:
            modes = ", ".join(mode.value for mode in AutoresetMode)
            raise ForestepError(
                f"autoreset_mode is one of {modes}, not {autoreset_mode!r}."
            ) from None
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode}
        self.num_envs = num_envs
        self.single_observation_space, self.single_action_space = spaces
        self.observation_space, self.action_space = (batch_space(one, num_envs) for one in spaces)
        self._starts, self._limits = bounds
        self._places = np.zeros(num_envs, np.int64)
        self._counters = _scrambled(
            np.random.default_rng().integers(2**63, size=num_envs).view("u8")
        )
        # The actions of the running episodes, with which a copy catches up.
        self._actions: deque[Any] = deque(maxlen=int((self._limits - self._starts).max()))
        self._everyone = np.ones(num_envs, bool)
        self._everyone.flags.writeable = False
        self._was_reset = False

    def _open(self, accounts: Rows, firsts: Rows, lasts: Rows) -> None:
        """Begin episodes. Should `_advance` come next, these accounts take no action in it."""
        raise NotImplementedError

    def _standing(self) -> tuple[Singles, Info]:
        """What every account sees now. `index` in the info is its step."""
        raise NotImplementedError

    def _checked(self, actions: NDArray[Any]) -> NDArray[Any]:
        """A copy of sound actions."""
        raise NotImplementedError

    def _advance(self, actions: NDArray[Any]) -> Outcome:
        raise NotImplementedError

    def _ended(self) -> Rows:
        """The accounts whose episode is over."""
        raise NotImplementedError

    def _restart(self, accounts: Rows) -> None:
        self._counters[accounts] += np.uint64(1)
        places = (_scrambled(self._counters[accounts]) % np.uint64(len(self._starts))).view(
            np.int64
        )
        self._places[accounts] = places
        self._open(accounts, self._starts[places], self._limits[places])

    def _for(self, accounts: Flags, info: Info) -> Info:
        """Gymnasium marks, beside each entry of an info, the accounts that it is about."""
        return info | {f"_{name}": accounts for name in info}

    def _seed(self, seed: int | Sequence[int | None] | None, chosen: Flags) -> None:
        if seed is None:
            return
        if isinstance(seed, int | np.integer):
            seed = range(int(seed), int(seed) + self.num_envs)
        if len(seed) != self.num_envs:
            raise ForestepError(f"Give one seed, or a list of {self.num_envs}, not {len(seed)}.")
        given = [at for at in np.flatnonzero(chosen).tolist() if seed[at] is not None]
        seeds = [seed[at] for at in given]
        if not all(isinstance(one, int | np.integer) and 0 <= one < 2**64 for one in seeds):
            raise ForestepError("A seed is a whole number from 0 to 2^64 - 1.")
        self._counters[given] = _scrambled(np.array(seeds, np.uint64) + np.uint64(1))

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Singles, Info]:
        """Begin new episodes: everywhere, or where `options["reset_mask"]` is true.

        Account i takes `seed + i`, or its own place in a list of seeds.
        """
        others = dict(options or {})
        chosen = np.array(others.pop("reset_mask", self._everyone))
        if others:
            raise ForestepError(
                f"The only option of reset is reset_mask, not {next(iter(others))}."
            )
        if chosen.shape != (self.num_envs,) or chosen.dtype != bool or not chosen.any():
            raise ForestepError(
                f"reset_mask is {self.num_envs} booleans, at least one of them true."
            )
        if not (self._was_reset or chosen.all()):
            raise ForestepError("The first reset must cover every environment.")
        self._seed(seed, chosen)
        super().reset(seed=seed if isinstance(seed, int) else None)
        self._restart(np.flatnonzero(chosen))
        self._was_reset = True
        observations, info = self._standing()
        return observations, self._for(chosen, info)

    def step(self, actions: NDArray[Any]) -> Outcome:
        actions, ended = self._checked(np.asarray(actions)), self._ended()
        if not self._was_reset or (len(ended) and self.autoreset_mode is AutoresetMode.DISABLED):
            raise ForestepError(_NO_EPISODE)
        if len(ended):
            self._restart(ended)
        observations, rewards, terminated, truncated, info = self._advance(actions)
        self._actions.append(actions)
        final = {}
        if (
            self.autoreset_mode is AutoresetMode.SAME_STEP
            and (over := terminated | truncated).any()
        ):
            last = np.full(self.num_envs, None)
            for account in np.flatnonzero(over):
                last[account] = observations[account]
            final = self._for(over, {"final_obs": last, "final_info": self._for(over, info)})
            self._restart(np.flatnonzero(over))
            observations, info = self._standing()
        return observations, rewards, terminated, truncated, self._for(self._everyone, info) | final

    def for_stable_baselines(self) -> "VecEnv":
        """A new copy of this environment as the `VecEnv` that stable-baselines3 trains on."""
        from forestep.trading.learning.stable_baselines import VecEnvAdapter

        arguments: dict[str, Any] = self._arguments | {"autoreset_mode": AutoresetMode.SAME_STEP}
        return VecEnvAdapter(type(self)(**arguments))

    def __getstate__(self) -> dict[str, Any]:
        steps = self._standing()[1]["index"] if self._was_reset else None
        return {
            "arguments": self._arguments,
            "random": (self._counters, self._np_random, self._np_random_seed),
            "episodes": (self._places, steps, self._actions),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Brokers cannot be stored, so each account plays its running episode again."""
        vars(self).update(vars(type(self)(**state["arguments"])))
        self._counters, self._np_random, self._np_random_seed = state["random"]
        self._places, steps, self._actions = state["episodes"]
        if steps is None:
            return
        firsts, lasts = self._starts[self._places], self._limits[self._places]
        ages, taken = steps - firsts, list(self._actions)
        for left in range(ages.max(), -1, -1):
            waiting = np.flatnonzero(ages <= left)
            self._open(waiting, firsts[waiting], lasts[waiting])
            self._standing()
            if left:
                self._advance(np.reshape(taken[-left], self.action_space.shape or ()))
        self._was_reset = True


class AccountEnv(gym.Env[Singles, Any]):
    """One account, which behaves as a row of a vector environment."""

    def __init__(self, vector: AccountsEnv) -> None:
        self._vector = vector
        self.observation_space = vector.single_observation_space
        self.action_space = vector.single_action_space

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Singles, Info]:
        if options:
            raise ForestepError(f"reset takes no options, such as {next(iter(options))}.")
        observations, info = self._vector.reset(seed=seed)
        super().reset(seed=seed)
        return observations[0], self._own(info)

    def step(self, action: Any) -> tuple[Singles, float, bool, bool, Info]:
        observations, rewards, terminated, truncated, info = self._vector.step(np.array([action]))
        return observations[0], rewards.item(), terminated.item(), truncated.item(), self._own(info)

    def _own(self, info: Info) -> Info:
        return {
            name: values[0] if values.ndim > 1 else values.item()
            for name, values in info.items()
            if not name.startswith("_")
        }
