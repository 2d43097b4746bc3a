import sys

import numpy as np
import pytest
from PIL import Image

import gramian
from gramian.io.pictures import files as pictures

PIXELS = (np.add.outer(9 * np.arange(12), 14 * np.arange(8)) + 5).astype(np.uint8)
LIKE = pictures.layout_of(PIXELS.shape)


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


def test_train_and_test_folders_are_parts_and_not_classes(tmp_path):
    for name in "train/a/1.png", "train/b/1.png", "test/a/1.png":
        write(tmp_path / name)
    with pytest.warns(UserWarning, match="only the folder"):
        assert [list(gramian.read(tmp_path, part=part).y) for part in ("train", "test")] == [
            ["a", "b"],
            ["a"],
        ]


def test_colour_is_kept_and_turns_to_the_same_grey_early_or_late(tmp_path):
    write(tmp_path / "a.png")
    write(tmp_path / "b.png", np.random.default_rng(0).integers(256, size=(30, 30, 3), dtype="u1"))
    data = gramian.read(tmp_path)
    assert data.y is None
    assert data.layout.image_shape == (12, 8, 3)
    late = pictures.reshaped(data, (12, 8)).X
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
