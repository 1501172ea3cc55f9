"""Boosted trees from LightGBM, learnt from all series at once."""

import numpy as np
from numpy.typing import NDArray

from forestep.errors import require_within
from forestep.forecast import PanelTask
from forestep.forecast.arrays import Floats
from forestep_plugins.forecasters.features import NO_SQUEEZE, Design, Features
from forestep_plugins.forecasters.pooled import Pooled, shared_weights


def _trees(raw: bool) -> int:
    return 400 if raw else 150


class LightGbm(Pooled):
    """LightGBM on a row for each origin and step. Its trees correct a linear forecast."""

    most_rows = 150_000
    trees: int | None = None
    """By default 400 where the series have many seasons to learn from, and otherwise 150."""
    leaves: int = 31
    learning_rate: float = 0.08

    def work(self, task: PanelTask, forecasts: int) -> float | None:
        count, schema = self.count(task), task.schema
        if count < 150 or count * schema.horizon < 1_500:
            return None
        rows = (count + forecasts) * schema.horizon
        return 0.4 + rows * (self.trees or _trees(Design.is_raw(task))) * 6e-8 * (
            1 + 0.6 * len(schema.known)
        )

    def _rows(self, features: Features) -> tuple[NDArray[np.float32], Floats]:
        line = features.step @ self.linear
        summary = np.repeat(features.summary[:, None], line.shape[1], 1)
        rows = np.concatenate(
            [features.step, features.clock, summary, line[..., None]], 2, dtype=np.float32
        )
        return rows.reshape(line.size, -1), line

    def solve(self, features: Features, targets: Floats, weights: Floats, seed: int) -> None:
        import lightgbm

        require_within(1, 100_000, trees=self.trees)
        require_within(2, 4_096, leaves=self.leaves)
        require_within(1e-6, 1, learning_rate=self.learning_rate)
        self.linear = shared_weights(features.step, targets, weights)
        rows, line = self._rows(features)
        rest = (targets - line).ravel()
        known = ~np.isnan(rest)
        size = float(np.abs(rest[known]).mean()) or 1.0
        settings = {
            # Huber's loss aims near the median, which is no use for a count that is mostly 0.
            "objective": "l2" if np.median(features.squeeze) == NO_SQUEEZE else "huber",
            "alpha": 1.5 * size,
            "learning_rate": self.learning_rate,
            "num_leaves": self.leaves,
            "min_data_in_leaf": max(2 * targets.shape[1], 20),
            "feature_fraction": 0.4,
            "extra_trees": True,
            "max_bin": 63,
            "lambda_l2": 5.0,
            "num_threads": 1,
            "seed": seed % 2**31,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }
        trees = self.trees or _trees(bool(self._design and self._design.raw))
        weight = np.repeat(weights / weights.mean(), targets.shape[1])[known]
        data = lightgbm.Dataset(rows[known], rest[known], weight=weight)
        text = lightgbm.train(settings, data, trees).model_to_string()
        self.text = np.frombuffer(text.encode(), np.uint8)

    def apply(self, features: Features) -> Floats:
        import lightgbm

        rows, line = self._rows(features)
        booster = lightgbm.Booster(model_str=self.text.tobytes().decode())
        return line + np.reshape(booster.predict(rows, num_threads=1), line.shape)
