"""XOR: no line separates it, but a plane does after a lift to 3-D, and so does a kernel."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.linear_model import Perceptron
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import gramian
from gramian.report import style
from gramian.report.boundaries import decision_boundary

_CORNERS = np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]])
_CLASSES = np.array(["same signs", "opposite signs"])
LINE, PLANE, KERNEL = "Perceptron", "Perceptron after the lift", "RBF SVM"


def make_xor(n_points: int = 400, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Four round clouds, one in each quadrant, and their labels: 1 where the signs differ."""
    rng, quadrant = np.random.default_rng(seed), np.arange(n_points) % 4
    # Folded so that no point strays across an axis, where its label would be wrong.
    sizes = 0.2 + np.abs(rng.normal(0.8, 0.33, (n_points, 2)))
    return sizes * _CORNERS[quadrant], quadrant % 2


def lift(X: np.ndarray) -> np.ndarray:
    """(x1, x2) becomes (x1, x2, x1 x2)."""
    return np.column_stack([X, X[:, 0] * X[:, 1]])


@dataclass(frozen=True)
class XorStudy:
    """The models are fitted to `X` and `y`; `right` counts their successes on the other rows."""

    X: np.ndarray
    y: np.ndarray
    n_held_out: int
    models: dict[str, Any]
    right: dict[str, int]


def run_xor(seed: int = 0) -> XorStudy:
    """Fit the three models to 300 of 400 points, and score them on the rest.

    Returns
    -------
    study : the points, the fitted `models`, and how many held-out points each got `right`.

    Examples
    --------
    >>> run_xor().right["RBF SVM"]
    100
    """
    X, labels = make_xor(seed=seed)
    X, X_held, y, y_held = train_test_split(X, _CLASSES[labels], stratify=labels, random_state=seed)
    models = {
        LINE: Perceptron(random_state=seed),
        PLANE: make_pipeline(FunctionTransformer(lift), Perceptron(random_state=seed)),
        KERNEL: gramian.SVC(C=10),
    }
    right = {
        name: int(np.sum(model.fit(X, y).predict(X_held) == y_held))
        for name, model in models.items()
    }
    return XorStudy(X, y, len(y_held), models, right)


def draw_xor(study: XorStudy) -> Figure:
    """The three models side by side, over their training points.

    Returns
    -------
    figure : a Matplotlib figure.

    Examples
    --------
    >>> len(draw_xor(run_xor()).axes)
    3
    """
    figure = Figure((14.5, 5.4), layout="constrained")
    stories = {
        LINE: "No line separates XOR",
        PLANE: "Lifted by $x_1 x_2$, a plane does",
        KERNEL: "A kernel does it without the lift",
    }
    for at, (name, story) in enumerate(stories.items(), 1):
        if name == PLANE:
            ax = figure.add_subplot(1, 3, at, projection="3d", computed_zorder=False)
            _draw_lift(ax, study)
        else:
            ax = figure.add_subplot(1, 3, at)
            decision_boundary(study.models[name], study.X, study.y, ax, classes=list(_CLASSES))
        score = f"{name}: {study.right[name] / study.n_held_out:.0%} on held-out points"
        ax.set(xlabel="$x_1$", ylabel="$x_2$", title=f"{story}\n{score}")
        ax.title.set_fontsize(11)
    return figure


def _draw_lift(ax: Any, study: XorStudy) -> None:
    lifted, perceptron = lift(study.X), study.models[PLANE][-1]
    (a, b, c), bias = perceptron.coef_[0], perceptron.intercept_[0]
    x1, x2 = np.meshgrid([-2.1, 2.1], [-2.1, 2.1])
    ax.plot_surface(
        x1, x2, -(a * x1 + b * x2 + bias) / c, color=style.MUTED, alpha=0.3, shade=False, zorder=2
    )
    # Seen from above, the first class lies in front of the plane and the second behind it.
    for label, colour, marker, layer in zip(
        _CLASSES, style.colours(2), style.markers(2), (3, 1), strict=True
    ):
        looks = {"marker": marker, "ec": "white", "lw": 0.4, "depthshade": False, "zorder": layer}
        ax.scatter(*lifted[study.y == label].T, s=22, color=colour, **looks)
    ticks = [-2, 0, 2]
    ax.set(zlabel="$x_1 x_2$", xticks=ticks, yticks=ticks, zticks=ticks)
    ax.view_init(elev=12, azim=-80)
    ax.set_box_aspect((1, 1, 1), zoom=1.02)
