import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forestep import ForestepError
from forestep._core import windows as kernel


@given(st.integers(0, 999), st.integers(0, 40), st.integers(1, 5), st.integers(0, 3), st.booleans())
def test_windows_equal_plain_slices(seed, rows, before, after, single):
    random = np.random.default_rng(seed)
    matrix = random.normal(size=(rows, 3)).astype(np.float32 if single else np.float64)
    matrix[random.random(matrix.shape) < 0.02] = random.choice([np.nan, np.inf])
    breaks = random.random(rows) < 0.1
    expected = [
        row
        for row in range(before - 1, rows - after)
        if np.isfinite(matrix[row - before + 1 : row + after + 1]).all()
        and not breaks[row - before + 2 : row + after + 1].any()
    ]
    found = kernel.complete_windows(matrix, before, after, breaks)
    assert found.tolist() == expected
    windows = kernel.gather(matrix, found, before, after)
    assert windows.dtype == matrix.dtype
    assert windows.tolist() == [matrix[t - before + 1 : t + after + 1].tolist() for t in expected]


@pytest.mark.parametrize(
    ("row", "before", "after"),
    [(1, 3, 0), (9, 1, 1), (-1, 1, 0), (2**63 - 1, 1, 1), (5, 0, 0), (5, -1, 3), (5, 2**62, 2**62)],
)
def test_a_window_outside_the_matrix_is_refused(row, before, after):
    with pytest.raises(ForestepError, match="window"):
        kernel.gather(np.zeros((10, 2)), np.array([row]), before, after)


def test_other_layouts_are_refused():
    with pytest.raises(TypeError):
        kernel.gather(np.zeros((10, 4))[:, ::2], np.array([5]), 2)
    with pytest.raises(TypeError):
        kernel.gather(np.zeros((10, 2)), np.array([5.5]), 2)
    with pytest.raises(ForestepError, match="row per time step"):
        kernel.complete_windows(np.zeros(10), 2)
    with pytest.raises(ForestepError, match="breaks"):
        kernel.complete_windows(np.zeros((10, 1)), 2, 0, np.zeros(3, bool))


def test_a_gather_that_is_shared_among_threads():
    matrix = np.arange(40_000.0).reshape(-1, 4)
    rows = np.random.default_rng(0).integers(99, 10_000, size=1_001)
    assert np.array_equal(
        kernel.gather(matrix, rows, 100), matrix[rows[:, None] + np.arange(-99, 1)]
    )
