"""Rows from .npz, .npy, .mat and IDX files, as people save them."""

import gzip
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import savemat

from gramian import read
from gramian.cli.app import main
from gramian.io.arrays.files import has_test_part
from gramian.io.dataset import Layout
from gramian.io.formats import read_chunks

STACK = np.random.default_rng(0).integers(0, 256, (7, 4, 5), dtype=np.uint8)
X = STACK.reshape(7, 20)
Y = np.array([0, 1, 2, 0, 1, 2, 2])

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["data.npz", "data.mat"])
def saved(request):
    def save(**arrays):
        if request.param == "data.mat":
            savemat(request.param, arrays, do_compression=True)
        else:
            np.savez_compressed(request.param, **arrays)
        return request.param

    return save


def write_idx(name, values):
    content = struct.pack(f">4B{values.ndim}I", 0, 0, 8, values.ndim, *values.shape)
    content += values.astype(np.uint8).tobytes()
    Path(name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)


def assert_rows(data, rows=slice(None)):
    assert_array_equal(data.X.toarray() if sparse.issparse(data.X) else data.X, X[rows])
    assert repr(data.y.tolist()) == repr(Y[rows].tolist())


@pytest.mark.parametrize(
    "names", ["x y", "data target", "fea gnd", "features labels", "Images Label", "M y"]
)
@pytest.mark.parametrize("y", [Y, Y[None] * 1.0, Y[:, None], np.eye(3)[Y], 2 * np.eye(3)[Y].T - 1])
def test_usual_names_and_shapes(saved, names, y):
    assert_rows(read(saved(**dict(zip(names.split(), (X, y), strict=True)), ids=np.arange(7))))


@pytest.mark.parametrize(
    "names",
    [
        "x_train y_train x_test y_test",
        "train_images train_labels test_images test_labels",
        "trainX trainY testX testY",
        "Xtr ytr Xte yte",
        "X y Xtest ytest",
    ],
)
def test_parts(saved, names):
    path = saved(**dict(zip(names.split(), (X[:4], Y[:4], X[4:], Y[4:]), strict=True)))
    assert_rows(read(path), slice(4))
    assert_rows(read(path, part="test"), slice(4, 7))
    assert has_test_part(Path(path))


def test_a_part_that_stands_in_is_named(saved):
    with pytest.warns(UserWarning, match="no test part, so 'Xval'"):
        assert_rows(read(saved(X=X, y=Y, Xval=X[4:], yval=Y[4:]), part="test"), slice(4, 7))
    assert not has_test_part(Path(saved(X_train=X, y_train=Y, X_test=X)))


def test_shapes_decide_between_unknown_names(saved):
    with pytest.warns(UserWarning, match="labels are taken from 'arr_1'"):
        assert_rows(read(saved(arr_0=X, arr_1=Y, bins=np.arange(3))))
    path = saved(values=X, age=Y + 30, kind=Y)
    with pytest.raises(ValueError, match=r"'age', 'kind'.*--target NAME"):
        read(path)
    assert_rows(data := read(path, "kind"))
    assert_rows(read(path, like=data.layout))
    with pytest.raises(ValueError, match=r"which array holds the features.*a \(7, 20\)"):
        read(saved(a=X, b=X, y=Y))


def test_a_target_follows_the_part(saved):
    path = saved(X_train=X, age_train=Y + 1, X_test=X[4:], age_test=Y[4:])
    assert_rows(read(path, "age_train", part="test"), slice(4, 7))


@pytest.mark.parametrize(
    ("shape", "image_shape"),
    [((4, 5), (4, 5)), ((4, 5, 1), (4, 5)), ((1, 4, 5), (4, 5)), ((2, 2, 5), None)],
)
def test_stacks_are_flattened(saved, shape, image_shape):
    assert_rows(data := read(saved(X=X.reshape(7, *shape), y=np.eye(3)[Y])))
    assert data.layout.image_shape == image_shape
    assert_array_equal(read(saved(X=X.reshape(7, *shape)), like=data.layout).X, X)


