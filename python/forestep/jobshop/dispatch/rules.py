"""Priority rules."""

from forestep._core.jobshop import dispatch as core
from forestep.errors import ForestepError, unknown
from forestep.jobshop.model.plan import Plan
from forestep.jobshop.model.shop import Shop
from forestep.jobshop.solve.run import Run

RULES = core.RULES
USUAL_RULE = {"makespan": "mwkr", "tardiness": "atc"}
ATC_LOOKAHEAD = core.ATC_LOOKAHEAD
ATC_LEAD = core.ATC_LEAD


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
    if rule not in RULES:
        raise ForestepError(unknown("rule", rule, RULES))
    return Plan.from_core(
        shop, core.by_rule(shop.core, rule, online, Run(seed=seed).seed, lookahead, lead)
    )
