"""What two plans differ in, such as those with and without a Saturday of overtime."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from forestep.jobshop.model.plan import Plan
from forestep.jobshop.solve.running_shop import Move, Running

_SAME = 1e-3


class OrderChange(NamedTuple):
    """An order that ends at another time. Both ends are on the new plan's clock."""

    order: str
    due: float
    old_end: float
    end: float
    old_lateness: float
    lateness: float


@dataclass(frozen=True)
class Differences:
    """How the `new` plan differs from the `old` one."""

    old: Plan
    new: Plan
    orders: list[OrderChange]
    """The largest change of lateness first, and then the largest change of the end."""
    moves: list[Move]
    added: list[str]
    removed: list[str]

    @property
    def turned_late(self) -> list[str]:
        """The orders of both plans that only the new one makes late."""
        return [own.order for own in self.orders if own.lateness and not own.old_lateness]

    @property
    def rescued(self) -> list[str]:
        """The orders of both plans that only the old one makes late."""
        return [own.order for own in self.orders if own.old_lateness and not own.lateness]

    def figures(self) -> list[tuple[str, str, str, str]]:
        """Rows of a figure's name, its old and new value, and the change, as text."""
        old, new, length = self.old, self.new, self.new.shop.clock.length_text
        shift = new.shop.clock.time(old.shop.clock.origin) if old.shop.clock.origin else 0.0
        count, when = "{:,.0f}".format, new.shop.clock.text
        rows = [
            ("Weighted tardiness", old.tardiness, new.tardiness, length, length),
            ("Late orders", len(old.late_orders), len(new.late_orders), count, count),
            (
                "Missed deadlines",
                len(old.missed_deadlines),
                len(new.missed_deadlines),
                count,
                count,
            ),
            ("Changeover time", old.changeover.sum(), new.changeover.sum(), length, length),
            ("Last end", old.makespan + shift, new.makespan, when, length),
        ]
        return [
            (
                name,
                shown(was),
                shown(now),
                ("+" * bool(now > was) + change(now - was)) * bool(abs(now - was) > _SAME),
            )
            for name, was, now, shown, change in rows
            if was or now
        ]

    def __repr__(self) -> str:
        return (
            f"<Differences: tardiness {self.old.tardiness:.12g} to {self.new.tardiness:.12g}, "
            f"{len(self.rescued)} orders rescued, {len(self.turned_late)} turned late, {len(self.moves)} moves>"
        )


def plan_differences(old: Plan, new: Plan) -> Differences:
    """Compare two plans, matching orders and operations by their names. Their shops may differ."""
    before, shop = Running.carried_over(old, new.shop), new.shop
    was_late = dict(zip(old.shop.order_names, old.lateness.tolist(), strict=True))
    old_end, lateness = before.completion, new.lateness
    changes = [
        OrderChange(
            name,
            float(shop.due[at]),
            float(old_end[at]),
            float(new.completion[at]),
            was_late[name],
            float(lateness[at]),
        )
        for at, name in enumerate(shop.order_names)
        if np.isfinite(old_end[at]) and abs(old_end[at] - new.completion[at]) > _SAME
    ]
    changes.sort(
        key=lambda own: (-abs(own.lateness - own.old_lateness), -abs(own.end - own.old_end))
    )
    added, kept = [name for name in shop.order_names if name not in was_late], set(shop.order_names)
    removed = [name for name in was_late if name not in kept]
    return Differences(old, new, changes, before.moves(new, before.moved(new)), added, removed)
