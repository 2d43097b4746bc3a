"""The classes of an image's pixels, as a map."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from gramian.report import style

_MOST_IN_LEGEND = 40


def class_map(
    indices: ArrayLike, classes: Sequence[object], ax: Axes | None = None, *, legend: bool = True
) -> Axes:
    """Colour each pixel by its index into `classes`; -1 is no data, and is left white.

    The legend names the classes that appear or, of very many, the 40 that cover most.

    Returns
    -------
    ax : the Matplotlib axes that were drawn on.

    Examples
    --------
    >>> ax = gramian.plot.class_map([[0, 0, 1], [-1, 1, 1]], ["corn", "oats"])
    """
    indices = np.asarray(indices)
    if indices.ndim != 2 or indices.dtype.kind not in "iu" or not indices.size:
        raise ValueError("a class map is a height x width array of whole numbers")
    if indices.min() < -1 or indices.max() >= len(classes):
        raise ValueError(
            f"a map of {len(classes)} classes holds indices from -1 to {len(classes) - 1}, "
            f"but this one has {indices.min()} to {indices.max()}"
        )
    ax = style.axes(ax)
    colours = style.colours(len(classes))
    palette = np.round(255 * to_rgba_array([*colours, "white"])).astype(np.uint8)
    # Blending neighbours would make the colours of other classes.
    ax.imshow(palette[indices], interpolation="none")
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_color(style.FAINT)
    areas = np.bincount(indices[indices >= 0].astype(np.intp), minlength=len(classes))
    present = np.count_nonzero(areas)
    if legend and present:
        shown = np.sort(np.argsort(-areas, kind="stable")[: min(present, _MOST_IN_LEGEND)])
        names = style.literals(classes, 22 if len(shown) <= 10 else 19)
        key = style.legend_below(
            ax, [Patch(color=colours[at]) for at in shown], [names[at] for at in shown], drop=4
        )
        if present > len(shown):
            key.set_title(f"The {len(shown)} largest of {present} classes")
            key.get_title().set_fontsize(8)
    return ax
