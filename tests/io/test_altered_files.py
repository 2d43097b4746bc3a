"""A seeded fuzz of the loader: an altered file gives a ValueError, or a model that answers."""

import random
import zipfile
from contextlib import suppress

import pytest

import gramian
from gramian.io.model_file import ModelFileError, load_model
from tests.alterations import alterations, altered, entries_of, write
from tests.stored_models import FOLDER, NAMES, answers_of, recorded

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "altered.gramian"


@pytest.mark.parametrize("name", NAMES)
def test_altered_values_are_refused_or_usable(path, name):
    manifest, entries = entries_of(FOLDER / f"{name}.gramian")
    rows, n_refused = recorded(name)["rows"], 0
    for keys, change in random.Random(0).sample(list(alterations(manifest)), 40):
        if contents := altered(manifest, entries, keys, change):
            write(path, *contents)
            try:
                answers_of(gramian.load(path), rows)
            except ValueError:
                n_refused += 1
    assert n_refused


@pytest.mark.parametrize("name", NAMES)
def test_cut_files_are_refused_and_changed_bytes_change_no_answer(path, name):
    intact, rows = (FOLDER / f"{name}.gramian").read_bytes(), recorded(name)["rows"]
    expected = answers_of(gramian.load(FOLDER / f"{name}.gramian"), rows)
    generator = random.Random(0)
    for at in generator.sample(range(len(intact)), 8):
        path.write_bytes(intact[:at])
        with pytest.raises(ModelFileError):
            gramian.load(path)
        path.write_bytes(intact[:at] + generator.randbytes(1) + intact[at + 1 :])
        with suppress(ModelFileError):
            assert answers_of(gramian.load(path), rows) == expected


@pytest.mark.parametrize(
    ("name", "keys", "change", "message"),
    [
        ("lssvr", ("model", "state", "gamma_"), "text", "Kernel.gamma"),
        ("lssvr", ("model", "state", "support_vectors_"), "f2", "KernelExpansion.centres"),
        ("lssvr", ("model", "params", "n_jobs"), [], "LSSVR.n_jobs"),
        ("gallery", ("model", "state", "_contents", "items", 4), "huge", "probes and samples"),
        ("kernel_fisher", ("model", "state", "classes_"), "reversed", "FisherRecord.classes_"),
        ("gallery", ("layout", "n_features"), 10**9, "more features than its estimator"),
        ("command_line", ("layout", "feature_names"), 1, "Layout.feature_names"),
        ("command_line", ("training", "spellings"), None, "Model.spellings"),
    ],
)
def test_the_refusal_comes_at_loading_and_names_the_part(path, name, keys, change, message):
    write(path, *altered(*entries_of(FOLDER / f"{name}.gramian"), keys, change))
    with pytest.raises(ModelFileError, match=message):
        load_model(path)


def test_other_compression_is_refused(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_LZMA) as archive:
        archive.writestr("manifest.json", "{}")
    with pytest.raises(ModelFileError, match="neither stored nor deflated"):
        gramian.load(path)
