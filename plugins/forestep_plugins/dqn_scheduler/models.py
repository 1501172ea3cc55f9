"""What both dispatchers do with their weights. Needs no torch."""

from pathlib import Path

from forestep.checkpoint import Arrays
from forestep.jobshop.dispatch import Policy

SHIPPED = Path(__file__).with_name("weights")


def policy_of(weights: Arrays) -> Policy:
    """The policy of a network whose first output ranks the candidates."""
    names = [f"layers.{place}" for place in range(len(weights) // 2)]
    *hidden, (head, bias) = ((weights[f"{name}.weight"], weights[f"{name}.bias"]) for name in names)
    return Policy([*hidden, (head[:1], bias[:1])])
