"""The step of a series, from the stamps of its rows."""

import numpy as np

from forestep.errors import ForestepError
from forestep.time import DAY, HOUR, YEAR, Frequency, Times, ticks

_LEAST_FILLED = 0.2


def _common_step(name: str, utc: Times, local: Times, usual: Frequency) -> Frequency:
    """The longest step that meets every stamp. In a list of rare sales the `usual` one is longer."""
    months, day = local.astype("datetime64[M]"), np.timedelta64(1, "D")
    at_ends = (local + day).astype("datetime64[M]") > months
    if usual.step > 20 * DAY and (
        usual.months
        or at_ends.all()
        or not np.ptp(ticks(local) - ticks(months.astype(local.dtype)))
    ):
        count = max(int(np.gcd.reduce(np.diff(months.astype(int)))), 1)
        return Frequency(count * YEAR // 12, count)
    step = max(int(np.gcd.reduce(np.diff(ticks(stamps)))) for stamps in (utc, local))
    if step < HOUR and len(utc) * step < _LEAST_FILLED * np.ptp(ticks(utc)):
        raise ForestepError(
            f"{name} is stamped with the time of each sale, so it has no regular step. Cut the "
            "stamps to their date or their hour, and the sales of each will be added up."
        )
    return usual if usual.twice_a_month or step == usual.step else Frequency(step)


def infer_clock(
    name: str, utc: Times, local: Times, expected: Frequency | None, zeros: bool
) -> Frequency:
    """The step of ascending stamps. Where one is `expected`, enough stamps must agree with it.

    With `zeros`, any number of steps may have no row.
    """
    distinct = np.r_[True, utc[1:] != utc[:-1]]
    utc, local = utc[distinct], local[distinct]
    found = Frequency.infer(utc, local)
    if zeros:
        found = _common_step(name, utc, local, found)
    if expected and len(utc) > 12:
        expected.require(found, name)
    return expected or found
