"""The included weights, and the policy that weights stand for. Needs no torch."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from forestep.checkpoint import Arrays, Checkpoint
from forestep.jobshop import Objective
from forestep.jobshop.dispatch import WIDTH, Policy

KIND = "dqn-scheduler"
SHIPPED = Path(__file__).with_name("weights")


def included(objective: Objective) -> Checkpoint:
    """The model that comes with the package."""
    return Checkpoint.load(SHIPPED / f"{objective}.safetensors", KIND)


def _layers(weights: Arrays) -> list[tuple[NDArray[Any], NDArray[Any]]]:
    names = [f"layers.{place}" for place in range(len(weights) // 2)]
    return [(weights[f"{name}.weight"], weights[f"{name}.bias"]) for name in names]


def layer_sizes(weights: Arrays) -> list[int]:
    """The sizes of the `Mlp` that has these weights."""
    layers = _layers(weights)
    return [layers[0][0].shape[1], *(len(bias) for _, bias in layers)]


def policy_of(weights: Arrays, width: int | None = None) -> Policy:
    """The policy of a network whose first output ranks the candidates."""
    *hidden, (head, bias) = _layers(weights)
    return Policy([*hidden, (head[:1], bias[:1])], width=width or WIDTH)
