"""The priority rules. Whenever work can start, a rule picks among the operations that could."""

from typing import ClassVar

from forestep.jobshop import Plan, Run, Scheduler, Shop
from forestep.jobshop.dispatch.rules import ATC_LEAD, ATC_LOOKAHEAD, by_rule


class _Rule(Scheduler):
    rule: ClassVar[str]

    def plan(self, shop: Shop, run: Run) -> Plan:
        return by_rule(shop, self.rule, seed=run.seed, **self.params)

    def plan_online(self, shop: Shop, run: Run) -> Plan:
        return by_rule(shop, self.rule, online=True, seed=run.seed, **self.params)


class Spt(_Rule):
    """The shortest operation first, on the machine that finishes it first."""

    rule = "spt"


class Edd(_Rule):
    """The earliest due time first, on the machine that finishes it first."""

    rule = "edd"


class Fifo(_Rule):
    """The operation that has waited longest first, on the machine that finishes it first."""

    rule = "fifo"


class Mwkr(_Rule):
    """The order with the most work left first, on the machine that finishes it first."""

    rule = "mwkr"


class Atc(_Rule):
    """Apparent tardiness cost: the most weight per duration first, discounted by slack."""

    rule = "atc"
    lookahead: float = ATC_LOOKAHEAD
    """The slack, in mean operations, that divides an order's priority by e."""
    lead: float = ATC_LEAD
    """The time that an order's later operations will take, as a multiple of their work."""


class Random(_Rule):
    """A random operation on a random eligible machine."""

    rule = "random"
