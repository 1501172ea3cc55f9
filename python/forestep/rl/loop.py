"""The one training loop: update, validate now and then, keep the best."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from torch import nn

from forestep.checkpoint import Arrays
from forestep.errors import ForestepError
from forestep.rl.networks import Target, load_weights, weights_of
from forestep.rl.optimizer import DivergedError

_REVIEWS = 10
_AVERAGE_EVERY = 4
_AVERAGED_SHARE = 0.07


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


def pace(done: int, updates: int) -> float:
    """The share of the learning rate to use: a short rise, then a straight fall."""
    return min((done + 1) / min(100, updates / 10 + 1), 1 - done / updates)


def train_averaged(
    network: nn.Module,
    update: Callable[[int], float],
    updates: int,
    validate: Callable[[nn.Module], float],
    progress: Callable[[int, int], None] | None = None,
) -> History:
    """Train, and leave the network at the best of ten validations of its running average.

    The average is free of the noise of single updates, so early validations compete fairly.
    """
    average = Target(network)
    tau = min(_AVERAGE_EVERY / (_AVERAGED_SHARE * updates + 1), 1)

    def step(done: int) -> float:
        loss = update(done)
        if (done + 1) % _AVERAGE_EVERY == 0:
            average.sync(tau)
        return loss

    history = train(
        average.network,
        step,
        updates,
        validate=lambda: validate(average.network),
        every=max(updates // _REVIEWS, 1),
        progress=progress,
    )
    load_weights(network, history.best_weights)
    return history
