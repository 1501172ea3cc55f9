"""The textbook rules of inventory control, and an agent's view that starts from them."""

import itertools
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from forestep.forecast.arrays import Floats
from forestep.forecast.decisions.problem import (
    Array,
    Facts,
    Problem,
    Rule,
    Scales,
    Setting,
    State,
    View,
    recent_values,
)
from forestep.forecast.evaluation.outlook import Outlook

_SERVICE_LEVELS = np.r_[(np.arange(48) + 0.5) / 48, 0.995, 0.999]
_EVEN = 48
"""So many of those levels are evenly spaced, and so stand for the whole distribution."""
_SAFETY_FACTORS = np.arange(-1.5, 4.01, 0.1)
_BATCHES = (0.5, 0.7, 0.85, 1.0, 1.2, 1.5)
_AVERAGED = (1, 2, 4, 7, 14, 28, 56, 112)
_REACH = 3.0
_STEPS_SEEN = 7
_RECENT, _HEADROOM, _MOST_EXTRA = 14, 1.25, 0.5


class Terms(NamedTuple):
    """The parameters of an inventory problem."""

    lead_time: int
    holding: float
    shortage: float
    ordering: float
    backorders: bool
    pack: float


def position(state: State) -> Array:
    """The stock on hand plus all that is on order."""
    first, *rest = state.values()
    return sum(rest, first)


def _lead_time_demand(outlook: Outlook, terms: Terms) -> dict[str, Floats]:
    """The forecast of the demand that an order placed now is the last to cover."""
    steps = terms.lead_time + 1
    totals = outlook.totals(_SERVICE_LEVELS, steps)
    mean = totals[:, :_EVEN].mean(1).clip(min=0)
    economic = np.sqrt(2 * terms.ordering * mean / steps / terms.holding)
    return {
        "totals": totals,
        "mean": mean,
        "deviation": totals[:, :_EVEN].std(1),
        "batch": economic,
    }


class BaseStock(Rule):
    """Orders up to a level: a quantile of the demand over the lead time, or its mean plus a safety
    stock of so many standard deviations.

    With `batches` it is the (s, S) rule: it waits until the position is below that level, and then
    adds a multiple of the economic order quantity.
    """

    def __init__(self, terms: Terms, batches: bool) -> None:
        self._terms, self._batches = terms, _BATCHES if batches else (0.0,)

    def read(self, outlook: Outlook) -> Facts:
        return _lead_time_demand(outlook, self._terms)

    def settings(self, facts: Facts, actual: Floats) -> Floats:
        """The place of the quantile or -1, the safety factor, and the multiple of the batch."""
        by_quantile = [
            (at, NormalDist().inv_cdf(level)) for at, level in enumerate(_SERVICE_LEVELS)
        ]
        levels = by_quantile + [(-1, factor) for factor in _SAFETY_FACTORS]
        return np.array(
            [(*level, batch) for level, batch in itertools.product(levels, self._batches)]
        )

    def decide(self, state: State, facts: Facts, setting: Setting) -> Floats:
        place, safety, batch = setting
        quantile = facts["totals"][np.arange(len(facts["mean"])), np.int64(place)]
        level = np.where(place < 0, facts["mean"] + safety * facts["deviation"], quantile)
        lacking = level - position(state)
        return np.where(lacking > 0, lacking + batch * facts["batch"], 0)


class LevelShift(View):
    """The agent raises or lowers the level of the tuned rule, by up to three standard deviations.

    It sees every amount in units of that deviation, so one agent serves small and large items.

    Stock that a collapse of demand leaves over costs for a long time, and training rarely holds such
    a case. So a ceiling keeps the level near what the item has lately sold in a lead time, and lets
    the stock above the rule's grow only with the root of the demand.
    """

    starts_well = True

    def __init__(self, problem: Problem, scales: Scales, terms: Terms, setting: Setting) -> None:
        super().__init__(problem, scales)
        self._terms = terms
        self._place, self._safety, self._batch = setting

    def read(self, outlook: Outlook) -> Facts:
        terms, steps = self._terms, self._terms.lead_time + 1
        demand = _lead_time_demand(outlook, terms)
        mean = demand["mean"]
        least = 0.25 * terms.pack or 1e-3 * self.scales.spread
        unit = np.maximum(demand["deviation"], least)
        rate, past = mean / steps, recent_values(outlook, max(_AVERAGED))
        averages = np.column_stack([past[:, -count:].mean(1) for count in _AVERAGED])
        amounts = [
            (outlook.forecast[:, : steps + _STEPS_SEEN] - rate[:, None]) * steps,
            (averages - rate[:, None]) * np.minimum(np.sqrt(_AVERAGED), steps),
            demand["totals"][:, [4, 24, 43]] - mean[:, None],
        ]
        idle = np.where(past.any(1), (past[:, ::-1] > 0).argmax(1), past.shape[1])
        sizes = np.column_stack([np.log1p(idle), np.log1p(mean / unit), least / unit])
        seen = [
            (np.hstack(amounts) / unit[:, None]).clip(-5, 5),
            sizes,
            self.scales.calendar(outlook),
        ]
        level = mean + self._safety * demand["deviation"]
        if self._place >= 0:
            level = demand["totals"][:, int(self._place)]
        if self._batch:
            # A position right at the reorder point must not tip over at the slightest action.
            level = level - least
        sold = sliding_window_view(past[:, 1 - _RECENT - steps :], steps, axis=1).sum(2)
        return {
            "level": level,
            "ceiling": (_HEADROOM * sold.max(1)).clip(level, level + _MOST_EXTRA * np.sqrt(mean)),
            "batch": self._batch * demand["batch"],
            "rate": rate,
            "unit": unit,
            "seen": np.hstack(seen),
        }

    def observe(self, state: State, facts: Facts) -> list[Array]:
        """What would be left after each step of the lead time, at the forecast's demand."""
        left, *arrivals = state.values()
        inputs = []
        for arriving in arrivals:
            left = left + arriving - facts["rate"]
            inputs.append(left / facts["unit"])
        return inputs or [left / facts["unit"]]

    def decide(self, state: State, facts: Facts, action: Array) -> Array:
        level = (facts["level"] + _REACH * facts["unit"] * action).clip(max=facts["ceiling"])
        lacking = level - position(state)
        return (lacking + facts["batch"]) * (lacking > 0) if self._batch else lacking
