import os
import re
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from gramian.cli import demo
from gramian.studies import digits, iris, xor


def table_of(shown):
    return {title: cells for title, *cells in (re.split("   +", line) for line in shown.lines)}


@pytest.fixture
def _few_digits(monkeypatch):
    monkeypatch.setattr(digits, "run_digits", partial(digits.run_digits, stride=20))


@pytest.mark.usefixtures("_few_digits")
def test_digits_prints_its_table_and_writes_a_report(run):
    shown = run("demo --seed 2")
    assert "trained on 200, scored on 50 held out" in shown.out
    table = table_of(shown)
    assert table["Method"] == ["LS-SVM", "Logistic"] * 2
    assert table["Features"] == ["pixels"] * 2 + ["ImageFeatures"] * 2
    assert {"  on 0", "  on 9", "Tuning and training", "Cost after 1"} <= table.keys()
    accuracies = [float(cell.rstrip("%")) for cell in table["Accuracy"]]
    assert min(accuracies[2:]) > max(accuracies[:2]) > 60

    assert shown.err.endswith("the report is in gramian-digits.html\n")
    page = Path("gramian-digits.html").read_text(encoding="utf-8")
    assert f"an accuracy of {max(accuracies):.1f}% on 50 rows" in page
    for text in "Logistic on pixels", "McNemar", "gramian demo --seed 2", "Misclassified images":
        assert text in page


@pytest.mark.usefixtures("_few_digits")
def test_a_closed_pipe_does_not_cost_the_report():
    reader, writer = os.pipe()
    os.close(reader)
    with pytest.raises(BrokenPipeError), os.fdopen(writer, "w", 1) as pipe, redirect_stdout(pipe):
        demo.demo(SimpleNamespace(obj="gramian demo"))
    assert "McNemar" in Path("gramian-digits.html").read_text(encoding="utf-8")


def test_xor_needs_the_lift_or_the_kernel_and_spares_an_existing_file(run):
    Path("gramian-xor.png").write_text("mine")
    Path("gramian-xor-2.png").symlink_to("elsewhere")
    shown = run("demo xor")
    assert "trained on 300 points, scored on 100 held out" in shown.out
    table = table_of(shown)
    line, plane, kernel = (float(table[name][0][:-1]) for name in (xor.LINE, xor.PLANE, xor.KERNEL))
    assert line < 80
    assert min(plane, kernel) >= 98
    assert shown.err == "note: the figure is in gramian-xor-3.png\n"
    with Image.open("gramian-xor-3.png") as picture:
        assert picture.format == "PNG"
    assert Path("gramian-xor.png").read_text() == "mine"
    assert not Path("elsewhere").exists()


def test_the_lift_separates_all_400_points():
    X, labels = xor.make_xor()
    assert np.bincount(labels).tolist() == [200, 200]
    assert np.array_equal(xor.lift(X)[:, 2] < 0, labels == 1)


def test_iris_is_scored_on_flowers_that_the_neuron_never_saw(run):
    Path("neuron.svg").write_text("an earlier figure")
    shown, study = run("demo iris -o neuron.svg"), iris.run_iris()
    assert "<svg" in Path("neuron.svg").read_text(encoding="utf-8")
    z = study.X @ study.neuron.coef_[0] + study.neuron.intercept_[0]
    margins = np.where(study.y == "versicolor", z, -z)
    held, losses = study.held_out, np.logaddexp(0, -margins)
    assert study.neuron.loss_curve_[-1] == pytest.approx(losses[~held].mean())
    rows, wrong, _, loss = table_of(shown)["Held out"]
    assert (rows, wrong) == ("20", str(np.sum(margins[held] < 0)))
    assert float(loss) == pytest.approx(losses[held].mean(), abs=1e-4)
    assert float(loss) < 0.4


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("demo -o absent/report.html", "there is no folder"),
        ("demo -o .", "is a folder"),
        ("demo xor -o figure.html", ".png, .svg or .pdf"),
    ],
)
def test_a_bad_output_is_refused_and_nothing_is_written(run, command, message):
    failed = run(command, status=2)
    assert message in failed.err
    assert failed.out == ""
    assert not list(Path().iterdir())


def test_the_playground_needs_a_screen(run):
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    before = pyplot.get_fignums()
    (line,) = run("playground", status=2).err.splitlines()
    assert line.startswith("error: the playground needs a window")
    assert pyplot.get_fignums() == before
