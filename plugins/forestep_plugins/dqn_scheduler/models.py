"""What both dispatchers do with their weights. Needs no torch."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from forestep.checkpoint import Arrays
from forestep.jobshop.dispatch import Policy

SHIPPED = Path(__file__).with_name("weights")
Layers = list[tuple[NDArray[Any], NDArray[Any]]]


def layers_of(weights: Mapping[str, NDArray[Any]]) -> Layers:
    """The (weights, bias) of each layer of a saved `Mlp`."""
    names = [f"layers.{place}" for place in range(len(weights) // 2)]
    return [(weights[f"{name}.weight"], weights[f"{name}.bias"]) for name in names]


def policy_of(weights: Arrays) -> Policy:
    """The policy of a network whose first output ranks the candidates."""
    *hidden, (head, bias) = layers_of(weights)
    return Policy([*hidden, (head[:1], bias[:1])])
