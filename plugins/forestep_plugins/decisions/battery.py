"""When to charge a battery and when to sell, for a series of prices."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from forestep.errors import require_within
from forestep.forecast.arrays import Floats
from forestep.forecast.decisions.problem import (
    LARGEST,
    Array,
    Choices,
    Facts,
    Problem,
    Rule,
    Scales,
    Setting,
    State,
    View,
    first_steps,
    recent_values,
    require_amounts,
)
from forestep.forecast.evaluation.outlook import Outlook

_CELLS = 80
_STEPS_PLANNED, _STEPS_SEEN, _PAST_SEEN = 48, 12, 26
_SOFTNESS = 0.15


class Battery(Problem):
    """Buy energy when it is cheap and sell it when it is dear. A negative cost is a profit.

    The state is `charge`. The decision is the energy to buy in the next step, before its price is
    known; a negative one sells.
    """

    capacity: float = 4.0
    """The energy that it holds, in the unit that the prices are for."""
    power: float = 1.0
    """The most energy that it buys or sells in one step."""
    efficiency: float = 0.85
    """The share of bought energy that can be sold again. Half the loss falls on each way."""
    wear: float = 2.0
    """The cost of each unit that is sold."""

    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        require_within(0.01, 1, efficiency=self.efficiency)
        require_within(0, LARGEST, wear=self.wear)
        require_amounts(capacity=self.capacity, power=self.power)
        self._one_way = math.sqrt(self.efficiency)
        self._choices = Choices(least=-self.power, most=self.power)
        # A full step at power must cross several cells, also in a large and slow store.
        self._cells = int(min(max(_CELLS, 10 * self.capacity / self.power), 400))

    @property
    def smooth(self) -> bool:
        return True

    @property
    def horizon(self) -> int:
        return 2

    def choices(self) -> Choices:
        return self._choices

    def limits(self) -> Mapping[str, tuple[float, float]]:
        return {"charge": (0.0, self.capacity)}

    def allowed(self, state: State, decision: Array) -> Array:
        charge = state["charge"]
        return decision.clip(-charge * self._one_way, (self.capacity - charge) / self._one_way)

    def step(self, state: State, decision: Array, actual: Array) -> tuple[Array, State]:
        bought = decision.clip(min=0)
        sold = bought - decision
        charge = state["charge"] + bought * self._one_way - sold / self._one_way
        return actual * decision + self.wear * sold, {"charge": charge}

    def trusting(self, state: State, ahead: Floats) -> Floats:
        buy, sell = self.break_even(ahead[..., 0])
        usual = ahead.mean(-1)
        wanted: Floats = self.power * (1.0 * (buy < usual) - (sell > usual))
        return wanted

    def rules(self, scales: Scales) -> Mapping[str, Rule]:
        return {"thresholds": _Thresholds(self.power)}

    def planner(self, scales: Scales, foresight: bool) -> Rule:
        return _Planner(self, foresight)

    def view(self, scales: Scales, tuned: Mapping[str, Setting]) -> View:
        return _PriceShift(self, scales)

    def break_even(self, price: Array) -> tuple[Array, Array]:
        """What a stored unit must be worth for buying to pay, and what selling one brings."""
        buy = price / self._one_way
        return buy, ((price - self.wear) * self._one_way).clip(max=buy)

    def earlier_worth(self, worth: Floats, price: Floats) -> Floats:
        """What each cell of charge [cases, cells] is worth before a step, from its worth after."""
        cell = self.capacity / self._cells
        up, down = (max(round(self.power * self._one_way**way / cell), 1) for way in (1, -1))
        buy, sell = self.break_even(price[:, None])
        earlier: Floats = worth.clip(sell, buy)
        # At full power the price no longer sets the worth, but the cell that is reached does.
        np.maximum(earlier[:, :-up], worth[:, up:], out=earlier[:, :-up])
        np.minimum(earlier[:, down:], worth[:, :-down], out=earlier[:, down:])
        return earlier

    def planned_worth(self, forecast: Floats) -> Floats:
        """The same after the next step, if prices follow the forecast and then stay at its mean."""
        prices = forecast[:, :_STEPS_PLANNED].astype(np.float32)
        worth = np.tile(self.break_even(prices.mean(1, keepdims=True))[1], self._cells)
        for price in prices.T[:0:-1]:
            worth = self.earlier_worth(worth, price)
        return worth

    def towards(self, charge: Array, fill_to: Array, empty_to: Array) -> Array:
        """The decision that brings the charge between two shares of the capacity."""
        lacking = (fill_to * self.capacity - charge).clip(min=0)
        spare = (charge - empty_to * self.capacity).clip(min=0)
        return lacking / self._one_way - spare * self._one_way


class _Thresholds(Rule):
    """Buys at full power when the next price is among the forecast's lowest, and sells likewise."""

    def __init__(self, power: float) -> None:
        self._power = power

    def read(self, outlook: Outlook) -> Facts:
        forecast = outlook.forecast[:, :_STEPS_PLANNED]
        return {"rank": (forecast[:, 1:] < forecast[:, :1]).mean(1)}

    def settings(self, facts: Facts, actual: Floats) -> Floats:
        shares = np.arange(0.05, 0.5, 0.05)
        return np.array([(low, 1 - high) for low in shares for high in shares])

    def decide(self, state: State, facts: Facts, setting: Setting) -> Floats:
        low, high = setting
        wanted: Floats = self._power * (1.0 * (facts["rank"] <= low) - (facts["rank"] >= high))
        return wanted


