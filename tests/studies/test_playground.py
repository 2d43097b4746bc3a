import numpy as np
import pytest
from matplotlib.backend_bases import MouseEvent
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from gramian.playground.model import EXTENT, PRESETS, Sandbox, list_methods
from gramian.playground.window import SIZE, Window
from gramian.studies.methods import Task


class Canvas(FigureCanvasAgg):
    def draw_idle(self):
        """Waits, as a real window's does."""


@pytest.fixture
def window():
    return Window(Canvas(Figure(SIZE, dpi=60)).figure)


def send(window, kind, pixel, button=1):
    canvas = window.figure.canvas
    canvas.callbacks.process(f"{kind}_event", MouseEvent(f"{kind}_event", canvas, *pixel, button))


def click(window, pixel, button=1):
    send(window, "button_press", pixel, button)
    send(window, "button_release", pixel, button)


def place(window, x, y, button=1):
    click(window, window.plane.transData.transform((x, y)), button)


def press(window, *names):
    for name in names:
        click(window, window.buttons[name].ax.transAxes.transform((0.5, 0.5)))


def drag(window, name, share):
    start, end = window.sliders[name].ax.transAxes.transform([(0.5, 0.5), (share, 0.5)])
    send(window, "button_press", start)
    send(window, "motion_notify", end)
    send(window, "button_release", end)


def kinds(window):
    return [artist.get_gid() for artist in window.plane.collections]


def test_clicks_add_and_remove_points(window):
    press(window, "clear")
    assert "Click to add" in window.remark.get_text()
    place(window, -1, 0)
    assert "another class" in window.remark.get_text()
    press(window, "green")
    place(window, 1, 0)
    assert not window.remark.get_visible()
    assert window.attempt.model.predict([[-1, 0], [1, 0]]).tolist() == [0, 2]
    assert {"boundary", "support vectors"} <= set(kinds(window))

    place(window, 2, 2, button=3)
    assert len(window.sandbox.rows()[1]) == 2
    place(window, -1, 0.1, button=3)
    np.testing.assert_allclose(window.sandbox.rows()[0], [[1, 0]], atol=0.02)
    assert "boundary" not in kinds(window)
    press(window, "remove")
    place(window, 1, 0)
    place(window, 1, 0)
    assert "Click to add" in window.remark.get_text()


def test_a_drag_refits_and_repaints_as_a_full_draw_would(window):
    canvas = window.figure.canvas
    canvas.draw()
    before, count = np.array(canvas.buffer_rgba()), len(kinds(window))
    drag(window, "C", 1.1)
    drag(window, "gamma", 0.75)
    assert (window.attempt.model.C, window.attempt.model.gamma) == (1e4, 10)
    assert len(kinds(window)) == count
    assert window.plane.get_xlim() == window.plane.get_ylim() == (-EXTENT, EXTENT)
    quick = np.array(canvas.buffer_rgba())
    canvas.draw()
    assert np.mean(quick != before) > 0.02
    assert np.mean(quick != np.array(canvas.buffer_rgba())) < 0.002


def test_controls_that_do_not_apply_do_nothing(window):
    press(window, "linear")
    drag(window, "gamma", 0.9)
    drag(window, "epsilon", 0.9)
    assert window.sandbox.settings == {**Sandbox().settings, "kernel": "linear"}
    press(window, "rbfnet", "poly")
    drag(window, "n_centers", 0.1)
    assert window.sandbox.settings["kernel"] == "linear"
    assert [name for name, s in window.sliders.items() if s.active] == ["C", "gamma", "n_centers"]
    assert window.attempt.model.n_centers == 4
    assert "centres" in kinds(window)


def test_regression_keeps_its_own_points_and_methods(window):
    press(window, "logistic", "orange", "spirals", "regression", "kfd", "wave")
    assert (window.sandbox.method, window.tool) == ("svm", "blue")
    assert "tube" in kinds(window)
    np.testing.assert_array_equal(
        window.sandbox.rows()[1], PRESETS["regression"]["wave"]()[0][:, 1]
    )
    press(window, "classification")
    assert len(window.attempt.model.classes_) == 3


def test_a_failed_fit_is_a_message_and_the_next_one_works(window):
    press(window, "logistic", "sigmoid")
    assert window.remark.get_text().startswith("The fit failed")
    assert sum(len(dots.get_offsets()) for dots in window.plane.collections) == 100
    press(window, "rbf")
    assert not window.remark.get_visible()


@pytest.mark.parametrize("task", Task)
def test_every_method_learns_the_first_data_set(task):
    sandbox = Sandbox(task)
    for method in filter(sandbox.offers, list_methods()):
        sandbox.method = method
        assert sandbox.fit().model.score(*sandbox.rows()) > 0.85, sandbox.method
    for make in PRESETS[task].values():
        assert np.abs(make()[0]).max() < EXTENT
