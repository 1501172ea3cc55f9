"""Ridge regressions that learn from all series at once, with a model for each step ahead."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from forestep.checkpoint import Arrays, nest, unnest
from forestep.forecast import Histories, PanelForecaster, PanelTask
from forestep.forecast.arrays import Floats
from forestep.forecast.data.schema import Schema
from forestep_plugins.forecasters.features import Design, Features

_LEAST_EXAMPLES = 12
_MOST_ROWS = 400_000
_CENTRES = 800
_HISTORY_PENALTY, _STEP_PENALTY, _KERNEL_PENALTY = 120.0, 30.0, 0.4
"""As so many examples that say that an input has no effect."""
_KERNEL_DECAY = 0.7


class Pooled(PanelForecaster):
    """The base of the forecasters that learn from the features of `Design`."""

    uses_known = uses_covariates = aligned = True
    holds_lock = False
    most_rows: ClassVar[int] = _MOST_ROWS
    """The examples times the steps that it learns from."""
    _design: Design | None = None

    def count(self, task: PanelTask) -> int:
        """About how many examples it will learn from."""
        every = 1 if task.phase is None else task.schema.season
        usable = (task.lengths - self._least_history(task)).clip(min=0).sum() // every
        return int(min(usable, self._most(task)))

    def _most(self, task: PanelTask) -> int:
        rows = self.most_rows / max(len(task.schema.known) / 6, 1)
        return int(np.clip(rows / task.schema.horizon, 200, 40_000))

    def _least_history(self, task: PanelTask) -> int:
        longest = max(task.schema.seasons, default=1)
        wanted = (
            longest + task.schema.season
            if 4 * longest < np.median(task.lengths)
            else task.schema.season * 3 // 2
        )
        return max(wanted, 5)

    def learn(self, task: PanelTask) -> None:
        self._design = None
        histories, values = task.examples(self._most(task), self._least_history(task))
        if len(histories) >= _LEAST_EXAMPLES:
            self._design = Design.of(task)
            features = self._design.features(histories)
            # Neighbouring examples share most of their targets, so each counts for less. So do old ones.
            apart = np.median(np.abs(np.diff(histories.origins))) / task.schema.horizon
            age = task.left(histories) / task.lengths[histories.series]
            weights = 1.4 * 0.5**age * min(max(apart, 0.05), 1) ** 0.5
            self.solve(features, features.target(values).clip(-12, 12), weights, task.seed)

    def solve(self, features: Features, targets: Floats, weights: Floats, seed: int) -> None:
        """Learn the targets: [examples, horizon], with NaN where they are not known."""
        raise NotImplementedError

    def apply(self, features: Features) -> Floats:
        """The targets that the features suggest."""
        raise NotImplementedError

    def forecast(self, histories: Histories) -> Floats:
        if self._design is None:
            return np.full((len(histories), histories.schema.horizon), np.nan)
        parts = map(self._design.features, histories.chunks(4 * histories.schema.horizon))
        forecast = np.concatenate([part.values(self.apply(part)) for part in parts])
        forecast[histories.lengths < max(histories.schema.season, 4)] = np.nan
        return forecast

    def state(self) -> Arrays:
        return super().state() | (nest(design=self._design.state()) if self._design else {})

    def take(self, state: Mapping[str, NDArray[Any]], schema: Schema) -> None:
        vars(self).update({name: array for name, array in state.items() if "." not in name})
        design = unnest(state, "design")
        self._design = Design.restored(design) if design else None


def shared_weights(step: Floats, targets: Floats, weights: Floats) -> Floats:
    """One ridge regression for all steps on the inputs that differ between them."""
    known = ~np.isnan(targets)
    roots = np.sqrt(weights[:, None] * known).astype(np.float32)
    inputs = (step * roots[..., None]).reshape(-1, step.shape[2])
    gram = (inputs.T @ inputs).astype(float)
    penalty = (gram.diagonal() / (roots**2).sum() + 1e-6) * 2 + 1e-4 * gram.diagonal()
    cross = inputs.T @ (np.nan_to_num(targets) * roots).astype(np.float32).ravel()
    return np.linalg.solve(gram + np.diag(penalty), cross)


def _by_step(
    common: Floats, penalties: Floats, step: Floats, targets: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """For each step, ridge weights on `common` [examples, inputs] and on that step's own inputs.

    The common inputs are eliminated once, which leaves a small system for each step.
    """
    roots = np.sqrt(weights)[:, None]
    count, horizon, _ = step.shape
    common, own = common * roots, np.concatenate([step, targets[..., None]], 2) * roots[..., None]
    cross = common.T @ own.reshape(count, -1)
    through = np.linalg.inv(common.T @ common + penalties) @ cross
    cross, through, own = (
        part.reshape(len(part), horizon, -1).swapaxes(0, 1) for part in (cross, through, own)
    )
    gram = own.swapaxes(1, 2) @ own - cross.swapaxes(1, 2) @ through
    sizes = np.einsum("nhk,nhk->k", step, step) / (count * horizon) + 1e-6
    on_step = np.linalg.solve(gram[:, :-1, :-1] + np.diag(_STEP_PENALTY * sizes), gram[:, :-1, -1:])
    return (through[..., -1:] - through[..., :-1] @ on_step)[..., 0].T, on_step[..., 0]


class PooledRidge(Pooled):
    """A linear model for each step, learnt from all series, their calendar and their covariates."""

    def work(self, task: PanelTask, forecasts: int) -> float | None:
        count, schema = self.count(task), task.schema
        each = 3e-5 + schema.horizon * 1e-6 * (1 + len(schema.known))
        return (count + forecasts) * each if count >= _LEAST_EXAMPLES else None

    def _inputs(self, features: Features) -> Floats:
        scaled = ((features.history - self.centres) / self.spreads).clip(-6, 6)
        return np.column_stack([scaled, np.ones(len(scaled))])

    def _penalties(self, inputs: Floats) -> Floats:
        return _HISTORY_PENALTY * np.eye(inputs.shape[1])

    def _prepare(self, features: Features, seed: int) -> None:
        self.centres = features.history.mean(0, dtype=float)
        spreads = features.history.std(0, dtype=float)
        self.spreads = np.where(spreads > 1e-6, spreads.clip(min=0.05), np.inf)

    def solve(self, features: Features, targets: Floats, weights: Floats, seed: int) -> None:
        self._prepare(features, seed)
        inputs, step, horizon = self._inputs(features), features.step, targets.shape[1]
        shared = shared_weights(step, targets, weights)
        rest = targets - step @ shared
        self.on_history, self.on_step = (
            np.zeros((inputs.shape[1], horizon)),
            np.tile(shared, (horizon, 1)),
        )
        # The latest examples know only their first steps. Where many are such, steps go in groups.
        groups = 1 if np.isnan(rest[:, -1]).mean() < 0.1 else min(horizon, 3)
        for steps in np.array_split(np.arange(horizon), groups):
            rows = np.isnan(rest[:, steps]).mean(1) < 0.2
            if rows.sum() >= _LEAST_EXAMPLES:
                own = step[rows][:, steps], np.nan_to_num(rest[rows][:, steps]), weights[rows]
                self.on_history[:, steps], on_step = _by_step(
                    inputs[rows], self._penalties(inputs), *own
                )
                self.on_step[steps] += on_step

    def apply(self, features: Features) -> Floats:
        targets: Floats = self._inputs(features) @ self.on_history
        targets += np.einsum("nhk,hk->nh", features.step, self.on_step)
        return targets


class KernelRidge(PooledRidge):
    """The same, and also from how alike a history is to each of some hundreds of past ones."""

    most_rows = 250_000

    def work(self, task: PanelTask, forecasts: int) -> float | None:
        plain = super().work(task, forecasts)
        return 0.1 + 2 * plain if plain and self.count(task) >= 300 else None

    def _likeness(self, scaled: Floats) -> Floats:
        anchors = self.anchors
        distances = (scaled**2).sum(1)[:, None] + (anchors**2).sum(1) - 2 * scaled @ anchors.T
        likeness: Floats = np.exp(-_KERNEL_DECAY / scaled.shape[1] * distances)
        return likeness

    def _prepare(self, features: Features, seed: int) -> None:
        super()._prepare(features, seed)
        scaled = super()._inputs(features).astype(np.float32)
        self.anchors = np.random.default_rng(seed).permutation(scaled)[:_CENTRES].copy()

    def _inputs(self, features: Features) -> Floats:
        scaled = super()._inputs(features)
        return np.hstack([scaled, self._likeness(scaled)])

    def _penalties(self, inputs: Floats) -> Floats:
        count = len(self.anchors)
        penalties = np.diag(
            np.r_[np.full(inputs.shape[1] - count, 4 * _HISTORY_PENALTY), np.full(count, 1e-4)]
        )
        penalties[-count:, -count:] += _KERNEL_PENALTY * self._likeness(self.anchors.astype(float))
        return penalties
