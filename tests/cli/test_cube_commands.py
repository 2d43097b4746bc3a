import csv
import json
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio
from PIL import Image
from spectral.io import envi

from gramian import SVC, read, save
from gramian.io.model_file import load_model
from gramian.io.rasters import pixels
from gramian.studies.class_maps import save_class_map
from tests.cubes import MAP_INFO, UTM, scene, write_envi, write_tiff

CUBE, TRUTH = scene()
CUBE[0, 0] = -1
EXPECTED = np.tile(TRUTH[1], (24, 1))
EXPECTED[0, 0] = 0
TRAIN = "train cube.hdr --labels gt.npz --method svm --set grid={'C':[10]}"


@pytest.fixture(autouse=True)
def training(_in_empty_folder, run, monkeypatch):
    monkeypatch.setattr(pixels, "_STRIP_VALUES", 1000)
    write_envi("cube.hdr", CUBE, {"map info": MAP_INFO, "data ignore value": -1})
    write_tiff("cube.tif", CUBE, nodata=-1)
    names = ["", "", "=Corn", "", "", "Oats, {wet}", "", "", "", "_Blé $x$"]
    np.savez("gt.npz", gt=TRUTH, class_names=names)
    return run(f"{TRAIN} -o model")


def test_the_model_remembers_its_choices(run):
    notes = run(f"{TRAIN} --classes 2,9 --drop-bands 0-1,4 --window 3 -o model").err
    assert "3 of 6 bands are left out: 0-1,4" in notes
    assert "spatial blocks" in notes
    shown = " ".join(run("inspect model").out.split())
    assert "Bands 3 of 6, without 0-1,4 Window 3 x 3 pixels Classes 2: '=Corn'" in shown
    result = run("evaluate model cube.tif --labels gt.npz --json")
    scores = json.loads(result.out)
    assert (scores["rows"], scores["accuracy"]) == (276, 1)
    assert "276 were trained on" in result.err


def test_csv_has_a_line_for_each_pixel_with_data(run):
    result = run("predict model cube.img --proba")
    header, *rows = csv.reader(result.lines)
    assert header == ["row", "column", "prediction", "name", *(f"probability_{n}" for n in "259")]
    places = np.argwhere(EXPECTED).tolist()
    assert [list(map(int, row[:3])) for row in rows] == [[r, c, EXPECTED[r, c]] for r, c in places]
    assert rows[0][3] == "'=Corn"
    assert "1 of 432 pixels are left out" in result.err


@pytest.mark.parametrize("source", ["cube.hdr", "cube.tif"])
@pytest.mark.parametrize("name", ["map.hdr", "map.img", "map.tif"])
def test_a_raster_map_keeps_labels_colours_and_place(run, source, name):
    run(f"predict model {source} -o {name}")
    with rasterio.open(name.replace("hdr", "img")) as file:
        assert np.array_equal(file.read(1), EXPECTED)
        assert (file.crs.to_epsg(), file.transform, file.nodata) == (32616, UTM["transform"], 0)
        assert len({file.colormap(1)[label] for label in (0, 2, 5, 9)}) == 4
    assert read(source, labels=name).layout.class_names[9] == "_Blé $x$"
    if name != "map.tif":
        fields = envi.open("map.hdr").metadata
        assert fields["file type"] == "ENVI Classification"
        assert (len(fields["class names"]), fields["class names"][5]) == (10, "Oats; (wet)")


@pytest.mark.parametrize("name", ["map.img", "map.tif"])
def test_a_turned_grid_and_its_coordinate_system_cross_formats(run, name):
    turned = UTM["transform"] @ rasterio.Affine.rotation(30)
    write_tiff("cube.tif", CUBE, crs="EPSG:3035", transform=turned)
    run("predict model cube.tif -o first.hdr")
    first = envi.read_envi_header("first.hdr")
    system = "{" + ",".join(first["coordinate system string"]) + "}"
    write_envi(
        "cube.hdr", CUBE, {"map info": first["map info"], "coordinate system string": system}
    )
    run(f"predict model cube.hdr -o {name}")
    with rasterio.open(name) as file:
        assert file.crs.to_epsg() == 3035
        assert file.transform.almost_equals(turned)


def test_large_labels_are_kept(run):
    np.savez("gt.npz", gt=TRUTH * 100)
    run(f"{TRAIN} -o model")
    for name in "map.img", "map.tif":
        run(f"predict model cube.hdr -o {name}")
        with rasterio.open(name) as file:
            assert np.array_equal(file.read(1), EXPECTED * 100)
            assert file.transform == UTM["transform"]
            assert len({file.colormap(1)[label] for label in (0, 200, 500, 900)}) == 4


@pytest.mark.filterwarnings("ignore:.*left out")
def test_a_picture_from_python():
    indices = save_class_map(load_model("model"), "cube.tif", "map.png")
    assert np.array_equal(np.array([2, 5, 9, 0])[indices], EXPECTED)
    with Image.open("map.png") as picture:
        line = np.asarray(picture.convert("RGB"))[picture.height // 2]
    assert np.sum(np.unique(line, axis=0, return_counts=True)[1] > len(line) / 5) == 3


def test_a_model_of_a_table_of_spectra_maps_a_cube(run):
    save(SVC().fit(CUBE[1], TRUTH[1]), "plain")
    run("predict plain cube.hdr -o map.img")
    assert np.array_equal(np.fromfile("map.img", np.uint8), EXPECTED.ravel())
    save(SVC().fit(CUBE[1], TRUTH[1] - 2), "plain")
    assert "numbered from 1" in run("predict plain cube.hdr -o map.img", status=2).err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict model cube.hdr -o cube.img", "also an input"),
        ("predict model cube.img -o cube.hdr", "also an input"),
        ("predict model cube.img -o cube.dat", "also an input"),
        ("predict model cube.img -o cube.img.hdr", "also an input"),
        ("predict model cube.tif -o cube.dat", "header of cube.img"),
        ("predict model cube.tif -o cube.tif", "also an input"),
        ("predict model cube.tif -o absent/map.png", "no folder"),
        ("predict model cube.tif -o map.jpg", "end its name in"),
        ("predict model cube.tif -o map.png --proba", "no probabilities"),
        ("predict model cube.tif --labels gt.npz", "takes no --labels"),
        ("predict model rows.npy -o map.png", "needs a cube"),
        ("predict model short.npy", "5 bands, but the model takes 6"),
        (f"{TRAIN} -o cube.img", "also an input"),
        (f"{TRAIN} -o gt.npz", "also an input"),
        (f"{TRAIN} -o new --classes 5-2", "rising ranges"),
        (f"{TRAIN} -o new --image 2x3", "--image does not apply"),
    ],
)
def test_mistakes_change_no_file(run, command, message):
    np.save("rows.npy", CUBE[1]), np.save("short.npy", CUBE[:, :, :5])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run(command, status=2).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_envi_needs_no_rasterio_and_geotiff_asks_for_it_first(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "rasterio", None)
    run("predict model cube.hdr -o map.hdr")
    run("evaluate model cube.hdr --labels map.hdr")
    (line,) = run("predict model cube.hdr -o map.tif", status=2).err.splitlines()
    assert "pip install rasterio" in line
