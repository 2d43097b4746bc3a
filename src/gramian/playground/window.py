"""The playground's window: a plane to click on, with sliders under it and buttons beside it."""

import textwrap
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backend_bases import MouseButton
from matplotlib.figure import Figure
from matplotlib.widgets import Button, Slider

from gramian.kernels.curves import KERNELS
from gramian.playground.model import (
    CLASSES,
    EXTENT,
    PRESETS,
    Attempt,
    Sandbox,
    list_methods,
)
from gramian.report import style
from gramian.report.boundaries import decision_boundary, regression_tube
from gramian.studies.methods import Task

SIZE = (9.2, 6.6)
_REMOVE = "remove"
_PANEL, _GREYED, _ALARM = "#f3f5f8", "#b9c0c9", "#a33a00"
# The least and greatest value and the step. Those of C and gamma are powers of ten.
_RANGES = {
    "C": (-2, 4, 0.05),
    "gamma": (-2, 2, 0.05),
    "epsilon": (0, 1, 0.01),
    "n_centers": (1, 30, 1),
}
_LOGARITHMIC = ("C", "gamma")
_KEY = """\
Rings: support vectors
Crosses: an RBF network's centres
Dashes: an SVM's margin or tube,
or an LS-SVM's 95% interval"""


def open_playground() -> None:
    """Show the window until it is closed. Raises ValueError if none can be shown."""
    from matplotlib import pyplot

    problem = (
        "the playground needs a window, and none can be opened; run it on a desktop or over "
        "ssh -X, with Python's tkinter or PyQt6 installed"
    )
    try:
        with matplotlib.rc_context({"toolbar": "none"}):
            figure = pyplot.figure("Gramian playground", figsize=SIZE)
    except ImportError:
        raise ValueError(problem) from None
    try:
        canvas: Any = figure.canvas
        if canvas.required_interactive_framework is None:
            raise ValueError(problem)
        # Matplotlib's own keys would rescale the plane.
        canvas.mpl_disconnect(canvas.manager.key_press_handler_id)
        _window = Window(figure)  # named because Matplotlib holds its callbacks weakly
        pyplot.show(block=True)
    finally:
        pyplot.close(figure)


