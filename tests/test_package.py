"""The public names, what importing costs, and the progress bars that every layer shares."""

import subprocess
import sys
import threading
from graphlib import TopologicalSorter

import grimp
import pytest

import gramian
from gramian.runtime.progress import progress_bar


@pytest.mark.parametrize("name", gramian.__all__)
def test_public_names_resolve(name):
    assert getattr(gramian, name) is not None
    assert name in dir(gramian)


def test_an_unknown_name_is_an_attribute_error():
    assert not hasattr(gramian, "SVM")


def test_no_files_import_one_another_in_a_circle():
    graph = grimp.build_graph("gramian", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # its error names any circle
    assert order.index("gramian.cli.app") < order.index("gramian.cli.process")


def test_help_and_silent_bars_load_nothing_heavy():
    script = """
import sys
from gramian.cli.app import main
from gramian.runtime.progress import progress_bar
main(["--help"])
with progress_bar("silent", enabled=False) as report:
    report(0.5)
print({"numba", "numpy", "rich", "scipy", "sklearn"} & set(sys.modules))
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (process.stdout.splitlines()[-1], process.stderr) == ("set()", "")


def test_nested_and_concurrent_bars_each_leave_one_line(capsys):
    both_open = threading.Barrier(2)

    def work(name):
        with progress_bar(name) as report:
            both_open.wait(10)
            report(0.5)

    with progress_bar("[outer]"):
        other = threading.Thread(target=work, args=["first"])
        other.start()
        work("second")
        other.join()
    out, err = capsys.readouterr()
    assert sorted(line.split()[0] for line in err.splitlines()) == ["[outer]", "first", "second"]
    assert (err.count("100%"), out) == (3, "")


def test_an_interrupted_bar_closes_where_it_stood(capsys):
    def work():
        with progress_bar("Fitting") as report:
            report(0.25)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        work()
    assert "25%" in capsys.readouterr().err
