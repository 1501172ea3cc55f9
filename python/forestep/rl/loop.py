"""The one training loop: update, validate now and then, keep the best."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from torch import nn

from forestep.checkpoint import Arrays
from forestep.errors import ForestepError
from forestep.rl.networks import load_weights, weights_of
from forestep.rl.optimizer import DivergedError


@dataclass
class History:
    """How training went. Each point of `curve` has `update`, the mean `loss` and the `score`."""

    curve: list[dict[str, float]] = field(default_factory=list)
    best_update: int = 0
    best_score: float = -math.inf
    best_weights: Arrays = field(default_factory=dict, repr=False)


def train(
    network: nn.Module,
    update: Callable[[int], float],
    updates: int,
    *,
    validate: Callable[[], float] | None = None,
    every: int = 100,
    also_at: Collection[int] = (),
    score_start: bool = False,
    patience: int | None = None,
    restore_best: bool = True,
    progress: Callable[[int, int], None] | None = None,
) -> History:
    """Call `update(done)`, which returns its loss, `updates` times.

    `validate` scores `network` every `every` updates, after those in `also_at` and after the last.
    Higher is better, and the earliest wins a tie. Without it the last weights count as the best.
    With `score_start` the starting weights compete too. Training stops after `patience` intervals
    without a new best.
    The network is left in evaluation mode, with its best weights unless `restore_best` is off.
    """
    if updates < 0 or every < 1:
        raise ForestepError(
            f"Training needs 0 or more updates and a validation interval of 1 or more, "
            f"not {updates} and {every}."
        )
    history = History()

    def review(done: int, loss: float) -> None:
        network.eval()
        score = validate() if validate else math.nan
        history.curve.append({"update": done, "loss": loss, "score": score})
        if score > history.best_score or not math.isfinite(history.best_score):
            history.best_update, history.best_score = done, score
            history.best_weights = weights_of(network)

    if score_start or not updates:
        review(0, math.nan)
    total, count = 0.0, 0
    for done in range(1, updates + 1):
        if not count:
            network.train()
        total, count = total + update(done - 1), count + 1
        if not math.isfinite(total):
            raise DivergedError(f"The loss became {total} at update {done}.")
        if progress:
            progress(done, updates)
        if done % every == 0 or done == updates or done in also_at:
            review(done, total / count)
            total, count = 0.0, 0
            if patience is not None and done - history.best_update >= patience * every:
                break
    if restore_best:
        load_weights(network, history.best_weights)
    return history
