"""The manual builds, is complete, and its examples run on small stand-ins for their files."""

import gzip
import html
import inspect
import re
import shlex
import shutil
import struct
from contextlib import ExitStack
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import typer
from distributed import LocalCluster
from mkdocs.commands.build import build
from mkdocs.config import load_config
from numpy.testing import assert_allclose
from PIL import Image
from scipy.io import loadmat, savemat
from scipy.spatial.distance import cdist

import gramian
from gramian.cli.app import app, main
from tests.cubes import scene, write_envi
from tests.people import people
from tests.support import onnx_runtime

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
COMMANDS = typer.main.get_command(app).commands
SCHEDULER = "tcp://HOST:8786"

NOT_RUN = "gramian playground"  # the one exception: it opens a window, and waits


def examples(page):
    """The page's Python blocks and `gramian` commands, in order, as (language, text)."""
    text = PAGES[page].read_text(encoding="utf-8")
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if language == "python":
            yield language, block
        else:
            lines = re.findall(r"^(?:\$ )?(gramian .*)", block.replace("\\\n", ""), re.MULTILINE)
            yield from (("sh", line) for line in lines)


def write_tables(folder, rng):
    kind = np.arange(60) % 2
    X = rng.normal(size=(60, 2)) + 4 * kind[:, None]
    table = pd.DataFrame(X, columns=["width", "height"])
    labels = np.array(["cat", "dog"])[kind]
    labelled = table.assign(kind=labels)
    for name, rows in {
        "data.csv": labelled[:40],
        "test.csv": labelled[40:],
        "new.csv": table[40:],
        "mail.csv": table.assign(spam=kind),
        "scans.csv": table.assign(patient=np.arange(60) // 3, kind=labels),
        "shops.csv": table.assign(notes="none yet", open=kind),
        "huge.csv.gz": table.assign(shop=np.arange(60)),
        "penguins.csv": table.assign(island=rng.choice(["a", "b"], 60), year=2008, species=labels),
    }.items():
        rows.to_csv(folder / name, index=False)
    table.assign(outcome=labels).to_excel(folder / "survey.xlsx", sheet_name="2024", index=False)
    labelled.to_parquet(folder / "events.parquet")
    (folder / "rows").mkdir()
    table.assign(label=kind).to_parquet(folder / "rows/part.0.parquet")
    np.save(folder / "features.npy", X)
    np.savetxt(folder / "labels.txt", labels, fmt="%s")
    np.save(folder / "matrix.npy", np.column_stack([X, kind]))
    savemat(folder / "regression.mat", {"X": X[:40], "Y": np.sin(X[:40, :1]), "Xt": X[40:]})
    samples, who = people(12, 6, 8)
    samples = pd.DataFrame(samples).add_prefix("x").assign(name=[f"p{each}" for each in who])
    samples[:54:2].to_csv(folder / "people.csv", index=False)
    samples[1::2].to_csv(folder / "probes.csv", index=False)


def write_pictures(folder, rng):
    def draw(name, pattern):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        noisy = pattern + rng.integers(0, 30, pattern.shape)
        Image.fromarray(noisy.astype(np.uint8)).save(folder / name)

    patterns = np.kron(rng.integers(0, 200, (41, 4, 4)), np.ones((7, 7), int))
    for number in range(1, 7):
        draw(f"animals/cat/{number}.jpg", patterns[0])
        draw(f"animals/dog/{number}.png", patterns[1])
    for name in "new/a.jpg", "a.jpg", "b.png":
        draw(name, patterns[0])
    for number in 1, 2:
        for person in range(7, 13):
            draw(f"staff/s{person:02}/{number:02}.png", patterns[person])
        draw(f"door/s40/{number:02}.png", patterns[40])

    labels = np.arange(20) % 2
    images = (patterns[labels] + rng.integers(0, 30, (20, 28, 28))).astype(np.uint8)
    np.savez(folder / "mnist.npz", X=images.reshape(20, -1), y=labels)
    for part in "train", "t10k":
        for name, array in ("images-idx3", images), ("labels-idx1", labels.astype(np.uint8)):
            header = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape)
            packed = gzip.compress(header + array.tobytes())
            (folder / f"{part}-{name}-ubyte.gz").write_bytes(packed)


