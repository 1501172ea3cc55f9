"""A vector environment in the form that stable-baselines3 wants, which predates Gymnasium's."""

from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn


class VecEnvAdapter(VecEnv):
    """Wraps an environment that restarts an episode in the step that ends it."""

    def __init__(self, env: VectorEnv[Any, Any, Any]) -> None:
        self.env = env
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)
        self._returns, self._lengths = np.zeros(env.num_envs), np.zeros(env.num_envs, int)

    def reset(self) -> NDArray[Any]:
        seeds: Any = self._seeds
        observations: NDArray[Any] = self.env.reset(seed=seeds)[0]
        self._reset_seeds()
        self._returns[:] = self._lengths[:] = 0
        return observations

    def step_async(self, actions: NDArray[Any]) -> None:
        self._taken = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, info = self.env.step(self._taken)
        infos: list[dict[str, Any]] = [{"equity": equity} for equity in info["equity"].tolist()]
        self._returns += rewards
        self._lengths += 1
        ended = terminated | truncated
        for account in np.flatnonzero(ended):
            infos[account] = {
                "equity": info["final_info"]["equity"][account],
                "terminal_observation": info["final_obs"][account],
                "TimeLimit.truncated": not terminated[account],
                "episode": {"r": self._returns[account], "l": self._lengths[account]},
            }
        self._returns[ended] = self._lengths[ended] = 0
        return observations, rewards.astype(np.float32), ended, infos

    def close(self) -> None:
        self.env.close()

    def _each(self, value: Any, indices: VecEnvIndices) -> list[Any]:
        """All accounts are one object, so they share every answer."""
        chosen = range(self.num_envs) if indices is None else indices
        return [value] if isinstance(chosen, int) else [value for _ in chosen]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return self._each(getattr(self.env, attr_name), indices)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        setattr(self.env, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **keywords: Any
    ) -> list[Any]:
        return self._each(getattr(self.env, method_name)(*args, **keywords), indices)

    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        return self._each(False, indices)
