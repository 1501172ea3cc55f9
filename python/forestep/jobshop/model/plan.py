"""A plan: where and when every operation of a shop runs."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forestep._core import jobshop as core
from forestep.jobshop.model.shop import Floats, Ints, Shop, frozen


class Plan:
    """Arrays by operation.

    No plan has a `value` below `bound`, where the scheduler knows one. `interrupted` says that
    Ctrl-C ended the search early. `by_rule` counts the operations that `mwkr` or `atc` planned in
    the scheduler's place, because its time had run out.
    """

    def __init__(
        self,
        shop: Shop,
        machine: ArrayLike,
        start: ArrayLike,
        end: ArrayLike,
        *,
        bound: float | None = None,
        interrupted: bool = False,
        by_rule: int = 0,
    ) -> None:
        self.shop = shop
        self.machine: Ints = frozen("machine", machine, np.int32, shop.operations)
        self.start: Floats = frozen("start", start, float, shop.operations)
        self.end: Floats = frozen("end", end, float, shop.operations)
        self.bound = bound
        self.interrupted = interrupted
        self.by_rule = by_rule

    @property
    def notes(self) -> list[str]:
        """What cut the scheduler short, if anything did."""
        ruled = f"Time ran out, so a priority rule planned the last {self.by_rule:,} operations."
        stopped = "Interrupted: this is the best plan so far."
        return [stopped] * self.interrupted + [ruled] * bool(self.by_rule and not self.interrupted)

    @property
    def completion(self) -> Floats:
        """When each order ends."""
        return self.end[self.shop.first_operation[1:] - 1]

    @property
    def lateness(self) -> Floats:
        """By how much each order misses its due time, or 0."""
        over = self.completion - self.shop.due
        return np.where(over > 1e-9 + 1e-14 * self.completion, over, 0.0)

    @property
    def makespan(self) -> float:
        """When the last operation ends."""
        return float(self.end.max())

    @property
    def tardiness(self) -> float:
        """The sum over orders of weight times lateness."""
        return float((self.shop.weight * self.lateness).sum())

    @property
    def value(self) -> float:
        """The shop's objective."""
        return self.makespan if self.shop.objective == "makespan" else self.tardiness

    @property
    def optimal(self) -> bool:
        """Whether the plan is proven to be the best."""
        return self.bound is not None and self.value <= self.bound * (1 + 1e-11) + 1e-9

    @property
    def late_orders(self) -> NDArray[np.intp]:
        """The orders that are late, the costliest first."""
        lateness = self.lateness
        late = np.flatnonzero(lateness)
        return late[np.argsort(-(self.shop.weight * lateness)[late], kind="stable")]

    def changeover_start(self) -> Floats:
        """When each operation's changeover must begin: its own start, where it needs none."""
        shop, begin = self.shop, self.start.copy()
        if len(shop.changeovers):
            family = shop.initial_family.tolist()
            for operation in np.argsort(self.start + self.end, kind="stable").tolist():
                machine, own = int(self.machine[operation]), shop.family[operation]
                if family[machine] >= 0 and (
                    work := shop.changeover_table(machine)[family[machine], own]
                ):
                    begin[operation] = core.latest_start(shop.core, machine, begin[operation], work)
                family[machine] = own
        return begin

    def summary(self) -> dict[str, Any]:
        """The plan's figures, as plain values."""
        shop = self.shop
        return {
            "shop": shop.name,
            "orders": shop.orders,
            "machines": shop.machines,
            "operation_count": shop.operations,
            "unit": shop.clock.unit,
            "objective": shop.objective,
            "value": round(self.value, 9),
            "makespan": round(self.makespan, 9),
            "weighted_tardiness": round(self.tardiness, 9),
            "late_orders": [shop.order_names[order] for order in self.late_orders],
            "lower_bound": self.bound,
            "optimal": self.optimal,
            "interrupted": self.interrupted,
            "by_rule": self.by_rule,
        }

    def __repr__(self) -> str:
        return f"<Plan of {self.shop.name}: {self.shop.objective} {self.value:.12g}>"