def write_cubes(folder, rng):
    cube, truth = scene(labels=(2, 3, 5))
    truth[1::2] = truth[:, 1::2] = 0
    upper = np.arange(len(truth))[:, None] < 16
    write_envi(folder / "scene.hdr", cube)
    write_envi(folder / "train.hdr", (truth * upper).astype(np.uint8))
    write_envi(folder / "test.hdr", (truth * ~upper).astype(np.uint8))
    savemat(folder / "scene.mat", {"cube": cube})
    savemat(folder / "scene_gt.mat", {"gt": truth})
    crops = np.repeat([2, 3, 5, 6, 8, 10, 11, 12, 14], 4).reshape(9, 4)
    spectra = crops[..., None] * [1, 2, 3] + rng.normal(0, 0.1, (9, 4, 3))
    np.savez(folder / "indian_pines.npz", cube=spectra, gt=crops)


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("stand_ins"), np.random.default_rng(0)
    write_tables(folder, rng)
    write_pictures(folder, rng)
    write_cubes(folder, rng)
    return folder


@pytest.fixture
def run_page(stand_ins, tmp_path, monkeypatch, capsys):
    """Run a page's examples in a folder of their own, and return the variables that they set."""
    monkeypatch.chdir(shutil.copytree(stand_ins, tmp_path / "page"))
    # A sample of the built-in digits stands in for them too.
    few = slice(None, None, 50)
    monkeypatch.setattr(gramian.datasets, "read", lambda path: gramian.read(path).take(few))
    plt.switch_backend("agg")

    def run(page):
        variables, address = {}, None
        for language, text in examples(page):
            if SCHEDULER in text:
                address = address or stack.enter_context(loopback(tmp_path)).scheduler_address
                text = text.replace(SCHEDULER, address)
            if language == "python":
                exec(compile(text, page, "exec"), variables)
                continue
            _, command, *arguments = shlex.split(text, comments=True)
            if text.startswith(NOT_RUN):
                COMMANDS[command].make_context(command, arguments)  # parse it, at least
            else:
                assert main([command, *arguments]) == 0, f"{text}\n{capsys.readouterr().err}"
        return variables

    with ExitStack() as stack:
        stack.callback(plt.close, "all")
        yield run


def loopback(folder):
    return LocalCluster(
        n_workers=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # any free port
        local_directory=folder,
    )


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))])
def test_the_examples_run(page, run_page):
    if any("onnxruntime" in text for _, text in examples(page)):
        onnx_runtime()
    run_page(page)


def test_the_ls_svmlab_example_solves_the_toolboxs_system(run_page):
    ours = run_page("from-ls-svmlab.md")
    data = loadmat("regression.mat")
    K, K_test = (
        np.exp(-cdist(data[rows], data["X"], "sqeuclidean") / (2 * ours["sig2"]))
        for rows in ("X", "Xt")
    )
    ones = np.ones((len(K), 1))
    system = np.block([[K + np.eye(len(K)) / ours["gam"], ones], [ones.T, 0]])
    *alpha, b = np.linalg.solve(system, np.append(data["Y"], 0))
    assert_allclose([*ours["alpha"], ours["b"]], [*alpha, b], atol=1e-8)
    assert_allclose(ours["Yt"], K_test @ alpha + b, atol=1e-8)


def test_the_manual_names_every_option_and_no_other():
    pages = [path for name, path in PAGES.items() if name != "benchmarks.md"]
    text = "".join(path.read_text(encoding="utf-8") for path in pages)
    options = {
        option
        for command in COMMANDS.values()
        for parameter in command.params
        for option in (*parameter.opts, *parameter.secondary_opts)
        if option.startswith("--")
    }
    of_dask = {"--nworkers"}
    assert set(re.findall(r"--\w[\w-]*", text)) - of_dask == options | {"--help", "--version"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    config = load_config(str(ROOT / "mkdocs.yml"), strict=True, site_dir=str(folder))
    config.plugins.on_startup(command="build", dirty=False)
    try:
        build(config)
    finally:
        config.plugins.on_shutdown()
    return folder


def test_the_site_loads_nothing_from_the_network(site):
    remote = re.compile(r"""(?:src=|<link[^>]*href=|url\(|@import )["']?(?:https?:)?//""")
    files = [*site.rglob("*.html"), *site.rglob("*.css")]
    assert len(files) > len(PAGES)
    assert not [path.name for path in files if remote.search(path.read_text(encoding="utf-8"))]


@pytest.mark.parametrize("page", ["gramian", "plot", "metrics", "datasets"])
def test_the_reference_has_the_whole_docstring_of_every_public_name(page, site):
    def letters(text):
        return re.sub(r"[\W_]", "", text)

    module = getattr(gramian, page, gramian)
    source = (site / f"reference/{page}.html").read_text(encoding="utf-8")
    shown = letters(html.unescape(re.sub(r"<[^>]*>", "", source)))
    for name in module.__all__:
        if not inspect.ismodule(member := getattr(module, name)):
            assert f'id="{module.__name__}.{name}"' in source
            assert letters(member.__doc__) in shown, name
