"""What all figures share: axes, colours, markers, users' text, legends and saving."""

import colorsys
import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.ticker import NullLocator
from matplotlib.transforms import ScaledTranslation, blended_transform_factory

from gramian.io.atomic import replacing

INK, MUTED, FAINT = "#1c2430", "#5b6573", "#e2e6eb"
# Okabe and Ito's colours and some of Paul Tol's.
_PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#332288"),
    *("#ddcc77", "#882255", "#f0e442", "#000000", "#999999"),
)
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "*", "p")
_DASHES = ("-", "--", "-.", ":")
# Linear RGB as seen with all cones, without L cones and without M cones (Vienot et al. 1999).
_VISIONS = np.array(
    [
        np.eye(3),
        [[0.112, 0.888, 0], [0.112, 0.888, 0], [0.004, -0.004, 1]],
        [[0.293, 0.707, 0], [0.293, 0.707, 0], [-0.022, 0.022, 1]],
    ]
)


def axes(ax: Axes | None = None) -> Axes:
    """The given axes, or those of a new pyplot figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def colours(n: int) -> list[str]:
    """`n` colours that readers with red-green colour blindness can tell apart too.

    Past the palette, each is the one furthest from all before it, and from white, to the reader
    who sees the least difference. The first colours are the same whatever `n` is.
    """
    if n <= len(_PALETTE):
        return list(_PALETTE[:n])
    steps = np.linspace(0.15, 0.85, 8)
    pool = [
        to_hex(colorsys.hls_to_rgb(hue, lightness, saturation))
        for hue in np.arange(24) / 24
        for lightness in steps
        for saturation in (0.35, 0.65, 0.95)
    ]
    names = ["#ffffff", *_PALETTE, *pool]
    linear = (np.array([list(bytes.fromhex(name[1:])) for name in names]) / 255) ** 2.2
    seen = np.clip(linear @ _VISIONS.transpose(0, 2, 1), 0, 1) ** (1 / 2.2)
    nearest, chosen = np.full(len(names), np.inf), []
    for step in range(min(n + 1, len(names))):
        at = step if step <= len(_PALETTE) else int(nearest.argmax())
        chosen.append(names[at])
        nearest = np.minimum(nearest, np.linalg.norm(seen - seen[:, [at]], axis=2).min(axis=0))
    return list(islice(cycle(chosen[1:]), n))


def markers(n: int) -> list[str]:
    """`n` marker shapes, which tell series apart where colour cannot."""
    return list(islice(cycle(_MARKERS), n))


def lines(n: int) -> list[dict[str, Any]]:
    """Keywords of `Axes.plot` for `n` series that differ in colour, marker and dashes."""
    return [
        {"color": colour, "marker": marker, "linestyle": dashes, "markersize": 4, "linewidth": 1.4}
        for colour, marker, dashes in zip(colours(n), markers(n), cycle(_DASHES))
    ]


def width_of(text: str) -> int:
    """In Latin letters; a Chinese character is as wide as two."""
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def literal(text: object, width: int = 40) -> str:
    """A user's text for Matplotlib: never mathtext, never hidden, and on one short line."""
    plain = "".join(
        " " if unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") else letter
        for letter in str(text)
    )
    if width_of(plain) > width:
        # Long names often differ only at their ends, so the middle goes.
        keep = max(2, (width - 1) * len(plain) // width_of(plain))
        tail = max(1, keep // 3)
        plain = f"{plain[: keep - tail]}…{plain[-tail:]}"
    # A legend leaves out labels that are empty or begin with an underscore.
    lead = "\N{ZERO WIDTH SPACE}" if plain[:1] in ("", "_") else ""
    return lead + plain.replace("$", r"\$")


def literals(names: Iterable[object], width: int = 24) -> list[str]:
    """`literal` of each name. Those that shortening made alike are numbered by position."""
    short = [literal(name, width) for name in names]
    counts = Counter(short)
    return [name if counts[name] == 1 else f"{name} ({at + 1})" for at, name in enumerate(short)]


def tidy(ax: Axes, grid: str | None = "y") -> None:
    """Drop the frame's top and right, and put faint lines behind the "x", "y" or "both" ticks."""
    ax.spines[["top", "right"]].set_visible(False)
    if grid:
        ax.grid(axis=grid, color=FAINT, linewidth=0.7)  # type: ignore[arg-type]
        ax.set_axisbelow(True)


def percentage(share: float, place: object = None) -> str:
    """A tick's label."""
    return f"{100 * share:.6g}%"


def label_scores(axis: Axis, measure: str) -> None:
    """Name an axis of scores. Accuracies read as percentages."""
    axis.set_label_text(literal(measure))
    if "accuracy" in measure.lower():
        axis.set_major_formatter(percentage)


def legend_below(ax: Axes, handles: Sequence[Artist], labels: list[str], drop: float) -> Legend:
    """A legend `drop` points under the axes, where it hides nothing. `labels` are literal."""
    figure: Any = ax.figure
    place = ax.get_subplotspec()
    n_beside = place.get_topmost_subplotspec().get_geometry()[1] if place else 1
    room = figure.bbox.width / figure.dpi * 72 / n_beside
    entry = 4.8 * max(map(width_of, labels), default=0) + 28
    n_rows = max(1, math.ceil(len(labels) / max(1, 0.95 * room // entry)))
    below = ax.transAxes + ScaledTranslation(0, -drop / 72, figure.dpi_scale_trans)
    across = figure.transSubfigure if place and n_beside == 1 else ax.transAxes
    return ax.legend(
        handles,
        labels,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=blended_transform_factory(across, below),
        ncols=max(1, math.ceil(len(labels) / n_rows)),
        frameon=False,
        fontsize=8,
        borderaxespad=0,
        borderpad=0,
        columnspacing=1,
        handletextpad=0.5,
    )


def series(values: Any) -> list[tuple[str, Any, dict[str, Any]]]:
    """The literal name, value and line style of each entry of a mapping, or of one bare array.

    An entry of None is left out but uses up a style, so a method looks the same in every figure.
    """
    named = values if isinstance(values, Mapping) else {"": values}
    entries = zip(literals(named, 36), named.values(), lines(len(named)), strict=True)
    return [entry for entry in entries if entry[1] is not None]


def finish(ax: Axes, values: Any, grid: str = "y") -> Axes:
    """Tidy a plot of `series(values)`, and add a legend if they have names."""
    tidy(ax, grid)
    handles, labels = ax.get_legend_handles_labels()
    if isinstance(values, Mapping) and handles:
        legend_below(ax, handles, labels, drop=36)
    return ax


def log_axis(ax: Axes, which: str, values: np.ndarray) -> None:
    """Make axis "x" or "y" logarithmic, with ticks at a few well-spaced ones of `values`."""
    ax.set(**{f"{which}scale": "log"})
    ticks = list(np.unique(values)[:1])
    longest = max(len(number(value)) for value in values)
    most_gaps = 6.5 if which == "y" else 4.5 if longest < 7 else 3.5
    for value in np.unique(values)[1:]:
        if np.log(value / ticks[-1]) > np.ptp(np.log(values)) / most_gaps:
            ticks.append(value)
    axis = ax.xaxis if which == "x" else ax.yaxis
    axis.set_ticks(ticks, [number(tick) for tick in ticks])
    axis.set_minor_locator(NullLocator())


def number(value: float) -> str:
    """Three significant digits, or every digit of a number in the thousands."""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e7 else f"{value:.3g}"


def save_figure(figure: Figure, path: str | Path) -> None:
    """Write `figure` in the format that the name ends in, or as PNG if it has no ending."""
    path = Path(path)
    ending = path.suffix[1:].lower() or "png"
    if ending not in figure.canvas.get_supported_filetypes():
        raise ValueError(f"cannot draw {path}: end its name in .png, .svg or .pdf")
    with replacing(path) as file:
        figure.savefig(file, format=ending, dpi=150, bbox_inches="tight")
