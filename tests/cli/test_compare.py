import json
import shlex
from pathlib import Path

import numpy as np
import pytest

import gramian
from gramian.cli.app import main
from gramian.io.model_file import load_model
from gramian.studies.wording.findings import findings_of

RNG = np.random.default_rng(0)
Y = np.arange(60) % 2
X = RNG.normal(size=(60, 4)) + Y[:, None]
LABELS = 1 + (np.indices((24, 24))[1] // 6) % 2
CUBE = RNG.normal(size=(24, 24, 3)) + LABELS[..., None]


def compared(run, arguments):
    return json.loads(run(f"compare {arguments} --methods logistic --json").out)


def test_the_answer_the_table_and_the_report(run, write_pets):
    write_pets()
    result = run("compare pets.csv --methods svm,logistic -o report.html")
    assert result.lines[0].startswith("Use ")
    assert {line.split()[0] for line in result.lines[3:5]} == {"svm", "logistic"}
    assert "gramian compare pets.csv --methods svm,logistic" in Path("report.html").read_text()


def test_the_recorded_command_repeats_the_study(capsys):
    np.savez("my data.npz", X=X, y=Y)
    words, records = ["compare", "my data.npz", "--methods", "lssvm", "--seed", "3", "--json"], []
    for _ in range(2):
        assert main(words) == 0
        records.append(json.loads(capsys.readouterr().out))
        words = shlex.split(records[0]["command"])[1:]
    assert records[0]["methods"][0]["log_loss"] == records[1]["methods"][0]["log_loss"]


def test_a_file_with_a_test_part_is_scored_on_it(run):
    np.savez("parts.npz", X_train=X[:43], y_train=Y[:43], X_test=X[43:], y_test=Y[43:])
    assert compared(run, "parts.npz")["methods"][0]["rows"] == 17
    assert compared(run, "parts.npz --test-size 10")["methods"][0]["rows"] == 10


def test_window_features_are_split_by_blocks_unless_the_leak_is_asked_for(run):
    np.savez("cube.npz", cube=CUBE, gt=LABELS)
    fair, leaky = (compared(run, f"cube.npz --window 3 --split {k}") for k in ("auto", "random"))
    assert "buffer of 2 pixels" in fair["facts"]["Split"]
    assert "whole blocks" in fair["test_name"]
    assert "leak" in leaky["answer"]
    assert "leak" not in fair["answer"]


def test_separate_maps(run):
    top = np.indices(LABELS.shape)[0] < 16
    np.savez("cube.npz", cube=CUBE, train=LABELS * top, test=LABELS * ~top)
    np.save("test.npy", LABELS * ~top)
    for arguments in "cube.npz", "cube.npz --target train --test-labels test.npy":
        assert compared(run, arguments)["methods"][0]["rows"] == 8 * 24
    np.save("test.npy", LABELS)
    assert "both" in run("compare cube.npz --test-labels test.npy", 2).err


def test_the_maps_of_a_cube():
    np.savez("cube.npz", cube=CUBE + 9 * LABELS[..., None], gt=LABELS)
    findings = gramian.compare(gramian.read("cube.npz"), methods="logistic").findings
    np.testing.assert_array_equal(findings.label_map, LABELS - 1)
    np.testing.assert_array_equal(findings.outcomes[0].class_map, LABELS - 1)


def test_evaluate_writes_a_report(run, pets):
    scores = json.loads(run("evaluate model pets.csv --json --report report.html").out)
    assert scores == json.loads(run("evaluate model pets.csv --json").out)
    assert "svm has an accuracy of 100.0% on 20 rows" in Path("report.html").read_text()


def test_the_report_says_what_evaluate_warned_of(run, pets):
    Path("test.csv").write_text("width,height,kind\n0,0,cat\n10,-10,fox\n")
    assert "does not know" in run("evaluate model test.csv --report report.html").err
    assert "does not know" in Path("report.html").read_text()


def test_findings_hold_the_images(run):
    np.savez("images.npz", X=np.abs(X), y=Y)
    run("train images.npz --image 2x2 --method lssvm -o model")
    findings = findings_of(load_model("model"), gramian.read("images.npz"), title="")
    np.testing.assert_array_equal(findings.images, np.abs(X).reshape(60, 2, 2))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--methods svm,nope", "no method 'nope'"),
        ("-o pets.csv", "also an input"),
        ("-o missing/report.html", "no folder"),
        ("--test pets.csv", "are the training rows"),
        ("--scoring nope --methods svm,lssvm", "svm and lssvm: there is no scoring"),
    ],
)
def test_mistakes_get_one_line(run, write_pets, arguments, message):
    write_pets()
    assert message in run(f"compare pets.csv {arguments}", 2).err.splitlines()[-1]
