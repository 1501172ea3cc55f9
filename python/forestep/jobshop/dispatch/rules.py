"""Priority rules."""

from forestep._core.jobshop import dispatch as core
from forestep.jobshop.plan import Plan
from forestep.jobshop.run import Run
from forestep.jobshop.shop import Shop

RULES = ("spt", "edd", "fifo", "mwkr", "atc", "random")
ATC_LOOKAHEAD = 1.5
ATC_LEAD = 1.25


def by_rule(
    shop: Shop,
    rule: str,
    *,
    online: bool = False,
    seed: int = 0,
    lookahead: float = ATC_LOOKAHEAD,
    lead: float = ATC_LEAD,
) -> Plan:
    """Plan with one of `RULES`. `seed` is for random; `lookahead` and `lead` are for atc."""
    return Plan(shop, *core.by_rule(shop.core, rule, online, Run(seed=seed).seed, lookahead, lead))
