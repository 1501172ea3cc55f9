import numpy as np
from numpy.typing import NDArray

def group_rows(
    codes: NDArray[np.int32], groups: int, columns: list[NDArray[np.int64]], /
) -> tuple[list[int], list[NDArray[np.int64]]]:
    """Where each group begins (and the last ends), and the columns with their rows in groups."""
