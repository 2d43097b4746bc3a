import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import gramian
from gramian.io.pictures.files import layout_of, reshaped

PIXELS = (np.add.outer(9 * np.arange(12), 14 * np.arange(8)) + 5).astype(np.uint8)
LIKE = layout_of(PIXELS.shape)


def write(path, pixels=PIXELS, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return np.rot90(PIXELS).copy(), {"exif": exif}


def ink_on_glass():
    return np.dstack([np.zeros((12, 8, 3), np.uint8), 255 - PIXELS]), {}


TWINS = {
    "colour.png": (np.dstack([PIXELS] * 3), {}),
    "palette.png": (Image.fromarray(PIXELS).convert("P"), {}),
    "plain.GIF": (PIXELS, {}),
    "plain.pgm": (PIXELS, {}),
    "plain.tif": (PIXELS, {}),
    "no_suffix": (PIXELS, {"format": "PNG"}),
    "deep.png": (PIXELS.astype(np.uint16) * 257, {}),
    "deep.tif": (PIXELS.astype(np.uint16) * 257, {}),
    "float.tif": (PIXELS / np.float32(255), {}),
    "turned.png": turned(),
    "turned.tif": turned(),
    "transparent.png": ink_on_glass(),
    "transparent.tif": ink_on_glass(),
    "float.pfm": (PIXELS / np.float32(255), {}),
}


@pytest.mark.parametrize("like", [None, LIKE])
@pytest.mark.parametrize("name", TWINS)
def test_a_picture_reads_as_its_plain_twin(tmp_path, monkeypatch, name, like):
    monkeypatch.setitem(sys.modules, "rasterio", None)
    pixels, options = TWINS[name]
    data = gramian.read(write(tmp_path / name, pixels, **options), like=like)
    assert data.layout.image_shape == (12, 8)
    np.testing.assert_allclose(data.X, [PIXELS.ravel()], atol=1e-3)


def test_white_ink_on_glass_stays_visible(tmp_path):
    path = write(tmp_path / "a.png", np.dstack([np.full((12, 8, 3), 255, np.uint8), PIXELS]))
    np.testing.assert_array_equal(gramian.read(path).X, [PIXELS.ravel()])


def test_a_large_turned_jpeg_is_brought_to_the_working_or_the_training_size(tmp_path):
    pixels, options = turned()
    path = write(tmp_path / "a.jpg", np.kron(pixels, np.ones((80, 80), np.uint8)), **options)
    assert gramian.read(path).layout.image_shape == (128, 85)
    assert np.abs(gramian.read(path, like=LIKE).X - PIXELS.ravel().astype(int)).max() < 6


def test_a_folder_is_sorted_labelled_as_text_and_cleared_of_litter(tmp_path):
    for name in "7/b.png", "007/z.png", "7/a.png", "7/trip/c.png", ".cache/d.png":
        write(tmp_path / name)
    for name in ".DS_Store", "7/Thumbs.db", "7/._a.png":
        (tmp_path / name).write_bytes(b"\0\1")
    (tmp_path / "7/loop").symlink_to(tmp_path)
    with pytest.warns(UserWarning, match=r"not pictures \(4\)"):
        data = gramian.read(tmp_path)
    assert list(data.y) == ["007", "7", "7", "7"]
    assert [file[-5] for file in data.files] == list("zabc")


@pytest.mark.parametrize(
    ("train", "test", "others"),
    [
        ("train", "test", ["val/c/1.png"]),
        ("train", "val", []),
        ("train", "val", ["test/1.png"]),
        ("Training", "Validation", ["models/c/1.png"]),
        ("train2014", "val2017", []),
        ("TrainSet", "eval_data", []),
        ("seg_train/seg_train", "seg_test/seg_test", ["seg_pred/1.png"]),
    ],
)
def test_folders_of_parts_are_not_classes(tmp_path, train, test, others):
    for name in f"{train}/a/1.png", f"{train}/b/1.png", f"{test}/a/1.png", *others:
        write(tmp_path / name)
    with pytest.warns(UserWarning, match="only the folder"):
        found = [list(gramian.read(tmp_path, part=part).y) for part in ("train", "test")]
    assert found == [["a", "b"], ["a"]]


@pytest.mark.parametrize(
    "classes", [["bus", "train"], ["invalid", "valid"], ["bullet_train", "test_tube"], ["Val"]]
)
def test_classes_that_sound_like_parts_stay_classes(tmp_path, classes):
    for name in classes:
        write(tmp_path / name / "1.png")
    assert list(gramian.read(tmp_path).y) == classes


@pytest.mark.parametrize(
    ("peaks", "later", "factor"),
    [((0.9, 1.2), 3, 255), ((0.5, 0.9), 1.2, 255), ((0.9, 200), 0.5, 1)],
)
def test_floats_share_one_scale_which_the_model_keeps(tmp_path, peaks, later, factor):
    ramp = (PIXELS / PIXELS.max()).astype(np.float32)
    for label, peak in enumerate(peaks):
        for copy in range(3):
            write(tmp_path / f"all/{label}/{copy}.tif", ramp * peak)
    data = gramian.read(tmp_path / "all")
    np.testing.assert_allclose(data.X.max(axis=1), factor * np.repeat(peaks, 3), rtol=1e-6)
    gramian.save(gramian.train(data, "lssvm", image=(12, 6)), tmp_path / "model")
    like = replace(
        gramian.load_model(tmp_path / "model").layout, n_features=96, image_shape=(12, 8)
    )
    new = gramian.read(write(tmp_path / "new.tif", ramp * later), like=like)
    assert new.X.max() == pytest.approx(factor * later)


def test_a_gap_in_a_float_picture_is_filled_and_keeps_the_scale(tmp_path):
    values = PIXELS / np.float32(255)
    values[0, 0] = np.nan
    (row,) = gramian.read(write(tmp_path / "a.tif", values)).X
    np.testing.assert_allclose(row, [np.median(PIXELS.flat[1:]), *PIXELS.flat[1:]], rtol=1e-6)


def test_a_measured_fourth_band_does_not_bleach_a_tiff(tmp_path):
    bands = np.random.default_rng(0).integers(250, size=(12, 8, 4), dtype="u1")
    with pytest.warns(UserWarning, match="flagged as alpha"):
        data = gramian.read(write(tmp_path / "a.tif", bands))
    np.testing.assert_array_equal(data.X, [bands[:, :, :3].ravel()])


def test_colour_is_kept_and_turns_to_the_same_grey_early_or_late(tmp_path):
    write(tmp_path / "a.png")
    write(tmp_path / "b.png", np.random.default_rng(0).integers(256, size=(30, 30, 3), dtype="u1"))
    data = gramian.read(tmp_path)
    assert data.y is None
    assert data.layout.image_shape == (12, 8, 3)
    late = reshaped(data, (12, 8)).X
    np.testing.assert_array_equal(late, gramian.read(tmp_path, like=LIKE).X)


@pytest.mark.parametrize("length", [0, 20, 300])
def test_a_damaged_picture_is_named(tmp_path, length):
    noise = np.random.default_rng(0).integers(256, size=(40, 40), dtype="u1")
    whole = write(tmp_path / "ann/good.png", noise).read_bytes()
    (tmp_path / "ann/bad.png").write_bytes(whole[:length])
    with pytest.raises(ValueError, match=r"ann.bad\.png is damaged"):
        gramian.read(tmp_path)


def test_a_picture_past_the_limit_is_refused(tmp_path):
    (tmp_path / "huge.pgm").write_bytes(b"P5 13000 13000 255 ")
    with pytest.raises(ValueError, match="limit of 150,000,000 pixels"):
        gramian.read(tmp_path / "huge.pgm")
