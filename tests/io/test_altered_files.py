"""A seeded fuzz of the loader: an altered file gives a ValueError, or a model that answers."""

import random
import zipfile
from contextlib import suppress

import pytest

import gramian
from gramian.io.model_file import ModelFileError, load_model
from tests.alterations import alterations, altered, entries_of, write
from tests.stored_models import NAMES, answers_of, path_of, recorded

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "altered.gramian"


@pytest.mark.parametrize("name", NAMES)
def test_altered_values_are_refused_or_usable(path, name):
    manifest, entries = entries_of(path_of(name))
    rows, n_refused = recorded(name)["rows"], 0
    for keys, change in random.Random(0).sample(list(alterations(manifest)), 24):
        if contents := altered(manifest, entries, keys, change):
            write(path, *contents)
            try:
                answers_of(gramian.load(path), rows)
            except ValueError:
                n_refused += 1
    assert n_refused


@pytest.mark.parametrize("name", NAMES)
def test_cut_files_are_refused_and_changed_bytes_change_no_answer(path, name):
    intact, rows = path_of(name).read_bytes(), recorded(name)["rows"]
    expected = answers_of(gramian.load(path_of(name)), rows)
    generator = random.Random(0)
    for at in generator.sample(range(len(intact)), 5):
        path.write_bytes(intact[:at])
        with pytest.raises(ModelFileError):
            gramian.load(path)
        path.write_bytes(intact[:at] + generator.randbytes(1) + intact[at + 1 :])
        with suppress(ModelFileError):
            assert answers_of(gramian.load(path), rows) == expected


@pytest.mark.parametrize(
    ("name", "keys", "change", "message"),
    [
        ("format_1/lssvr", "model state gamma_", "text", "Kernel.gamma"),
        ("format_1/lssvr", "model state _planes", [], "LinearExpansion.coef"),
        ("format_1/gallery", "model state _contents items 4", "huge", "probes and samples"),
        ("format_1/kernel_fisher", "model state classes_", "reversed", "FisherRecord.classes_"),
        ("format_1/command_line", "layout feature_names", 1, "Layout.feature_names"),
        ("format_1/command_line", "training spellings", None, "Model.spellings"),
        ("format_2/lssvr", "model record expansion fields centres", "f2", "Expansion.centres"),
        ("format_2/lssvr", "model record expansion fields bias", "shorter", "intercepts"),
        ("format_2/lssvr", "model params n_jobs", [], "LSSVR.n_jobs"),
        ("format_2/precomputed", "model record expansion fields support", "huge", "training rows"),
        ("format_2/precomputed", "model record expansion fields counts", "negative", "counts"),
        ("format_2/tuned_table", "model record calibration", None, "calibration and task"),
        ("format_2/tuned_regressor", "model record compression fields columns", "huge", "scaling"),
        ("format_2/gallery", "model record contents fields owners", "huge", "owners and names"),
        ("format_2/gallery", "layout n_features", 10**9, "more features than its estimator"),
    ],
)
def test_the_refusal_comes_at_loading_and_names_the_part(path, name, keys, change, message):
    keys = [int(key) if key.isdigit() else key for key in keys.split()]
    write(path, *altered(*entries_of(path_of(name)), keys, change))
    with pytest.raises(ModelFileError, match=message):
        load_model(path)


def test_no_array_is_read_twice(path):
    manifest, entries = entries_of(path_of("format_2/kernel_fisher"))
    record = manifest["model"]["record"]
    record["class_weight_"] = record["priors_"]
    write(path, manifest, entries)
    with pytest.raises(ModelFileError, match="used twice"):
        gramian.load(path)


def test_other_compression_is_refused(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_LZMA) as archive:
        archive.writestr("manifest.json", "{}")
    with pytest.raises(ModelFileError, match="neither stored nor deflated"):
        gramian.load(path)