class _Planner(Rule):
    """The best plan for the forecast's prices, by dynamic programming, made anew at every step."""

    def __init__(self, battery: Battery, foresight: bool) -> None:
        self._battery, self._foresight = battery, foresight

    def read(self, outlook: Outlook) -> Facts:
        battery = self._battery
        if self._foresight:
            prices = outlook.series.values[outlook.origins + 1]
            worth = 0 * battery.planned_worth(prices[:, None])
            for row in range(len(prices) - 1, 0, -1):
                worth[row - 1] = battery.earlier_worth(worth[row : row + 1], prices[row : row + 1])
        else:
            prices, worth = outlook.forecast[:, 0], battery.planned_worth(outlook.forecast)
        buy, sell = battery.break_even(prices[:, None])
        return {"fill_to": (worth > buy).mean(1), "empty_to": (worth > sell).mean(1)}

    def decide(self, state: State, facts: Facts, setting: Setting) -> Floats:
        wanted: Floats = self._battery.towards(state["charge"], facts["fill_to"], facts["empty_to"])
        return wanted


class _PriceShift(View):
    """The agent raises or lowers the next price, and the planner acts on that.

    So it starts as the planner, and learns where the forecast errs and when waiting is worth more.
    """

    starts_well = True

    def __init__(self, battery: Battery, scales: Scales) -> None:
        super().__init__(battery, scales)
        self._battery = battery

    def read(self, outlook: Outlook) -> Facts:
        forecast, past = outlook.forecast, recent_values(outlook, _PAST_SEEN)
        price, worth = forecast[:, :1], self._battery.planned_worth(forecast)
        unit = np.abs(np.diff(past)).mean(1, keepdims=True) + 0.05 * self.scales.spread
        cells = np.linspace(0, worth.shape[1] - 1, 5).astype(int)
        prices = [
            forecast[:, 1:_STEPS_SEEN],
            past,
            worth[:, cells],
            first_steps(outlook, 1).quantiles([0.1, 0.9])[:, 0],
        ]
        sizes = np.hstack([price - self.scales.centre, 4 * unit]) / self.scales.spread
        seen = np.hstack([(np.hstack(prices) - price) / (3 * unit), sizes]).clip(-5, 5)
        return {
            "price": price[:, 0],
            "unit": unit[:, 0],
            # Every other cell is enough, since the steps between them are softened.
            "worth": (worth[:, :-1:2] + worth[:, 1::2]) / 2,
            "seen": np.hstack([seen, self.scales.calendar(outlook)]),
        }

    def decide(self, state: State, facts: Facts, action: Array) -> Array:
        unit = facts["unit"]
        # A ramp in place of the planner's step gives the action a gradient.
        fill_to, empty_to = (
            ((facts["worth"] - price[..., None]) / (_SOFTNESS * unit[..., None]) + 0.5)
            .clip(0, 1)
            .mean(-1)
            for price in self._battery.break_even(facts["price"] + 2 * unit * action)
        )
        return self._battery.towards(state["charge"], fill_to, empty_to)
