"""Where one model goes wrong: confused classes, misread images, missed targets."""

from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, PowerNorm
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from gramian.report import style

MOST_CONFUSED, _N_WORST = 26, 9
_MOST_COUNTED, _MOST_DOTS, _N_CELLS, _LARGEST_SIDE = 12, 1000, 60, 128


def _paired(y_true: ArrayLike, y_pred: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    truth, predicted = np.asarray(y_true), np.asarray(y_pred)
    if truth.ndim != 1 or truth.shape != predicted.shape or not len(truth):
        raise ValueError(
            "give one true and one predicted value a row; "
            f"these have shapes {truth.shape} and {predicted.shape}"
        )
    return truth, predicted


def _indexed(
    y_true: ArrayLike, y_pred: ArrayLike, names: Sequence[object] | None
) -> tuple[np.ndarray, np.ndarray, Sequence[object]]:
    """Both as indices into the names."""
    truth, predicted = _paired(y_true, y_pred)
    if isinstance(truth[0], str) != isinstance(predicted[0], str):
        raise ValueError("the true and predicted labels must both be text or both be numbers")
    both = np.concatenate([truth, predicted])
    if names is None:
        labels, both = np.unique(both, return_inverse=True)
        names = labels.tolist()
    elif both.dtype.kind not in "iu" or both.min() < 0 or both.max() >= len(names):
        raise ValueError(f"with {len(names)} names, labels must be 0 to {len(names) - 1}")
    truth, predicted = both.astype(np.intp).reshape(2, -1)
    return truth, predicted, names


def confusion(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    ax: Axes | None = None,
    *,
    names: Sequence[object] | None = None,
) -> Axes:
    """True classes down and predicted across, shaded by their share of the true class.

    With `names`, the labels are indices into it. Of more than 26 classes, the 9 that take part
    in most mistakes are shown. Counts too long for their cells become percentages.

    Returns
    -------
    ax : the Matplotlib axes that were drawn on.

    Examples
    --------
    >>> ax = gramian.plot.confusion(["cat", "cat", "dog"], ["cat", "dog", "dog"])
    """
    truth, predicted, names = _indexed(y_true, y_pred, names)
    ax = style.axes(ax)
    shown, title = np.arange(len(names)), "True class"
    if len(names) > MOST_CONFUSED:
        wrong = truth != predicted
        involved = np.bincount(np.append(truth[wrong], predicted[wrong]), minlength=len(names))
        shown = np.sort(np.argsort(-involved, kind="stable")[:_N_WORST])
        title = f"True class ({_N_WORST} of {len(names)})"
    n = len(shown)
    places = np.full(len(names), n)  # the classes not shown share a last row and column
    places[shown] = np.arange(n)
    counts = np.bincount(places[truth] * (n + 1) + places[predicted], minlength=(n + 1) ** 2)
    counts = counts.reshape(n + 1, n + 1)[:n]
    shares = (counts / np.maximum(1, counts.sum(axis=1, keepdims=True)))[:, :n]
    # The root makes a few per cent of mistakes visible beside a full diagonal.
    shade: dict[str, Any] = {"cmap": "Blues", "norm": PowerNorm(0.5, 0, 1)}
    ax.imshow(np.ma.masked_equal(shares, 0), interpolation="none", **shade)
    down = across = style.literals([names[at] for at in shown.tolist()], 20 if n <= 7 else 16)
    widest = max(map(style.width_of, down))
    if (widest + 1) * n > (40 if widest <= 3 else 30):
        if widest <= 3:
            ax.tick_params("x", labelrotation=90)
        else:
            across = list(ascii_uppercase[:n])
            down = [f"{name}\u200e · {key}" for name, key in zip(down, across, strict=True)]
    unit = ""
    if n <= _MOST_COUNTED:
        # About 50 digits fit across a figure, names included.
        room = (50 - max(map(style.width_of, down))) // n
        unit = _write_cells(ax, counts[:, :n], shares, room)
    ax.set_xticks(range(n), across)
    ax.set_yticks(range(n), down)
    ax.tick_params(length=0, labelsize=8 if n <= 18 else 7)
    ax.set(xlabel=f"Predicted{unit}", ylabel=title)
    ax.spines[:].set_color(style.FAINT)
    return ax


def _write_cells(ax: Axes, counts: np.ndarray, shares: np.ndarray, room: int) -> str:
    """Write the counts or, if they have more digits than `room`, the shares. Returns the unit."""
    crowded = len(str(counts.max())) > room
    for row, column in np.argwhere(counts).tolist():
        share = shares[row, column]
        percent = "<1" if share < 0.01 else ">99" if 0.99 < share < 1 else f"{100 * share:.0f}"
        ax.text(
            column,
            row,
            percent if crowded else str(counts[row, column]),
            color="white" if share > 0.4 else style.INK,
            size=8 if len(counts) <= 5 else 7,
            ha="center",
            va="center",
            in_layout=False,
        )
    return " (% of true class)" if crowded else " (counts)"


def montage(
    images: ArrayLike,
    y_true: ArrayLike,
    y_pred: ArrayLike,
    ax: Axes | None = None,
    *,
    names: Sequence[object] | None = None,
) -> Axes:
    """The misclassified ones of `images` (rows x height x width), each over "true → predicted".

    With `names`, the labels are indices into it. Of more than four rows, a spread is shown.

    Returns
    -------
    ax : the Matplotlib axes that were drawn on.

    Examples
    --------
    >>> images = gramian.datasets.load_digits().X[:3].reshape(3, 20, 20)
    >>> ax = gramian.plot.montage(images, [0, 0, 0], [0, 6, 8])
    """
    truth, predicted, names = _indexed(y_true, y_pred, names)
    images = np.asarray(images)
    if images.ndim != 3 or len(images) != len(truth):
        raise ValueError(
            f"the images have shape {images.shape}; reshape them to {len(truth)} x height x width"
        )
    ax = style.axes(ax)
    ax.set_axis_off()
    wrong = np.flatnonzero(truth != predicted)
    if not len(wrong):
        ax.text(0.5, 0.5, "No image is misclassified", ha="center", transform=ax.transAxes)
        return ax
    labels = style.literals(names, 14)
    widest = max(map(style.width_of, labels))
    brief, n_columns = widest <= 2, 6 if widest <= 2 else 4 if widest <= 9 else 3
    n_shown = min(len(wrong), 4 * n_columns)
    wrong = wrong[np.linspace(0, len(wrong) - 1, n_shown).round().astype(int)]
    step = -(-max(images.shape[1:]) // _LARGEST_SIDE)
    tiles = images[wrong, ::step, ::step].astype(float)
    # In units of a column's width.
    height = 0.9 * min(1.5, tiles.shape[1] / tiles.shape[2])
    width, pitch = (
        height * tiles.shape[2] / tiles.shape[1],
        height + (0.4 if brief else 0.12 * n_columns),
    )
    shade: dict[str, Any] = {"cmap": "gray", "vmin": np.nanmin(tiles), "vmax": np.nanmax(tiles)}
    for at, (row, tile) in enumerate(zip(wrong, tiles, strict=True)):
        x, y = at % n_columns + 0.5, at // n_columns * pitch
        extent = (x - width / 2, x + width / 2, y + height, y)
        ax.imshow(tile, extent=extent, interpolation="none", **shade)
        # U+200E keeps the order of names in right-to-left scripts.
        true, claimed = labels[truth[row]], f"→ {labels[predicted[row]]}"
        for line, text in enumerate([f"{true}\u200e {claimed}"] if brief else [true, claimed]):
            ax.text(
                x,
                y + height + n_columns * (0.012 + 0.042 * line),
                text,
                ha="center",
                va="top",
                size=8,
            )
    ax.set(xlim=(0, n_columns), ylim=(-(-len(wrong) // n_columns) * pitch, 0))
    return ax


def predicted_against_true(y_true: ArrayLike, y_pred: ArrayLike, ax: Axes | None = None) -> Axes:
    """A regression's predictions against the targets; perfect ones lie on the diagonal.

    Returns
    -------
    ax : the Matplotlib axes that were drawn on.

    Examples
    --------
    >>> ax = gramian.plot.predicted_against_true([1.0, 2.0, 3.0], [1.1, 1.8, 3.2])
    """
    truth, predicted = _paired(y_true, y_pred)
    ax = _cloud(truth.astype(float), predicted.astype(float), ax)
    ends = [np.nanmin(truth), np.nanmax(truth)]
    ax.plot(ends, ends, color=style.INK, linewidth=0.8)
    ax.set(xlabel="True value", ylabel="Predicted value")
    return ax


def residuals(y_true: ArrayLike, y_pred: ArrayLike, ax: Axes | None = None) -> Axes:
    """What a regression missed (true less predicted) against its predictions.

    Returns
    -------
    ax : the Matplotlib axes that were drawn on.

    Examples
    --------
    >>> ax = gramian.plot.residuals([1.0, 2.0, 3.0], [1.1, 1.8, 3.2])
    """
    truth, predicted = (values.astype(float) for values in _paired(y_true, y_pred))
    ax = _cloud(predicted, truth - predicted, ax)
    ax.axhline(0, color=style.INK, linewidth=0.8)
    ax.set(xlabel="Predicted value", ylabel="True less predicted")
    return ax


def _cloud(x: np.ndarray, y: np.ndarray, ax: Axes | None) -> Axes:
    """A dot a row or, where dots would pile up, cells shaded by how many rows they hold."""
    if not (np.isfinite(x).all() and np.isfinite(y).all()):
        raise ValueError("the true or predicted values hold NaN or infinity; leave those rows out")
    ax = style.axes(ax)
    if len(x) <= _MOST_DOTS:
        ax.plot(x, y, "o", color=style.colours(1)[0], markersize=3, markeredgewidth=0, alpha=0.55)
    else:
        (columns, across), (rows, up) = _cells(x), _cells(y)
        counts = np.bincount(rows * _N_CELLS + columns, minlength=_N_CELLS**2)
        most = int(counts.max())
        ax.use_sticky_edges = False
        ax.imshow(
            np.ma.masked_equal(counts.reshape(_N_CELLS, -1), 0),
            cmap="Blues",
            norm=LogNorm(most**-0.5 / 2, most),  # one row is still visible
            extent=(*across, *up),
            origin="lower",
            aspect="auto",
            interpolation="none",
        )
        ax.autoscale()
    ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    style.tidy(ax, None)
    return ax


def _cells(values: np.ndarray) -> tuple[np.ndarray, tuple[float, float]]:
    low, span = values.min(), np.ptp(values) or max(1, abs(values[0]))
    cells = np.minimum((values - low) * (_N_CELLS / span), _N_CELLS - 1).astype(np.intp)
    return cells, (low, low + span)
