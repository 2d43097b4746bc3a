"""The report as a file."""

import re
import subprocess
import sys
from dataclasses import replace

import matplotlib
import numpy as np
import pytest

import gramian
from gramian.report.page import write_report
from gramian.report.records import Findings, Outcome
from gramian.report.shell import Figures, Picture, Section, write_page


def regression(n_rows=50):
    truth = np.linspace(0, 1, n_rows)
    scores = {"r2": 0.9, "r2_interval": [0.85, 0.95], "rmse": 51234.5, "mae": 0.02}
    outcome = Outcome("svm", scores=scores, truth=truth, predicted=truth**2)
    return Findings("Prices", "It fits.", [outcome], None)


def written(findings, tmp_path):
    write_report(findings, tmp_path / "report.html")
    return (tmp_path / "report.html").read_text(encoding="utf-8")


def headings(page):
    return re.findall("<h2>(.*)</h2>", page)


def test_a_regression_has_its_own_figures_and_no_empty_sections(tmp_path):
    page = written(regression(), tmp_path)
    assert headings(page) == ["Scores", "Predictions and residuals", "To repeat this"]
    assert re.findall("<td[^>]*>(.*)</td>", page) == ["0.900", "0.850 to 0.950", "51,234", "0.02"]
    assert f"Gramian&nbsp;{gramian.__version__}" in page


def test_scores_that_are_undefined_or_failed_leave_a_page(tmp_path):
    scores = {"r2": None, "r2_interval": None, "rmse": 0.5}
    outcomes = [Outcome("a", scores=scores), Outcome("b", scores=scores), Outcome("c", "too big")]
    page = written(replace(regression(), outcomes=outcomes), tmp_path)
    assert "c failed: too big" in page
    assert "<svg" not in page
    assert "None" not in page


def test_a_few_mistakes_are_not_rounded_to_none(tmp_path):
    findings = Findings("", "", [Outcome("svm", scores={"accuracy": 0.99999})], ["a", "b"])
    assert ">99.999%<" in written(findings, tmp_path)


def test_the_users_settings_neither_change_the_report_nor_are_changed(tmp_path):
    plain = written(regression(), tmp_path)
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "red", "font.size": 30}):
        before = matplotlib.rcParams.copy()
        assert written(regression(), tmp_path) == plain
        assert dict.__eq__(matplotlib.rcParams, before)


def test_no_pyplot_is_loaded(tmp_path):
    code = (
        "import sys, gramian.plot, gramian.report.page\n"
        "from gramian.report.shell import *\n"
        "picture = Picture('', lambda ax: gramian.plot.cost_curves([2, 1], ax))\n"
        "write_page('a.html', '', '', [Section('', [Figures([picture], '')])])\n"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, timeout=60)


def test_a_failure_leaves_the_earlier_report(tmp_path):
    path = tmp_path / "report.html"
    path.write_text("earlier")
    with pytest.raises(ZeroDivisionError):
        write_page(path, "", "", [Section("", [Figures([Picture("", lambda ax: 1 / 0)], "")])])
    assert path.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [path]


def test_the_size_does_not_grow_with_the_rows(tmp_path):
    assert len(written(regression(1_000_000), tmp_path)) < 40_000
