import gzip
import re
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import rasterio
from scipy.io import savemat

from gramian import read
from gramian.io.rasters import pixels
from tests.cubes import MAP_INFO, UTM, scene, write_envi, write_tiff

CUBE, TRUTH = scene()


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("scene.npz", cube=CUBE, gt=TRUTH)
    np.save("gt.npy", TRUTH)


def assert_pixels(data, kept=TRUTH > 0, bands=slice(None)):
    assert np.array_equal(data.scene.positions, np.argwhere(kept))
    assert np.array_equal(data.X, CUBE[kept][:, bands])
    assert data.y.tolist() == TRUTH[kept].tolist()
    assert data.y.dtype.kind == "i"


def without(*pixels):
    kept = TRUTH > 0
    kept[tuple(np.transpose(pixels))] = False
    return kept


def test_every_container_gives_the_same_pixels():
    np.save("cube.npy", np.asfortranarray(CUBE))
    savemat("cube.mat", {"pines_corrected": CUBE, "wavelengths": np.arange(6)})
    savemat("gt.mat", {"pines_gt": TRUTH.astype(float)})
    savemat("both.mat", {"a": CUBE, "b": TRUTH})
    np.savez("xy.npz", X=CUBE, y=TRUTH)
    write_tiff("cube.tif", CUBE), write_tiff("gt.tif", TRUTH.astype("uint8"))
    for name in "scene.npz", "both.mat", "xy.npz":
        assert_pixels(read(name))
    for name in "cube.npy", "cube.mat", "cube.tif":
        for labels in "gt.npy", "gt.mat", "gt.tif", "scene.npz":
            assert_pixels(read(name, labels=labels))


