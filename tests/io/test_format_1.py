"""Files written in format 1 must open in every release, so those in format_1/ never change."""

import io
import json
import re
import zipfile

import numpy as np
import pandas as pd
import pytest

import gramian
from gramian.cli.app import main
from gramian.io.models.records import ESTIMATORS
from tests.stored_models import FOLDER, NAMES, answers_of, recorded


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_model_answers_as_it_did_when_saved(name):
    record = recorded(name)
    answers = answers_of(gramian.load(FOLDER / f"{name}.gramian"), record["rows"])
    assert record["answers"]
    for method, expected in record["answers"].items():
        if np.asarray(expected).dtype.kind == "f":
            # Processors round float32 sums differently.
            np.testing.assert_allclose(answers[method], expected, rtol=1e-6, atol=1e-5)
        else:
            assert answers[method] == expected


def test_every_storable_class_has_a_file():
    stored = set()
    for name in NAMES:
        with zipfile.ZipFile(FOLDER / f"{name}.gramian") as archive:
            manifest = json.dumps(json.loads(archive.read("manifest.json")))
        stored.update(re.findall(r'"type": "estimator", "class": "(\w+)"', manifest))
    assert stored == set(ESTIMATORS), "save one in format_1/, and call stored_models.record"


def test_the_command_line_reads_text_and_dates_for_a_stored_model(tmp_path, capsys):
    record, table = recorded("command_line"), tmp_path / "rows.csv"
    pd.DataFrame(record["rows"]).iloc[:, ::-1].to_csv(table, index=False)
    assert main(["predict", str(FOLDER / "command_line.gramian"), str(table), "--proba"]) == 0
    written = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert written.pop("prediction").tolist() == record["answers"]["predict"]
    np.testing.assert_allclose(written, record["answers"]["predict_proba"], atol=1e-5)
