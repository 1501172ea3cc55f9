"""The kinds of array that forecasting passes around."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Rows = NDArray[np.int64]
Flags = NDArray[np.bool_]
