"""How much to order, when deliveries take time."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from forestep.errors import ForestepError, require_within
from forestep.forecast.arrays import Floats
from forestep.forecast.decisions.problem import (
    LARGEST,
    Array,
    Choices,
    Problem,
    Rule,
    Scales,
    Setting,
    State,
    View,
    require_amounts,
)
from forestep.forecast.evaluation.outlook import Outlook
from forestep_plugins.decisions.stock_planner import Foresight, Planner
from forestep_plugins.decisions.stock_rules import BaseStock, LevelShift, Terms, position


class Inventory(Problem):
    """Order stock for a demand, with a lead time and costs for holding, shortage and ordering.

    The state is `stock`, on hand after the last step, and `due_1`, `due_2` and so on, which arrive
    before the demand of the next step, the one after it, and so on.
    """

    lead_time: int = 2
    """The steps that pass before an order arrives. With 0 it serves the very next step."""
    holding: float = 1.0
    """For each unit that is left at the end of a step."""
    shortage: float = 9.0
    """For each lost sale or, with backorders, for each unit that is owed at the end of a step."""
    ordering: float = 0.0
    """For each order, whatever its size."""
    backorders: bool = False
    """Whether customers wait. The stock is then negative while units are owed."""
    pack: float = 1.0
    """Orders are multiples of this. With 0 they may be any amount."""
    most: float | None = None
    """The largest order."""

    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        require_within(0, 60, lead_time=self.lead_time)
        require_within(0, LARGEST, ordering=self.ordering)
        require_amounts(holding=self.holding, shortage=self.shortage, pack=self.pack or None)
        if self.most is not None and not self.most >= max(self.pack, 1e-9):
            raise ForestepError(f"most must be at least one pack, not {self.most}.")
        self._due = [f"due_{step + 1}" for step in range(self.lead_time)]
        self._terms = Terms(
            self.lead_time, self.holding, self.shortage, self.ordering, self.backorders, self.pack
        )
        most = math.inf if self.most is None else self.most
        if self.pack and most < math.inf:
            most = most // self.pack * self.pack
        self._choices = Choices(whole=self.pack > 0, most=most, multiple=self.pack or 1.0)

    @property
    def smooth(self) -> bool:
        return not self.ordering

    @property
    def horizon(self) -> int:
        return self.lead_time + 1

    def choices(self) -> Choices:
        return self._choices

    def limits(self) -> Mapping[str, tuple[float, float]]:
        least = -math.inf if self.backorders else 0.0
        return {"stock": (least, math.inf)} | dict.fromkeys(self._due, (0.0, math.inf))

    def step(self, state: State, decision: Array, actual: Array) -> tuple[Array, State]:
        arriving, *later = *(state[name] for name in self._due), decision
        left = state["stock"] + arriving - actual
        kept = left.clip(min=0)
        cost = (self.holding + self.shortage) * kept - self.shortage * left
        if self.ordering:
            cost = cost + self.ordering * (decision > 0)
        after = dict(zip(self._due, later, strict=True))
        return cost, {"stock": left if self.backorders else kept, **after}

    def start(self, outlook: Outlook) -> Mapping[str, float]:
        """As if the forecast's demand had been ordered all along."""
        totals = self._choices.nearest(outlook.forecast[0, : self.lead_time].clip(min=0).cumsum())
        due = np.diff(totals, prepend=0).tolist()
        return {"stock": 0.0} | dict(zip(self._due, due, strict=True))

    def complete(self, given: Mapping[str, float], outlook: Outlook) -> Mapping[str, float] | None:
        """Nothing is due unless it is said to be."""
        return dict.fromkeys(self.limits(), 0.0) | dict(given) if "stock" in given else None

    def trusting(self, state: State, ahead: Floats) -> Floats:
        wanted: Floats = ahead[..., : self.horizon].sum(-1) - position(state)
        return wanted

    def rules(self, scales: Scales) -> Mapping[str, Rule]:
        rules = {"base_stock": BaseStock(self._terms, batches=False)}
        if self.ordering:
            rules["reorder_point"] = BaseStock(self._terms, batches=True)
        return rules

    def planner(self, scales: Scales, foresight: bool) -> Rule:
        return (Foresight if foresight else Planner)(self._terms)

    def view(self, scales: Scales, tuned: Mapping[str, Setting]) -> View:
        setting = tuned["reorder_point" if self.ordering else "base_stock"]
        return LevelShift(self, scales, self._terms, setting)
