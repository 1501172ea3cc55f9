"""The optimal orders for Poisson demand with lost sales, by value iteration."""

import math

import numpy as np

from forestep.forecast import Forecaster

STOCK, ORDER = 45, 15


class Mean(Forecaster):
    """The mean of the training rows, which is the best forecast of independent demands."""

    deterministic = True

    def predict(self, windows):
        return np.zeros((len(windows), windows.horizon))


def solve(mean: float, shortage: float, lead_time: int) -> tuple[float, np.ndarray]:
    """The least mean cost a step at a holding cost of 1, and the order for each state.

    A state is the stock after this step's arrival, and then each later arrival.
    """
    demand, stock = np.arange(4 * STOCK), np.arange(STOCK)
    odds = np.exp(demand * math.log(mean) - mean - [math.lgamma(count + 1) for count in demand])
    left = stock[:, None] - demand
    costs = np.maximum(left, -shortage * left) @ odds
    leaves = np.array([np.bincount(row.clip(min=0), odds, STOCK) for row in left])
    after_arrival = (stock[:, None] + np.arange(ORDER)).clip(max=STOCK - 1)
    values = np.zeros((STOCK, *[ORDER] * (lead_time - 1)))
    while True:
        by_order = np.tensordot(leaves, values[after_arrival], 1)
        updated = (by_order.min(-1).T + costs).T
        gains, values = updated - values, updated - updated.min()
        if np.ptp(gains) < 1e-4:
            return float(gains.mean()), by_order.argmin(-1)
