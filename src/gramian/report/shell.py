"""A page of text, tables and figures as one HTML file that needs nothing else."""

import io
import platform
import re
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

import matplotlib.style
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

import gramian
from gramian.io.atomic import check_output, replacing
from gramian.report.style import INK, MUTED

# In points. A phone shows this width at full size, so a figure's text is never scaled down.
_WIDTH, _PAD = 256, 3
_LOOK: dict[Any, Any] = {
    "svg.fonttype": "none",  # real text, so the browser's fonts supply every script
    "font.size": 8.5,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "axes.titley": 1.0,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
}
_LIBRARIES = ("NumPy", "SciPy", "scikit-learn", "Numba", "Matplotlib")
_ONE_AT_A_TIME = threading.Lock()  # Matplotlib's settings are global


@dataclass(frozen=True)
class Picture:
    """`draw` fills the axes that it is given, which are at most `height` inches high."""

    title: str
    draw: Callable[[Axes], object]
    height: float = 2.1


@dataclass(frozen=True)
class Figures:
    """Pictures of one kind, side by side where there is room, and how to read them."""

    pictures: list[Picture]
    caption: str


@dataclass(frozen=True)
class Table:
    """Each row begins with its name. On a phone, a `stacked` table has one card a row.

    `wordy` names the columns that hold words; the others are aligned as numbers.
    """

    header: list[str]
    rows: list[list[str]]
    caption: str = ""
    stacked: bool = False
    wordy: tuple[str, ...] = ()


@dataclass(frozen=True)
class Facts:
    """Short statements by heading."""

    entries: dict[str, str]


@dataclass(frozen=True)
class Notes:
    """What a reader must not miss."""

    entries: list[str]


@dataclass(frozen=True)
class Section:
    """A bare string is a paragraph. A section with no blocks is left out."""

    heading: str
    blocks: Sequence[str | Figures | Table | Facts | Notes]


def write_page(
    path: str | Path,
    title: str,
    answer: str,
    sections: Sequence[Section],
    *,
    command: str | None = None,
    seed: int | None = None,
) -> None:
    """Write the answer, the sections and what repeats them. All text is escaped."""
    path = Path(path)
    check_output(path)
    templates = Environment(
        loader=PackageLoader("gramian.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    versions = {"Gramian": gramian.__version__, "Python": platform.python_version()}
    numbers = count()
    with _own_look():
        ruler = RendererSVG(1, 1, io.StringIO())
        page = templates.get_template("page.html").render(
            title=title,
            answer=answer,
            sections=[section for section in sections if section.blocks],
            command=command,
            seed=seed,
            versions=versions | {name: version(name) for name in _LIBRARIES},
            kind=lambda block: type(block).__name__,
            svg=lambda picture: _svg(picture, ruler, next(numbers)),
        )
    with replacing(path) as file:
        file.write(page.encode(errors="backslashreplace"))


@contextmanager
def _own_look() -> Iterator[None]:
    with _ONE_AT_A_TIME, matplotlib.style.context(["default", _LOOK]), warnings.catch_warnings():
        # Matplotlib's font only measures the text.
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing|Matplotlib currently does not")
        yield


def _svg(picture: Picture, ruler: RendererSVG, number: int) -> Markup:
    figure = Figure((_WIDTH / 72, picture.height), dpi=72)
    FigureCanvasSVG(figure)
    ax = figure.add_subplot()
    ax.set_position((0.15, 0, 0.8, 1))
    picture.draw(ax)
    frame = _fit(ax, ruler).transformed(figure.dpi_scale_trans.inverted())
    text = io.StringIO()
    # The salt makes identifiers repeatable, and different from those of the other pictures.
    matplotlib.rcParams["svg.hashsalt"] = str(number)
    unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(text, format="svg", bbox_inches=frame, transparent=True, metadata=unsigned)
    drawing = text.getvalue()
    drawing = re.sub(r'<g id="[^"]*"', "<g", drawing[drawing.index("<svg") :])
    drawing = re.sub(r"\n *", " ", drawing).replace("> <", "><")
    # Matplotlib has escaped the text within.
    return Markup(drawing)


def _fit(ax: Axes, ruler: RendererSVG) -> Bbox:
    """Widen the axes until their labels reach the sides, and return a frame that holds it all.

    Unlike Matplotlib's layouts this grows downwards, so a long legend cannot squeeze the plot.
    """
    inner = [*ax.child_axes, *ax.texts]
    labelled = ax.get_tightbbox(ruler, bbox_extra_artists=inner)
    assert labelled is not None
    left = max(0, ax.bbox.x0 - labelled.x0) + _PAD
    right = max(0, labelled.x1 - ax.bbox.x1) + _PAD
    ax.set_position((left / _WIDTH, 0, max(0.25, 1 - (left + right) / _WIDTH), 1))
    legend = ax.get_legend()
    whole = ax.get_tightbbox(ruler, bbox_extra_artists=[*inner, *([legend] if legend else [])])
    assert whole is not None
    return Bbox([[min(0, whole.x0), whole.y0 - _PAD], [max(_WIDTH, whole.x1), whole.y1 + _PAD]])
