import numpy as np
import pytest

from gramian.tuning.spatial import spatial_folds, spatial_split
from tests.cubes import windows_touch


def random_map(rng, kind):
    if kind == "mixed":
        return rng.integers(1, 5, (45, 60))
    truth = np.zeros((50, 70), int)
    for label in range(1, 9):
        (top, left), (height, width) = rng.integers(0, 40, 2), rng.integers(1, 22, 2)
        truth[top : top + height, left : left + width] = label
    return truth * (rng.random(truth.shape) < (0.03 if kind == "scattered" else 1))


@pytest.mark.parametrize("kind", ["fields", "scattered", "mixed"])
@pytest.mark.parametrize(("seed", "window"), [(0, 3), (1, 5), (2, 7)])
def test_no_window_is_shared_and_every_class_trains(kind, seed, window):
    truth = random_map(np.random.default_rng(seed), kind)
    positions, y = np.argwhere(truth), truth[truth > 0]
    folds = spatial_folds(positions, y, window, 5, seed)
    held = np.concatenate([fold.test for fold in folds])
    assert len(held) == len(set(held))
    # The widest buffer spans most of these fields, and training has the first claim on them.
    assert len(held) > len(y) / (10 if window == 7 else 2)
    for train, test in [*folds, spatial_split(positions, y, window, 0.3, seed)]:
        assert set(y[train]) == set(y)
        assert not windows_touch(positions[train], positions[test], window)


def test_a_narrow_field_is_on_both_sides_and_a_speck_only_trains():
    truth = np.zeros((60, 60), int)
    truth[:, :40], truth[5:15, 50:52], truth[30:32, 48:58], truth[50:52, 50:52] = 1, 2, 3, 4
    positions, y = np.argwhere(truth), truth[truth > 0]
    for seed in range(3):
        train, test = spatial_split(positions, y, 5, 0.5, seed)
        assert (set(y[train]), set(y[test])) == ({1, 2, 3, 4}, {1, 2, 3})
        assert len(test) == pytest.approx(len(y) / 2, rel=0.1)
        assert np.array_equal(test, spatial_split(positions, y, 5, 0.5, seed).test)


def test_pixels_within_one_window_give_no_folds():
    positions, y = np.argwhere(np.ones((3, 3))), np.arange(9) % 2
    assert spatial_folds(positions, y, 3, 5, 0) == []
    assert spatial_split(positions, y, 3, 0.5, 0) is None