class Window:
    """Fills `figure` with the controls of a `Sandbox`, and refits whenever one of them changes."""

    def __init__(self, figure: Figure) -> None:
        self.figure, self.sandbox, self.tool = figure, Sandbox(), CLASSES[0]
        self.attempt, self._on_screen = Attempt(), False
        columns = figure.add_gridspec(1, 2, width_ratios=[2.15, 1])
        self._stage, self._panel = (figure.add_subfigure(columns[at]) for at in range(2))
        self._stage.set_facecolor("white")
        self._panel.set_facecolor(_PANEL)
        self.plane = self._stage.add_axes((0.04, 0.215, 0.92, 0.725))
        self.plane.set(xlim=(-EXTENT, EXTENT), ylim=(-EXTENT, EXTENT))
        self.plane.spines[:].set_color(_GREYED)
        self.plane.xaxis.set_visible(False)
        self.plane.yaxis.set_visible(False)
        self.summary = self._stage.text(0.04, 0.958, "", color=style.INK, size=11)
        box = {"boxstyle": "round,pad=0.6", "fc": "white", "ec": _GREYED}
        self.remark = self._stage.text(0.5, 0.905, "", ha="center", va="top", bbox=box, zorder=9)
        self.sliders = {name: self._slider(name, row) for row, name in enumerate(_RANGES)}

        self.buttons: dict[str, Button] = {}
        self._top, sandbox = 0.958, self.sandbox
        self._group("Task", list(Task), lambda name: sandbox.choose_task(Task(name)), 2)
        self._group("Method", list_methods(), partial(setattr, sandbox, "method"))
        self._group("Kernel", [*KERNELS], lambda name: sandbox.settings.update(kernel=name))
        self._group("A click adds (a right click removes)", [*CLASSES, _REMOVE], self._take, 4)
        top = self._top
        for presets in PRESETS.values():  # in the same place: only the task's own are shown
            self._top = top
            self._group("Data" * (presets is PRESETS[sandbox.task]), presets, sandbox.load, 4)
        self._top += 0.05
        self._group("", ["clear"], lambda _: sandbox.clear(), 1)
        self._panel.text(0.07, 0.03, _KEY, color=style.MUTED, size=9, linespacing=1.6)

        figure.canvas.mpl_connect("button_press_event", self._click)
        figure.canvas.mpl_connect("draw_event", lambda _: setattr(self, "_on_screen", True))
        self._refit()
        self._show_controls()

    def _slider(self, name: str, row: int) -> Slider:
        (low, high, step), value = _RANGES[name], self.sandbox.settings[name]
        ax = self._stage.add_axes((0.17, 0.155 - 0.043 * row, 0.7, 0.035))
        start = np.log10(value) if name in _LOGARITHMIC else value
        slider = Slider(
            ax,
            name,
            low,
            high,
            valinit=start,
            valstep=step,
            initcolor="none",
            track_color=style.FAINT,
        )
        slider.drawon = False  # `_redraw` is quicker
        slider.valtext.set_text(f"{value:g}")

        def slide(position: float) -> None:
            value = float(f"{10**position:.2g}") if name in _LOGARITHMIC else round(position, 2)
            self.sandbox.settings[name] = int(value) if name == "n_centers" else float(value)
            slider.valtext.set_text(f"{value:g}")
            self._refit()
            self._redraw()

        slider.on_changed(slide)
        return slider

    def _group(
        self, title: str, names: Iterable[str], act: Callable[[str], Any], columns: int = 3
    ) -> None:
        def press(name: str, _event: Any) -> None:
            act(name)
            self._refit()
            self._show_controls()

        self._panel.text(0.07, self._top, title, color=style.MUTED, size=9.5)
        width = 0.88 / columns
        for at, name in enumerate(map(str, names)):
            bottom = self._top - 0.06 - 0.054 * (at // columns)
            ax = self._panel.add_axes((0.07 + width * (at % columns), bottom, width - 0.02, 0.046))
            ax.spines[:].set_color(style.FAINT)
            self.buttons[name] = button = Button(ax, name, useblit=False)
            button.label.set_fontsize(9.5)
            button.on_clicked(partial(press, name))
        self._top = bottom - 0.048

    def _take(self, tool: str) -> None:
        self.tool = tool

    def _click(self, event: Any) -> None:
        if event.inaxes is not self.plane:
            return
        if event.button == MouseButton.RIGHT or self.tool == _REMOVE:
            self.sandbox.remove(event.xdata, event.ydata)
        elif event.button == MouseButton.LEFT:
            self.sandbox.add(event.xdata, event.ydata, CLASSES.index(self.tool))
        self._refit()
        self._redraw()

    def _show_controls(self) -> None:
        """Light what is chosen, and grey out what does not apply."""
        sandbox, applying = self.sandbox, self.sandbox.in_effect()
        greyed = {name for name in list_methods() if not sandbox.offers(name)}
        greyed.update(() if "kernel" in applying else KERNELS)
        if sandbox.task == Task.REGRESSION:
            greyed.update(CLASSES[1:])
            self.tool = CLASSES[0] if self.tool in greyed else self.tool
        hidden = {name for task, own in PRESETS.items() if task != sandbox.task for name in own}
        chosen = {sandbox.task, sandbox.method, applying.get("kernel"), self.tool}
        tints = dict(zip(CLASSES, style.colours(len(CLASSES)), strict=True))
        for name, button in self.buttons.items():
            own = tints.get(name, style.INK)
            face, ink = (own, "white") if name in chosen else ("white", own)
            face, ink = (_PANEL, _GREYED) if name in greyed else (face, ink)
            button.color = button.hovercolor = face
            button.ax.set(facecolor=face, visible=name not in hidden)
            button.label.set_color(ink)
            button.set_active(name not in greyed | hidden)
        for name, slider in self.sliders.items():
            slider.set_active(name in applying)
            slider.poly.set_color(style.colours(1)[0] if slider.active else style.FAINT)
            for text in slider.label, slider.valtext:
                text.set_color(style.INK if slider.active else _GREYED)
        self.figure.canvas.draw_idle()

    def _refit(self) -> None:
        try:
            self._wipe()
            self.attempt = self.sandbox.fit()
            self._plot(self.attempt.model)
        except Exception as error:  # whatever went wrong, the next click may put it right
            self._wipe()
            self.attempt = Attempt(remark=f"The fit failed: {error}")
            self._plot(None)
        self.summary.set_text(self.attempt.summary)
        remark = textwrap.fill(self.attempt.remark, 64, max_lines=5)
        colour = _ALARM if self.attempt.model else style.INK
        self.remark.set(text=remark, visible=bool(remark), color=colour, parse_math=False)

    def _wipe(self) -> None:
        # Clearing the axes would rebuild their ticks, which takes longer than the fit.
        for artist in *self.plane.collections, *self.plane.lines, *self.plane.patches:
            artist.remove()

    def _plot(self, model: Any) -> None:
        regression, k = self.sandbox.task == Task.REGRESSION, len(CLASSES)
        if model is None:
            places, labels = self.sandbox.points[self.sandbox.task]
            colours = [style.MUTED] * k if regression else style.colours(k)
            for at, (colour, marker) in enumerate(zip(colours, style.markers(k), strict=True)):
                x, y = places[labels == at].T
                self.plane.scatter(x, y, c=colour, marker=marker, ec="white")
        elif regression:
            regression_tube(model, *self.sandbox.rows(), self.plane, legend=False)
        else:
            X, y = self.sandbox.rows()
            decision_boundary(model, X, y, self.plane, classes=range(k), legend=False)

    def _redraw(self) -> None:
        """Repaint the plane and sliders alone, since the buttons take longer to draw than they."""
        canvas = self.figure.canvas
        if self._on_screen and canvas.supports_blit:
            self.figure.draw_artist(self._stage)
            canvas.blit(self._stage.bbox)
        else:
            canvas.draw_idle()
