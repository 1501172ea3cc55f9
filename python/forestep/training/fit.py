"""What training gives back: the fit of each seed, and the choice among them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from forestep.checkpoint import Checkpoint
from forestep.files import StrPath


class StageCurve(NamedTuple):
    """One of the steps of a training, with its validation cost after so many updates."""

    name: str
    objective: str
    updates: list[int]
    costs: list[float]


@dataclass(frozen=True)
class Fit:
    """What one seed learned: a model, its validation score (higher is better) and how it went."""

    checkpoint: Checkpoint
    score: float
    curve: Sequence[Mapping[str, float]] = ()
    """Points with `update`, `loss` and `score`."""
    notes: Sequence[str] = ()
    stages: Sequence[StageCurve] = ()


def best_seed(scores: Mapping[int, float]) -> int:
    """The seed with the highest validation score; of equals, the first. NaN is the lowest."""
    return max(scores, key=lambda seed: -math.inf if math.isnan(scores[seed]) else scores[seed])


def over_seeds(figures: Iterable[float]) -> dict[str, float]:
    """The `median`, `min` and `max` of a figure, over the seeds that have it."""
    known = [figure for figure in figures if not math.isnan(figure)] or [math.nan]
    return {"median": float(np.median(known)), "min": min(known), "max": max(known)}


@dataclass(frozen=True)
class Training:
    """The fit of every seed. Each domain adds its test, which has no say in the choice."""

    fits: Mapping[int, Fit]

    @property
    def seed(self) -> int:
        """The seed that validated best."""
        return best_seed({seed: fit.score for seed, fit in self.fits.items()})

    @property
    def fit(self) -> Fit:
        """That seed's fit."""
        return self.fits[self.seed]

    def save(self, path: StrPath) -> None:
        """Write that seed's model."""
        self.fit.checkpoint.save(path)
