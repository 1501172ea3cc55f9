"""The contest of the policies in words, for the terminal and the report alike."""

from collections.abc import Mapping
from typing import Any

from forestep.forecast.decisions.policies import (
    AGENT,
    FORESIGHT,
    NOTHING,
    PLANNER,
    TRUSTING,
    UNTRAINED,
)

_NAMES = {
    NOTHING: "doing nothing",
    TRUSTING: "forecast taken as sure",
    PLANNER: "planner",
    UNTRAINED: "agent before learning",
    AGENT: "agent",
    FORESIGHT: "perfect foresight",
    "quantile": "quantile rule",
    "hysteresis": "rule with hysteresis",
}


def policy_name(key: str) -> str:
    """What a policy is called."""
    return _NAMES.get(key, key.replace("_", " "))


def remarks(decisions: Mapping[str, Any]) -> list[str]:
    """What a reader must know before acting on the decisions."""
    costs, chosen = decisions["policies"], decisions["chosen"]
    own, lines = costs[chosen]["test"], []
    if chosen == NOTHING:
        lines.append("No policy did better on validation than doing nothing, so that is saved.")
    elif NOTHING in costs and costs[NOTHING]["test"] < own:
        lines.append("On the test rows, the saved policy cost more than doing nothing.")
    rivals = [name for name in costs if name not in (NOTHING, UNTRAINED, FORESIGHT)]
    best = min(rivals, key=lambda name: costs[name]["test"])
    if chosen != NOTHING and costs[best]["test"] < own - 0.02 * abs(own):
        lines.append(
            f"The saved policy won on validation, but on the test rows the {policy_name(best)} "
            "cost less."
        )
    if install := decisions.get("needs"):
        lines.append(f"An agent might cost less than these policies. It needs: {install}")
    return lines
