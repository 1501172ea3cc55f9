import numpy as np

import forestep as fs


def ulcer_index(result: fs.Result) -> float:
    """The root mean square of the drawdown, which counts both its depth and its length."""
    peak = np.maximum.accumulate(result.growth.clip(min=result.market.settings.cash))
    return float(np.sqrt(np.mean((1 - result.growth / peak) ** 2)))
