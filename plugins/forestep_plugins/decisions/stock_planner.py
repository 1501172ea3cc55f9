"""Orders that are optimised: on paths drawn from the forecast, or on the demand that really came."""

import numpy as np

from forestep.forecast.arrays import Floats
from forestep.forecast.decisions.problem import Facts, Rule, Setting, State, first_steps
from forestep.forecast.evaluation.outlook import Outlook
from forestep_plugins.decisions.stock_rules import Terms

_PATHS = 200
_LONGEST_COVER = 14
_SHORTAGE_WEIGHTS = (1.3, 1.0, 0.8, 0.65, 0.5, 0.35)
_LONGEST_LOT = 365


def _left_at_arrival(state: State, demand: Floats, terms: Terms) -> Floats:
    """The stock just before an order placed now arrives, on each path [cases, paths, steps]."""
    left, *arrivals = (values[..., None] for values in state.values())
    for step, arriving in enumerate(arrivals):
        left = left + arriving - demand[..., step]
        left = left if terms.backorders else left.clip(min=0)
    stock: Floats = left
    return stock


class Planner(Rule):
    """Plays the stock and the open orders through each path, and orders what costs least from then.

    With a cost for ordering, it tries how many steps the order should cover, and takes the least
    cost a step, as Silver and Meal's method does. A unit that is left over also costs later, so the
    weight of a shortage is tuned on validation.
    """

    def __init__(self, terms: Terms) -> None:
        self._terms = terms

    def read(self, outlook: Outlook) -> Facts:
        steps = self._terms.lead_time + (_LONGEST_COVER if self._terms.ordering else 1)
        return {"paths": first_steps(outlook, steps).common_paths(_PATHS).astype(np.float32)}

    def settings(self, facts: Facts, actual: Floats) -> Floats:
        return np.array(_SHORTAGE_WEIGHTS)[:, None]

    def decide(self, state: State, facts: Facts, setting: Setting) -> Floats:
        terms, paths = self._terms, facts["paths"]
        shortage = terms.shortage * np.reshape(setting[0], (-1, 1, 1))
        ratio = shortage / (shortage + terms.holding)
        left = _left_at_arrival(state, paths, terms)
        needs = paths[..., terms.lead_time :].cumsum(-1) - left[..., None]

        def mean_cost(surplus: Floats) -> Floats:
            cost: Floats = np.maximum(terms.holding * surplus, -shortage * surplus).mean(-1)
            return cost

        best, least = np.zeros(left.shape[:2]), mean_cost(-needs[..., 0])
        for cover in range(1, needs.shape[-1] + 1):
            pooled = np.sort(needs[..., :cover].reshape(*best.shape, -1))
            place = (ratio * pooled.shape[-1]).astype(np.int64).clip(max=pooled.shape[-1] - 1)
            order = np.take_along_axis(pooled, place, -1)
            cost = terms.ordering / cover + mean_cost(order - pooled)
            best, least = np.where(cost < least, order[..., 0], best), np.minimum(cost, least)
        return best


def _lot_sizes(demand: Floats, terms: Terms) -> Floats:
    """The stock to have after each step's arrival, or NaN where none is due (Wagner and Whitin)."""
    if not terms.ordering:
        return demand
    count = len(demand)
    # The least cost of the steps before each, and of those with an arrival at that step as well.
    settled, arrived = np.zeros(count + 1), np.zeros(count + 1)
    lot_start, shortage_start = np.zeros(count + 1, int), np.zeros(count + 1, int)
    for step in range(count + 1):
        first = max(step - _LONGEST_LOT, 0)
        backwards = demand[first:step][::-1]
        if step:
            held = terms.holding * np.r_[0, backwards.cumsum().cumsum()[:-1]]
            costs = arrived[first:step][::-1] + held
            settled[step], lot_start[step] = costs.min(), step - 1 - costs.argmin()
        waits = np.arange(1, len(backwards) + 1) if terms.backorders else 1
        costs = (
            settled[first : step + 1][::-1] + terms.shortage * np.r_[0, backwards * waits].cumsum()
        )
        arrived[step], shortage_start[step] = costs.min() + terms.ordering, step - costs.argmin()
    lots, end = np.full(count, np.nan), shortage_start[count]
    while end:
        start = lot_start[end]
        lots[start], end = demand[start:end].sum(), shortage_start[start]
    return lots


class Foresight(Rule):
    """The cheapest orders for the demand that really came, then rounded up to whole packs."""

    def __init__(self, terms: Terms) -> None:
        self._terms = terms

    def read(self, outlook: Outlook) -> Facts:
        lead_time, count = self._terms.lead_time, len(outlook.origins)
        demand = np.pad(outlook.series.values[outlook.origins + 1], (0, lead_time))
        ahead = demand[np.arange(count)[:, None, None] + np.arange(lead_time)]
        return {"paths": ahead, "lot": _lot_sizes(demand[lead_time:], self._terms)}

    def decide(self, state: State, facts: Facts, setting: Setting) -> Floats:
        left = _left_at_arrival(state, facts["paths"], self._terms)[..., 0]
        order: Floats = np.nan_to_num(facts["lot"] - left)
        pack = self._terms.pack
        return np.ceil(order / pack - 1e-9) * pack if pack else order
