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


def terms(decisions: Mapping[str, Any]) -> str:
    """The problem and its parameters as a sentence. A model of format 1 has only its repr."""
    if "problem" not in decisions:
        return f"The cost is {decisions['cost']}."
    name, params = decisions["problem"]["name"], decisions["problem"]["params"]
    listed = ", ".join(
        f"{key.replace('_', ' ')} {_value(value)}"
        for key, value in params.items()
        if value is not None
    )
    return f"The problem is {name}" + (f": {listed}." if listed else ".")


def _value(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,.10g}" if isinstance(value, float) else str(value)


def remarks(decisions: Mapping[str, Any]) -> list[str]:
    """What a reader must know before acting on the decisions."""
    costs, chosen = decisions["policies"], decisions["chosen"]
    own, lines = costs[chosen]["test"], []
    if unproven := decisions.get("unproven"):
        lines.append(
            f"The {' and the '.join(unproven)} cost less on validation, but by so little, or on so "
            f"few series, that it may be chance. The saved policy is: {policy_name(chosen)}."
        )
    elif chosen == NOTHING:
        lines.append("No policy did better on validation than doing nothing, so that is saved.")
    if NOTHING in costs and costs[NOTHING]["test"] < own:
        lines.append("On the test rows, the saved policy cost more than doing nothing.")
    rivals = [name for name in costs if name not in (NOTHING, UNTRAINED, FORESIGHT)]
    best = min(rivals, key=lambda name: costs[name]["test"])
    if chosen != NOTHING and costs[best]["test"] < own - 0.02 * abs(own):
        lines.append(
            f"The saved policy was chosen on validation. On the test rows, the {policy_name(best)} "
            "cost less."
        )
    if install := decisions.get("needs"):
        lines.append(f"An agent might cost less than these policies. It needs: {install}")
    return lines
