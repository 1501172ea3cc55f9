"""The built-in schedulers that need no extra."""

from forestep import Plugin, hookimpl

_RULES = {
    "spt": "Rule: the shortest operation first.",
    "edd": "Rule: the earliest due time first.",
    "fifo": "Rule: first come, first served.",
    "mwkr": "Rule: the order with the most work left first.",
    "atc": "Rule: apparent tardiness cost, which weighs slack, weight and duration.",
    "random": "Rule: a random operation on a random machine.",
}


@hookimpl
def forestep_plugins() -> list[Plugin]:
    return [
        Plugin(
            "scheduler",
            "search",
            f"{__name__}.optimisers:Search",
            "Anytime local search on all cores. The default, and the best given a moment.",
        ),
        Plugin(
            "scheduler",
            "ga",
            f"{__name__}.optimisers:Genetic",
            "A genetic algorithm on the decoder.",
        ),
        *(
            Plugin("scheduler", name, f"{__name__}.rules:{name.title()}", summary)
            for name, summary in _RULES.items()
        ),
    ]
