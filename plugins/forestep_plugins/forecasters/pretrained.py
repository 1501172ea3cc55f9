"""Chronos, a forecaster that was trained beforehand on many other series."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
import torch

from forestep import ForestepError
from forestep.errors import require_within
from forestep.forecast import Histories, PanelForecaster, PanelTask
from forestep.forecast.arrays import Floats

_BATCH = 32


@functools.lru_cache(maxsize=1)
def _pipeline(model: str) -> Any:
    from chronos import BaseChronosPipeline

    if not Path(model).is_dir() and (model.count("/") != 1 or model.startswith((".", "/"))):
        raise ForestepError(f"{model} is no folder, and no name such as amazon/chronos-2.")
    try:
        return BaseChronosPipeline.from_pretrained(model, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise ForestepError(
            f"Cannot load {model}: {str(error).splitlines()[0]} Without a connection, download it "
            "elsewhere and name its folder with -p model=FOLDER."
        ) from error


class Chronos(PanelForecaster):
    """Chronos-2 or Chronos-Bolt. Its weights are downloaded on first use, and are not saved."""

    deterministic = local = True
    holds_lock = False
    prior = 2.0
    model: str = "amazon/chronos-2"
    """A name on Hugging Face, such as amazon/chronos-bolt-small, or a folder."""
    context: int = 2_048
    """How many of the latest values it reads."""

    @property
    def uses_known(self) -> bool:  # type: ignore[override]
        """Chronos-2 reads covariates, and Chronos-Bolt does not."""
        from chronos import Chronos2Pipeline

        return isinstance(_pipeline(self.model), Chronos2Pipeline)

    uses_covariates = uses_known

    def work(self, task: PanelTask, forecasts: int) -> float:
        require_within(8, 100_000, context=self.context)
        rows, schema = min(task.lengths.mean(), self.context), task.schema
        return float(
            2e-4 * forecasts * (rows + 50) * (1 + len(schema.known) + len(schema.covariates))
        )

    def _inputs(self, histories: Histories) -> Any:
        schema, rows = histories.schema, min(self.context, int(histories.lengths.max()))
        values = histories.values(rows).astype(np.float32)
        if not ((schema.known or schema.covariates) and self.uses_known):
            return list(torch.from_numpy(values))
        return [
            {
                "target": target,
                "past_covariates": dict(
                    zip(
                        (*schema.known, *schema.covariates), (*known[:rows].T, *past.T), strict=True
                    )
                ),
                "future_covariates": dict(zip(schema.known, known[rows:].T, strict=True)),
            }
            for target, known, past in zip(
                values, histories.known(rows), histories.covariates(rows), strict=True
            )
        ]

    def forecast(self, histories: Histories) -> Floats:
        horizon, levels, parts = histories.schema.horizon, np.arange(1, 10) / 10, []
        for first in range(0, len(histories), _BATCH):
            batch = histories[first : first + _BATCH]
            found, _ = _pipeline(self.model).predict_quantiles(
                self._inputs(batch), prediction_length=horizon, quantile_levels=levels.tolist()
            )
            deciles = np.stack([one.float().numpy().reshape(horizon, -1) for one in found])
            # The median of a count that is mostly 0 says nothing, so there the mean is estimated.
            parts.append(np.where(batch.intermittent[:, None], deciles.mean(2), deciles[..., 4]))
        return np.concatenate(parts).astype(float)