def test_colour_stacks_agree_wherever_the_channels_are():
    colour = np.stack([STACK, STACK // 2, STACK // 3], axis=-1)
    np.savez("first.npz", X=np.moveaxis(colour, -1, 1), y=Y)
    savemat("last.mat", {"X": np.moveaxis(colour, 0, -1), "y": Y})
    with pytest.warns(UserWarning, match="last axis"):
        both = read("first.npz"), read("last.mat")
    for data in both:
        assert_array_equal(data.X, colour.reshape(7, -1))
        assert data.layout.image_shape == (4, 5, 3)


def test_images_of_another_shape_are_refused(saved):
    with pytest.raises(ValueError, match=r"\(5, 4\), but the model takes \(4, 5\)"):
        read(saved(X=STACK.transpose(0, 2, 1)), like=Layout(20, image_shape=(4, 5)))


def test_matlab_samples_in_columns():
    savemat("data.mat", {"data": X.T, "label": Y})
    with pytest.warns(UserWarning, match="last axis"):
        assert_rows(read("data.mat"))


def test_matlab_structs_cells_and_sparse_matrices():
    savemat("data.mat", {"train": {"X": sparse.csc_array(X * 1.0), "y": Y}})
    assert_rows(data := read("data.mat"))
    assert data.X.format == "csr"
    words = ["cat", "007", "bird"]
    for y in np.array(words, object), np.array(words):
        savemat("data.mat", {"X": X[:3], "y": y})
        assert read("data.mat").y.tolist() == words


@pytest.mark.parametrize("kind", ["csr", "csc", "coo"])
@pytest.mark.parametrize("labels", ["y.npy", "y.mat", "y.txt", "y.csv", "y.idx"])
def test_labels_in_a_second_file(kind, labels):
    sparse.save_npz("X.npz", sparse.csr_array(X).asformat(kind))
    np.save("stack.npy", STACK), np.save("y.npy", Y), savemat("y.mat", {"answers": Y})
    np.savetxt("y.txt", Y), np.savetxt("y.csv", Y, "%d", header="kind", comments="")
    write_idx("y.idx", Y)
    assert_rows(read("X.npz", labels=labels))
    assert_rows(read("stack.npy", labels=labels))


@pytest.mark.parametrize("position", [0, "3", -1])
def test_a_column_of_one_array_is_the_target(position):
    np.save("table.npy", np.insert(X * 1.0, int(position) % 21, Y, axis=1)), np.save("X.npy", X)
    assert_rows(data := read("table.npy", position))
    assert_rows(read("table.npy", like=data.layout))
    for name in "table.npy", "X.npy":
        assert_array_equal(read(name, like=data.layout, labelled=False).X, X)


def test_nan_is_missing(saved):
    with pytest.warns(UserWarning, match="skipped 1 of 3 rows"):
        data = read(saved(X=[[1, np.nan], [2, 3], [4, 5]], y=[1, np.nan, 2]))
    assert_array_equal(data.X, [[1, np.nan], [4, 5]])
    assert repr(data.y.tolist()) == "[1, 2]"


@pytest.mark.parametrize(("images", "labels"), [("", ""), (".gz", ".gz"), ("", ".gz")])
@pytest.mark.parametrize("joint", "-.")
def test_idx_finds_its_labels(images, labels, joint):
    write_idx(name := f"t10k-images{joint}idx3-ubyte{images}", STACK)
    write_idx(f"t10k-labels{joint}idx1-ubyte{labels}", Y)
    assert_rows(data := read(name))
    assert data.layout.image_shape == (4, 5)


@pytest.mark.parametrize("name", ["images", "images.gz"])
def test_idx_cut_short(name):
    write_idx(name, STACK)
    Path(name).write_bytes(Path(name).read_bytes()[:-30])
    with pytest.raises(ValueError, match="cut short"):
        read(name)


@pytest.mark.parametrize("name", ["c.npy", "fortran.npy", "big_end.npz", "images", "images.gz"])
def test_chunks_are_the_rows_in_order(name):
    stack = np.zeros((7, 1000, 1100), np.uint8)
    stack[:, :2, :10] = X.reshape(7, 2, 10)
    wide = stack.reshape(7, -1)
    if name.endswith(".npy"):
        np.save(name, stack if name == "c.npy" else np.asfortranarray(wide))
    elif name.endswith(".npz"):
        np.savez_compressed(name, X=wide.astype(">i2"), y=Y)
    else:
        write_idx(name, stack)
    chunks = [chunk.X for chunk in read_chunks(name, like=Layout(1_100_000), labelled=False)]
    assert list(map(len, chunks)) == [3, 3, 1]
    assert all(chunk.dtype.isnative for chunk in chunks)
    assert np.array_equal(np.concatenate(chunks), wide)


def test_a_fault_in_a_later_chunk_names_its_row():
    wide = np.zeros((7, 1_100_000), np.float16)
    wide[5, 9] = np.inf
    np.save("X.npy", wide)
    with pytest.raises(ValueError, match="row 5 "):
        list(read_chunks("X.npy", like=Layout(1_100_000), labelled=False))


@pytest.mark.parametrize(
    ("lines", "labels"),
    [("1.5 NA 2 ? 3 none 4", [1.5, 2, 3, 4]), ("EU ? NA ? AS ? EU", ["EU", "NA", "AS", "EU"])],
)
def test_marks_in_a_file_of_labels_are_no_classes(lines, labels):
    np.save("X.npy", X), Path("labels.txt").write_text(lines.replace(" ", "\n"))
    with pytest.warns(UserWarning, match="skipped 3 of 7"):
        data = read("X.npy", labels="labels.txt")
    assert (data.y.tolist(), data.X.tolist()) == (labels, X[::2].tolist())


@pytest.mark.parametrize("header", ["", "kind,\n"])
def test_a_file_of_labels_may_have_spare_lines_and_separators(header):
    np.save("X.npy", X)
    Path("labels.csv").write_text(header + "oak,\n \nelm,\n" * 3 + "Oak,\n")
    with pytest.warns(UserWarning, match="one class"):
        assert read("X.npy", labels="labels.csv").y.tolist() == ["oak", "elm"] * 3 + ["oak"]


def test_commands_take_idx_files(capsys):
    write_idx("train-images-idx3-ubyte", STACK), write_idx("train-labels-idx1-ubyte", Y)
    train = "train train-images-idx3-ubyte -o model --method lssvm --set grid={'C':[1e6]}"
    assert main(train.replace("model", "train-labels-idx1-ubyte").split()) == 2
    assert main(train.split()) == 0
    capsys.readouterr()
    assert main(["predict", "model", "train-images-idx3-ubyte"]) == 0
    assert capsys.readouterr().out.split() == ["prediction", *map(str, Y)]


def test_false_sizes_are_refused():
    Path("images").write_bytes(struct.pack(">4B3I", 0, 0, 8, 3, 2**31, 2**10, 2**10) + bytes(99))
    with pytest.raises(ValueError, match="limit"):
        read("images")
    with zipfile.ZipFile("data.npz", "w") as archive, archive.open("X.npy", "w") as entry:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10**3)}
        np.lib.format.write_array_header_1_0(entry, header)
    with pytest.raises(ValueError, match="cut short"):
        read("data.npz")
    sparse.save_npz("wide.npz", sparse.csr_array((2, 2**31)))
    with pytest.raises(ValueError, match="limit is 100,000,000"):
        read("wide.npz")


def test_a_sparse_index_out_of_range_is_refused():
    np.savez("X.npz", format="csr", shape=[1, 3], data=[1.0], indices=[9], indptr=[0, 1])
    with pytest.raises(ValueError, match="cannot be read"):
        read("X.npz")


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ({"X": X, "y": np.ones((7, 2))}, {}, "not one-hot"),
        ({"X": X, "y": Y}, {"target": "kind"}, "no array 'kind'"),
        ({"X": X}, {"target": 20}, "from 0 to 19"),
        ({"X": X * 1j, "y": Y}, {}, "must be numbers"),
    ],
)
def test_mistakes_are_named(saved, arrays, options, message):
    with pytest.raises(ValueError, match=message):
        read(saved(**arrays), **options)
