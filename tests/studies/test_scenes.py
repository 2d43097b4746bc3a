import numpy as np
import pytest

from gramian import AutoClassifier, read
from gramian.studies import scenes
from gramian.studies.training import train
from tests.cubes import scene, windows_touch

CUBE, TRUTH = scene()


@pytest.fixture
def open_scene(tmp_path):
    def write_and_read(cube=CUBE, truth=TRUTH, name="scene.npz", **options):
        np.savez(tmp_path / name, cube=cube, gt=truth, class_names=list("abcdefghij"))
        return read(tmp_path / name, **options)

    return write_and_read


def test_validation_gains_nothing_from_neighbours(open_scene):
    # Noise, labelled in arbitrary squares: only shared windows can predict a label.
    rng = np.random.default_rng(0)
    truth = np.kron(rng.permutation(36).reshape(6, 6) % 2 + 1, np.ones((5, 5), int))
    data = open_scene(rng.normal(size=(30, 30, 20)), truth, window=5)
    model = train(data, "svm", {"grid": {"C": [10]}})
    assert model.validation_error > 0.35
    assert model.estimator.fit(data.X, data.y).validation_error_ < 0.2  # with shuffled folds


def test_a_few_close_pixels_train_without_validation(open_scene):
    model = train(open_scene(window=5).take([4, 5, 6, 7]), "svm")
    assert model.validation_error is None
    assert model.estimator.classes_.tolist() == [2, 5]


def test_many_classes_of_pixels_are_not_regression(open_scene):
    truth = np.arange(TRUTH.size).reshape(TRUTH.shape) // 12 + 1
    model = train(open_scene(truth=truth), "lssvm", {"grid": {"C": [1]}})
    assert len(model.estimator.classes_) == 36


def test_split_and_its_description(open_scene):
    data = open_scene(window=3)
    first, second, description = scenes.split_scene(data, 0.3, 0)
    assert not windows_touch(data.scene.positions[first], data.scene.positions[second], 3)
    assert f"{414 - len(first) - len(second)} labelled pixels lie in the buffer" in description
    assert scenes.check_overlap(data.take(first), data.take(second)) == []
    with pytest.raises(ValueError, match="too close together"):
        scenes.split_scene(open_scene(window=25), 0.3, 0)


def test_overlap_is_judged_by_the_cube_and_not_its_file(open_scene):
    data, copy = open_scene(window=3), open_scene(name="copy.npz", window=3)
    upper = data.scene.positions[:, 0] < 12
    with pytest.raises(ValueError, match="198 pixels are labelled in both"):
        scenes.check_overlap(data.take(upper), copy)
    (note,) = scenes.check_overlap(data.take(upper), copy.take(~upper))
    assert "216 test pixels, 36 have windows that overlap" in note
    assert scenes.check_overlap(data, open_scene(CUBE + 1, window=3)) == []


def test_maps_index_the_classes(open_scene):
    cube = CUBE.astype(float)
    cube[0, 0] = np.nan
    data = open_scene(cube)
    fields = np.tile(np.arange(18) // 6, (24, 1))
    for classes in np.array([2, 5, 9]), ["c", "f", "j"]:
        assert np.array_equal(scenes.label_map(data, classes), np.where(TRUTH > 0, fields, -1))
    fields[0, 0] = -1
    assert np.array_equal(scenes.class_map(train(data, "svm", {"grid": {"C": [1]}}), data), fields)


def test_the_default_model_validates_on_blocks(open_scene):
    data = open_scene(window=3)
    model = train(data)
    assert isinstance(model.estimator, AutoClassifier)
    assert "spatial blocks" in model.notes[0]
    assert model.validation_error < 0.1
