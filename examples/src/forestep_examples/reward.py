import numpy as np
from numpy.typing import NDArray

from forestep.trading.rewards import Reward, Steps


class Patient(Reward):
    """The change in equity after costs, less a further `penalty` in money for changing sides."""

    uses_account = True  # So `held` and `equity_change` are given.
    penalty: float = 50.0

    def rewards(self, steps: Steps) -> NDArray[np.float64]:
        assert steps.equity_change is not None
        return np.where(steps.side == steps.held, 0, -self.penalty) + steps.equity_change
