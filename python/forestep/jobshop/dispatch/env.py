"""The dispatching problem as a Gymnasium environment with action masks."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forestep.errors import ForestepError, require_extra
from forestep.jobshop.dispatch.simulator import FEATURES, WIDTH, RewardName, Simulator
from forestep.jobshop.generate import loaded_shop
from forestep.jobshop.model.plan import Plan
from forestep.jobshop.model.shop import Shop

require_extra("rl", "The scheduling environment")

import gymnasium  # noqa: E402

Features = NDArray[np.float32]


class DispatchEnv(gymnasium.Env[Features, np.int64]):
    """An episode plans one shop: `shops` itself, or what that function makes of a fresh seed.

    The observation has a row of `FEATURES` for each shortlisted (operation, machine) pair, and an
    action is a row. `info` holds `action_mask`, and each row's `operation` and `machine`. A masked
    action takes the first row instead and sets `info["masked"]`, so that agents without masks run.
    """

    def __init__(
        self,
        shops: Shop | Callable[[int], Shop] = loaded_shop,
        *,
        online: bool = False,
        reward: RewardName = "mixed",
        rush_penalty: float | None = None,
        width: int = WIDTH,
    ) -> None:
        self._make = (lambda seed: shops) if isinstance(shops, Shop) else shops
        self._online = online
        self._simulator = Simulator(
            [self._make(0)], online=online, reward=reward, rush_penalty=rush_penalty, width=width
        )
        self.observation_space = gymnasium.spaces.Box(-4, 4, (width, len(FEATURES)), np.float32)
        self.action_space = gymnasium.spaces.Discrete(width)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Features, dict[str, Any]]:
        super().reset(seed=seed)
        shop = self._make(int(self.np_random.integers(2**31)))
        self._simulator.replace(0, shop, online=self._online)
        return self._simulator.observation.features[0], self._info(masked=False)

    def step(self, action: np.int64) -> tuple[Features, float, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(action):
            raise ForestepError(f"An action is in {self.action_space}, and {action!r} is not.")
        if self._simulator.observation.done[0]:
            raise ForestepError("The episode is over: call reset().")
        masked = not self.action_masks()[action]
        reward = self._simulator.step(0 if masked else action)[0]
        seen = self._simulator.observation
        return seen.features[0], float(reward), bool(seen.done[0]), False, self._info(masked)

    def action_masks(self) -> NDArray[np.bool_]:
        """Which actions are allowed now, under the name that sb3-contrib looks for."""
        mask: NDArray[np.bool_] = self._simulator.observation.mask[0].copy()
        return mask

    def plan(self) -> Plan:
        """The plan of the episode that has just ended."""
        return self._simulator.plan()

    def _info(self, masked: bool) -> dict[str, Any]:
        seen = self._simulator.observation
        return {
            "action_mask": self.action_masks().astype(np.int8),
            "operation": seen.operation[0],
            "machine": seen.machine[0],
            "now": float(seen.now[0]),
            "masked": masked,
        }
