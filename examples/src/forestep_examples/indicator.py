import numpy as np
from numpy.typing import NDArray

from forestep import indicators as ta


def zscore(real: NDArray[np.float64], timeperiod: int = 20) -> NDArray[np.float64]:
    """How many standard deviations a value lies above its moving average; NaN if it is flat."""
    deviation = ta.stddev(real, timeperiod)
    return (real - ta.sma(real, timeperiod)) / np.where(deviation > 0, deviation, np.nan)