@pytest.mark.parametrize("interleave", ["bil", "bip", "bsq"])
@pytest.mark.parametrize(("byteorder", "ext"), [(0, ".img"), (1, "")])
def test_envi_by_either_of_its_files(interleave, byteorder, ext):
    write_envi("cube.hdr", CUBE, interleave=interleave, byteorder=byteorder, ext=ext)
    for name in "cube.hdr", f"cube{ext}":
        assert_pixels(read(name, labels="gt.npy"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_envi_header_as_windows_saves_it_with_an_offset(encoding):
    header, data = Path(write_envi("cube.hdr", CUBE)), Path("cube.img")
    text = header.read_text().replace("header offset = 0", "Header Offset = 7")
    header.write_bytes(text.replace("bip", "BIP").replace("\n", "\r\n").encode(encoding))
    data.write_bytes(bytes(7) + data.read_bytes())
    assert_pixels(read("cube.img", labels="gt.npy"))


def test_envi_bad_bands_no_data_and_class_names():
    cube = CUBE.copy()
    cube[3, 4], cube[5, 5, 0], cube[7, 7, 2] = -9999, -9999, -9999
    write_envi("cube.hdr", cube, {"bbl": [1, 1, 0, 1, 1, 1], "data ignore value": "-9.999e+003"})
    names = ["None", "", "Corn", "", "", "Oats", "", "", "", "Corn"]
    write_envi("gt.hdr", TRUTH.astype("uint8"), {"class names": names})
    with pytest.warns(UserWarning, match="left out") as notes:
        data = read("cube.hdr", labels="gt.hdr", drop_bands=[3])
    assert_pixels(data, without((3, 4), (5, 5)), [0, 1, 4, 5])
    assert str(notes[0].message) == "2 of 6 bands are left out: 2-3"
    assert str(notes[1].message).startswith("2 of 414 labelled pixels")
    assert data.layout.class_names == {2: "Corn (2)", 5: "Oats", 9: "Corn (9)"}
    with pytest.raises(ValueError, match="train with --drop-bands 2"):
        read("cube.hdr", like=read("scene.npz").layout, labelled=False)


def test_nan_pixels_and_a_band_of_nan_are_left_out():
    cube = CUBE.astype(float)
    cube[:, :, 1], cube[2, 2, 4], cube[9, 9, 0] = np.nan, np.nan, np.inf
    np.save("cube.npy", cube)
    with pytest.warns(UserWarning, match="left out"):
        data = read("cube.npy", labels="gt.npy")
    assert_pixels(data, without((2, 2), (9, 9)), [0, 2, 3, 4, 5])


def test_geotiff_no_data_and_masks():
    cube, mask, truth = CUBE.astype("float32"), np.ones(TRUTH.shape, bool), TRUTH.astype("uint8")
    lowest = float(np.finfo("float32").min)
    cube[3, 3], mask[4, 4], truth[5, 5] = lowest, False, 255
    write_tiff("cube.tif", cube, mask, nodata=lowest), write_tiff("gt.tif", truth, nodata=255)
    with pytest.warns(UserWarning, match="2 of 413 labelled"):
        assert_pixels(read("cube.tif", labels="gt.tif"), without((3, 3), (4, 4), (5, 5)))


@pytest.mark.parametrize("options", [{}, {"nodata": 254}])
def test_a_measured_band_that_is_flagged_as_alpha_is_a_band(options):
    cube = (CUBE[:, :, :4] // 4).astype("uint8")
    cube[3, :4, 3], cube[4, :4, 3] = 0, 255
    data = read(write_tiff("cube.tif", cube, **options), labels="gt.npy")
    assert np.array_equal(data.X, cube[TRUTH > 0])
    cube[:, :, 3] = 255 * (TRUTH == 2)  # snow and water look like a mask, but the model knows
    later = read(write_tiff("later.tif", cube, **options), like=data.layout, labelled=False)
    assert np.array_equal(later.X, cube.reshape(-1, 4))


@pytest.mark.parametrize(("dtype", "opaque"), [("uint8", 255), ("uint16", 65535)])
def test_true_transparency_hides_pixels(dtype, opaque):
    alpha = np.full(TRUTH.shape, opaque)
    alpha[3, 3], alpha[3, 4] = 0, 100
    cube = np.dstack([CUBE[:, :, :3] // 4, alpha]).astype(dtype)
    with pytest.warns(UserWarning, match="1 of 414 labelled"):
        data = read(write_tiff("cube.tif", cube, photometric="RGB", alpha="YES"), labels="gt.npy")
    assert np.array_equal(data.X, cube[without((3, 3))][:, :3])


@pytest.mark.parametrize("interleave", ["bil", "bsq"])
@pytest.mark.parametrize(
    ("name", "fields"), [("cube.img", {"file compression": 1}), ("cube.img.gz", {})]
)
def test_compressed_envi(interleave, name, fields):
    write_envi("cube.hdr", CUBE, fields, interleave=interleave, byteorder=1)
    packed = gzip.compress(Path("cube.img").read_bytes())
    Path("cube.img").rename(name).write_bytes(packed)
    for given in "cube.hdr", name:
        assert_pixels(read(given, labels="gt.npy"))
    Path(name).write_bytes(packed[:-20])
    with pytest.raises(ValueError, match="cut short"):
        read("cube.hdr", labels="gt.npy")


def test_envi_needs_a_byte_order_and_an_interleave_only_where_they_matter():
    for header, values in (Path("gt.hdr"), TRUTH.astype("uint8")), (Path("cube.hdr"), CUBE):
        write_envi(header, values)
        header.write_text(re.sub(r"(byte order|interleave).*\n", "", header.read_text()))
    assert_pixels(read("scene.npz", labels="gt.hdr"))
    with pytest.raises(ValueError, match=r"interleave|byte order"):
        read("cube.hdr", labels="gt.hdr")


def test_geotiff_without_rasterio_names_the_extra(monkeypatch):
    write_tiff("cube.tif", CUBE)
    monkeypatch.setitem(sys.modules, "rasterio", None)
    with pytest.raises(ValueError, match=r"pip install rasterio"):
        read("cube.tif", labels="gt.npy")


def test_a_map_must_lie_where_its_cube_does():
    write_tiff("cube.tif", CUBE), write_envi("cube.hdr", CUBE, {"map info": MAP_INFO})
    truth = TRUTH.astype("uint8")
    centred = ["UTM", 1.5, 1.5, 500010, 4479990, *MAP_INFO[5:], "units=Meters"]
    same = [write_tiff("same.tif", truth), write_envi("same.hdr", truth, {"map info": centred})]
    moved = rasterio.Affine.translation(20, 0) @ UTM["transform"]
    others = [
        write_tiff("moved.tif", truth, transform=moved),
        write_tiff("zone.tif", truth, crs="EPSG:32617"),
        write_envi("moved.hdr", truth, {"map info": ["UTM", 2, *MAP_INFO[2:]]}),
        write_envi("zone.hdr", truth, {"map info": [*MAP_INFO[:7], 17, *MAP_INFO[8:]]}),
    ]
    for cube in "cube.tif", "cube.hdr":
        for labels in same:
            assert_pixels(read(cube, labels=labels))
        for labels in others:
            with pytest.raises(ValueError, match="georeferenced differently"):
                read(cube, labels=labels)


@pytest.mark.filterwarnings("ignore:.*left out")
def test_like_repeats_the_choices():
    data = read("scene.npz", classes=[9, 2], drop_bands=[0], window=3)
    assert set(data.y) == {2, 9}
    again = read("scene.npz", like=data.layout)
    assert np.array_equal(again.X, data.X)
    everything = read("scene.npz", like=data.layout, labelled=False)
    assert everything.y is None
    assert np.array_equal(everything.X[np.isin(TRUTH, [2, 9]).ravel()], data.X)


def test_take_keeps_rows_and_places_together():
    taken = read("scene.npz").take([300, 7])
    assert np.array_equal(taken.X, CUBE[tuple(taken.scene.positions.T)])
    assert taken.y.tolist() == TRUTH[TRUTH > 0][[300, 7]].tolist()
    Path("t.csv").write_text("a,g,y\n1,p,+1\n2,q,-1\n3,r,+1\n")
    taken = read("t.csv", groups="g").take(np.array([False, True, True]))
    assert taken.scene is None
    assert (taken.X.tolist(), taken.y.tolist()) == ([[2], [3]], [-1, 1])
    assert (list(taken.y_written), list(taken.groups)) == (["-1", "+1"], ["q", "r"])


def test_several_maps_are_chosen_by_part_or_name():
    upper = TRUTH * (np.arange(24) < 12)[:, None]
    np.savez("parts.npz", cube=CUBE, gt_train=upper, gt_test=TRUTH - upper)
    assert_pixels(read("parts.npz"), upper > 0)
    assert_pixels(read("parts.npz", part="test"), upper < TRUTH)
    savemat("maps.mat", {"TR": upper, "TE": TRUTH - upper})
    assert_pixels(read("scene.npz", "TR", labels="maps.mat"), upper > 0)
    with pytest.raises(ValueError, match="several maps"):
        read("scene.npz", labels="maps.mat")


@pytest.mark.parametrize("names", ["-abcdefghi", "abcdefghi"])
def test_class_names_belong_to_the_map_beside_them(names):
    np.savez("named.npz", cube=CUBE, gt=TRUTH, class_names=list(names))
    savemat("named.mat", {"cube": CUBE, "gt": TRUTH, "class_names": np.array([*names], object)})
    for name in "named.npz", "named.mat":
        assert read(name).layout.class_names == {2: "b", 5: "e", 9: "i"}
        assert read(name, labels="gt.npy").layout.class_names is None


def test_rows_in_mat_and_npy_files():
    X = np.arange(6.0).reshape(3, 2)
    savemat("rows.mat", {"X": X, "y": [1, 0, 1]}), np.save("rows.npy", X)
    assert read("rows.mat").y.tolist() == [1, 0, 1]
    assert read("rows.mat").X.tolist() == read("rows.npy").X.tolist() == X.tolist()


@pytest.mark.parametrize("window", [None, 5])
def test_strips_change_no_value(monkeypatch, window):
    scattered = TRUTH * (np.random.default_rng(1).random(TRUTH.shape) < 0.03)
    np.save("few.npy", scattered)
    whole = read("scene.npz", window=window, labelled=False).X
    monkeypatch.setattr(pixels, "_STRIP_VALUES", 700)
    assert np.array_equal(read("scene.npz", window=window, labelled=False).X, whole)
    few = read("scene.npz", window=window, labels="few.npy")
    assert np.array_equal(few.X, whole[scattered.ravel() > 0])


def test_training_takes_memory_for_the_labelled_pixels_only():
    np.lib.format.open_memmap("large.npy", "w+", np.int16, (400, 300, 100)).flush()
    truth = np.zeros((400, 300), np.uint8)
    truth[5:9, 5:9], truth[390:, 290:] = 1, 2
    np.save("gt.npy", truth)
    tracemalloc.start()
    data = read("large.npy", labels="gt.npy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert data.X.shape == (116, 100)
    assert peak < 4e6  # The cube has 24 MB.


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ({"cube": CUBE}, {}, "--labels"),
        ({"cube": CUBE, "gt": TRUTH.T}, {}, "18 x 24 pixels, but the cube is 24 x 18 x 6"),
        ({"cube": CUBE, "gt": 0 * TRUTH}, {}, "unlabelled"),
        ({"cube": CUBE, "gt": TRUTH / 2}, {}, "holds 2.5"),
        ({"cube": CUBE, "gt": TRUTH - 1}, {}, "holds -1"),
        ({"cube": CUBE * np.nan, "gt": TRUTH}, {}, "all 414 labelled pixels have no data"),
        ({"a": CUBE, "b": CUBE, "gt": TRUTH}, {}, "several cubes"),
        ({"X": CUBE[0], "y": np.arange(18)}, {"window": 3}, "only to cubes"),
        ({"cube": CUBE, "gt": TRUTH}, {"window": 4}, "odd number"),
        ({"cube": CUBE, "gt": TRUTH}, {"classes": [2, 3]}, "no class '3'"),
        ({"cube": CUBE, "gt": TRUTH}, {"classes": "2,5"}, "whole numbers"),
        ({"cube": CUBE, "gt": TRUTH}, {"drop_bands": [6]}, "counts 0 to 5"),
        ({"cube": CUBE, "gt": TRUTH}, {"drop_bands": range(6)}, "keep at least one"),
        ({"cube": CUBE, "gt": TRUTH}, {"groups": "gt"}, "--groups does not apply"),
    ],
)
def test_mistakes_are_named(arrays, options, message):
    np.savez("bad.npz", **arrays)
    with pytest.raises(ValueError, match=message):
        read("bad.npz", **options)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("lines = 24", "lines = 25", "header describes"),
        ("data type = 2", "data type = 1", "header describes"),
        ("data type = 2", "data type = 77", "not a known value"),
        ("interleave = bip", "interleave = other", "not a known value"),
        ("bands = 6", "", "bands"),
        ("bands = 6", "bands = 6\nbbl = {1, 0}", "2 entries for 6 bands"),
        ("ENVI\n", "", "no valid ENVI header"),
    ],
)
def test_a_wrong_envi_header_is_named(old, new, message):
    header = Path(write_envi("cube.hdr", CUBE))
    header.write_text(header.read_text().replace(old, new, 1))
    with pytest.raises(ValueError, match=message):
        read("cube.hdr", labels="gt.npy")


@pytest.mark.parametrize("name", ["cube.mat", "cube.npy", "cube.tif", "scene.npz", "cube.img"])
@pytest.mark.parametrize("share", [0.01, 0.7])
def test_a_file_cut_short_is_an_error_that_names_it(name, share):
    savemat("cube.mat", {"a": CUBE}), np.save("cube.npy", CUBE)
    write_tiff("cube.tif", CUBE), write_envi("cube.hdr", CUBE)
    whole = Path(name).read_bytes()
    Path(name).write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(ValueError, match=f"^{name}: "):
        read(name, labels="gt.npy")


def test_matlab_7_3_is_explained():
    Path("new.mat").write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM" + bytes(400))
    with pytest.raises(ValueError, match="-v7"):
        read("new.mat")
