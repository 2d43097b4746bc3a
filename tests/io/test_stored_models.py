"""A saved file must open in every later release, so those in format_N/ never change."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

import gramian
from gramian.cli.app import main
from gramian.io.models.records import ESTIMATORS, RECORDS
from tests.alterations import entries_of, write
from tests.stored_models import EXAMPLES, NAMES, NEWEST, answers_of, path_of, recorded


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_model_answers_as_it_did_when_saved(name):
    record = recorded(name)
    answers = answers_of(gramian.load(path_of(name)), record["rows"])
    assert record["answers"]
    for method, expected in record["answers"].items():
        if np.asarray(expected).dtype.kind == "f":
            # Processors round float32 sums differently.
            np.testing.assert_allclose(answers[method], expected, rtol=1e-6, atol=1e-5)
        else:
            assert answers[method] == expected


def stored_nodes(path):
    """Every JSON object in a file's manifest."""
    nodes = []
    with zipfile.ZipFile(path) as archive:
        json.loads(archive.read("manifest.json"), object_hook=nodes.append)
    return nodes


def test_every_storable_class_has_a_file_in_the_newest_format():
    nodes = (node for name in EXAMPLES for node in stored_nodes(path_of(f"{NEWEST}/{name}")))
    stored = {node["class"] for node in nodes if node.get("type") in ("estimator", "record")}
    assert stored == {*ESTIMATORS, *RECORDS}, "see tests/stored_models.py"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", EXAMPLES)
def test_a_record_holds_all_that_a_fit_leaves(name, tmp_path):
    model = EXAMPLES[name]()[0]
    gramian.save(model, path := tmp_path / "model")
    assert not any("attributes" in node for node in stored_nodes(path))
    public = (
        {name for name in each.__getstate__() if name[0] != "_"}
        for each in (model, gramian.load(path))
    )
    assert next(public) == next(public)


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_model_is_saved_again_as_a_record(name, tmp_path):
    gramian.save(model := gramian.load_model(path_of(name)), path := tmp_path / "model")
    assert not any("attributes" in node for node in stored_nodes(path))
    rows = recorded(name)["rows"]
    assert answers_of(gramian.load(path), rows) == answers_of(model.estimator, rows)


def test_what_the_user_set_on_a_model_of_format_1_is_kept(tmp_path):
    manifest, entries = entries_of(path_of("format_1/kernel_fisher"))
    output = {"type": "dict", "items": [["transform", "pandas"]]}
    manifest["model"]["state"] |= {"version": "1.2", "_sklearn_output_config": output}
    write(path := tmp_path / "model", manifest, entries)
    gramian.save(gramian.load(path), path)
    model, rows = gramian.load(path), recorded("format_1/kernel_fisher")["rows"]
    assert model.version == "1.2"
    assert isinstance(model.transform(np.array(rows)), pd.DataFrame)


def test_the_command_line_reads_text_and_dates_for_a_stored_model(tmp_path, capsys):
    record, table = recorded("format_1/command_line"), tmp_path / "rows.csv"
    pd.DataFrame(record["rows"]).iloc[:, ::-1].to_csv(table, index=False)
    assert main(["predict", str(path_of("format_1/command_line")), str(table), "--proba"]) == 0
    written = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert written.pop("prediction").tolist() == record["answers"]["predict"]
    np.testing.assert_allclose(written, record["answers"]["predict_proba"], atol=1e-5)
