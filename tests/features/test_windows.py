import numpy as np
import pytest

from gramian.features.windows import window_features


@pytest.mark.parametrize("window", [3, 5, 21])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_means_match_a_plain_loop_over_valid_neighbours(window, dtype):
    rng = np.random.default_rng(window)
    values = rng.normal(5000, 3, (9, 13, 4)).astype(dtype)
    valid = rng.random((9, 13)) < 0.7
    values[~valid] = np.nan
    positions, radius = np.argwhere(valid), window // 2
    positions = np.concatenate([positions, rng.permutation(positions)])
    expected = []
    for row, column in positions:
        top, left = max(row - radius, 0), max(column - radius, 0)
        box = values[top : row + radius + 1, left : column + radius + 1].astype(float)
        expected.append([*values[row, column], *np.nanmean(box, (0, 1))])
    actual = window_features(values, valid, positions, window)
    np.testing.assert_allclose(actual, expected, rtol=1e-7)
