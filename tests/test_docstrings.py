"""Every example in a docstring runs, and every public name has one and says what it returns."""

import doctest
import inspect
import pkgutil
import re
from annotationlib import Format
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import gramian

SOURCE = Path(gramian.__file__).parent
WITH_EXAMPLES = [
    ".".join(("gramian", *path.relative_to(SOURCE).with_suffix("").parts)).removesuffix(".__init__")
    for path in sorted(SOURCE.rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]

# What the manual shows besides the contents of `__all__`.
INNER_NAMES = (
    "comparison.results.Comparison",
    "io.gallery_file.edit_gallery",
    "report.page.write_report",
    "studies.class_maps.save_class_map",
    "studies.digits.report_digits",
    "studies.digits.run_digits",
    "studies.enrolment.enroll",
    "studies.enrolment.remove",
    "studies.iris.draw_iris",
    "studies.iris.run_iris",
    "studies.recognition.evaluate_gallery",
    "studies.scenes.split_scene",
    "studies.xor.draw_xor",
    "studies.xor.run_xor",
)


def public_members():
    modules = gramian, gramian.datasets, gramian.metrics, gramian.plot
    names = [f"{module.__name__}.{name}" for module in modules for name in module.__all__]
    for name in *names, *(f"gramian.{name}" for name in INNER_NAMES):
        member = pkgutil.resolve_name(name)
        if callable(member):
            yield pytest.param(member, id=name)


def has_section(member, title):
    return re.search(rf"^({title})\n-+$", inspect.getdoc(member) or "", re.MULTILINE) is not None


def own_methods(cls):
    """The public methods that Gramian wrote, and not scikit-learn."""
    for name in dir(cls):
        method = inspect.getattr_static(cls, name)
        method = getattr(method, "fn", method)  # one that is offered only with some parameters
        if (
            name[0] != "_"
            and inspect.isfunction(method)
            and method.__module__.startswith("gramian")
        ):
            yield method


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_examples_in_docstrings_run(name, tmp_path, monkeypatch):
    plt.switch_backend("agg")
    found = doctest.DocTestFinder().find(
        import_module(name), extraglobs={"gramian": gramian, "np": np}
    )
    runner, report = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS), []
    for test in (test for test in found if test.examples):
        (folder := tmp_path / test.name).mkdir()
        monkeypatch.chdir(folder)
        runner.run(test, out=report.append)
        plt.close("all")
    assert not runner.failures, "".join(report)
    assert runner.tries


@pytest.mark.parametrize("member", list(public_members()))
def test_a_public_name_has_an_example_and_says_what_it_returns(member):
    assert has_section(member, "Examples")
    silent = [
        function.__qualname__
        for function in (own_methods(member) if inspect.isclass(member) else [member])
        if inspect.signature(function, annotation_format=Format.STRING).return_annotation
        not in ("None", "NoReturn")
        and not has_section(function, "Returns|Yields")
    ]
    assert not silent
