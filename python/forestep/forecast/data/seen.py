"""Which rows of a series a model has learnt from."""

import zlib
from dataclasses import dataclass
from typing import Self

import numpy as np

from forestep.forecast.data.series import Series
from forestep.time import ticks


@dataclass(frozen=True)
class Seen:
    """Where the rows end that a model was trained or validated on."""

    until: int | None
    rows: int
    checksum: int
    """Without timestamps, a series is recognised by its first `rows` values."""

    @classmethod
    def of(cls, series: Series) -> Self:
        """All of a series."""
        until = None if series.time is None else int(ticks(series.time)[-1])
        return cls(until, len(series), zlib.crc32(series.values.tobytes()))

    def first_unseen(self, series: Series) -> int:
        """The first row of a series that is new to the model."""
        if self.until is not None and series.time is not None:
            return int(np.searchsorted(ticks(series.time), self.until, "right"))
        return self.rows if self.of(series[: self.rows]).checksum == self.checksum else 0
