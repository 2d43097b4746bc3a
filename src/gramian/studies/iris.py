"""One sigmoid neuron, trained by Adam to tell two species of iris apart, after Rivera 2018."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import expit
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

import gramian
from gramian.report import style
from gramian.report.boundaries import probability_surface

_HELD_OUT = 0.2
_SCHEDULE: dict[str, Any] = {"epochs": 1000, "batch_size": 20}


@dataclass(frozen=True)
class IrisStudy:
    """All 100 flowers. The neuron saw none of those that `held_out` marks."""

    X: np.ndarray
    y: np.ndarray
    feature_names: list[str]
    held_out: np.ndarray
    neuron: Any

    @property
    def wrong(self) -> np.ndarray:
        return np.asarray(self.neuron.predict(self.X) != self.y)

    def loss(self, rows: np.ndarray) -> float:
        """The mean cross-entropy of the flowers that `rows` marks."""
        return float(log_loss(self.y[rows], self.neuron.predict_proba(self.X[rows])))


def run_iris(seed: int = 0) -> IrisStudy:
    """Train on the sepals of 80 setosa and versicolor flowers, and hold 20 out.

    Returns
    -------
    study : the flowers, the fitted `neuron`, and a mask of those that it gets `wrong`.

    Examples
    --------
    >>> study = run_iris()
    >>> int(study.wrong[study.held_out].sum()) <= 1
    True
    """
    iris = load_iris()
    chosen = iris.target < 2
    X, y = iris.data[chosen, :2], iris.target_names[iris.target[chosen]]
    rows = np.arange(len(y))
    training, _ = train_test_split(rows, test_size=_HELD_OUT, stratify=y, random_state=seed)
    neuron = gramian.LogisticClassifier(solver="adam", C=np.inf, random_state=seed, **_SCHEDULE)
    neuron.fit(X[training], y[training])
    return IrisStudy(X, y, iris.feature_names[:2], ~np.isin(rows, training), neuron)


def draw_iris(study: IrisStudy) -> Figure:
    """The loss curve, the neuron's plane, its sigmoid, and the flowers that it gets wrong.

    Returns
    -------
    figure : a Matplotlib figure.

    Examples
    --------
    >>> draw_iris(run_iris()).axes[0].get_title()
    'Adam lowers the loss'
    """
    figure = Figure((11, 9.4), layout="constrained")
    _draw_loss(figure.add_subplot(221), study)
    _draw_plane(figure.add_subplot(222, projection="3d", computed_zorder=False), study)
    _draw_sigmoid(figure.add_subplot(223), study)

    ax = probability_surface(study.neuron, study.X, study.y, figure.add_subplot(224))
    _ring(ax, study.X[study.wrong])
    wrong, held_out = study.wrong, study.held_out
    ax.set(xlabel=study.feature_names[0], ylabel=study.feature_names[1])
    ax.set_title(
        f"Misclassified, in rings: {wrong[held_out].sum()} of {held_out.sum()} held out, "
        f"{wrong[~held_out].sum()} of {np.sum(~held_out)} trained on"
    )
    for ax in figure.axes:
        ax.title.set_fontsize(11)
    return figure


def _draw_loss(ax: Axes, study: IrisStudy) -> None:
    curve = study.neuron.loss_curve_
    ax.plot(np.arange(1, len(curve) + 1), curve, color=style.INK, label="training flowers")
    end = study.loss(study.held_out)
    ax.plot(len(curve), end, "D", color=style.colours(4)[3], label="held-out flowers, at the end")
    ax.set(
        title="Adam lowers the loss", xlabel="epoch", ylabel="mean cross-entropy", ylim=(0, None)
    )
    ax.legend(frameon=False)
    style.tidy(ax)


def _draw_plane(ax: Any, study: IrisStudy) -> None:
    (a, b), bias = study.neuron.coef_[0], study.neuron.intercept_[0]
    x1, x2 = np.meshgrid(*np.linspace(study.X.min(axis=0) - 0.2, study.X.max(axis=0) + 0.2, 9).T)
    z = a * x1 + b * x2 + bias
    ax.plot_surface(x1, x2, z, color=style.MUTED, alpha=0.22, shade=False)
    ax.contour(x1, x2, z, [0], colors=style.INK, linewidths=1.5)
    _scatter(ax, study, *study.X.T, study.neuron.decision_function(study.X), depthshade=False)
    equation = f"z = {a:.2f} x_1 {b:+.2f} x_2 {bias:+.2f}"
    ax.set(title=f"The neuron is a plane, ${equation}$", zlabel="$z$")
    ax.set(xlabel=f"$x_1$: {study.feature_names[0]}", ylabel=f"$x_2$: {study.feature_names[1]}")
    ax.locator_params(nbins=4)
    ax.view_init(elev=28, azim=-162)


def _draw_sigmoid(ax: Axes, study: IrisStudy) -> None:
    z = study.neuron.decision_function(study.X)
    along = np.linspace(-1, 1, 200) * max(6, np.abs(z).max())
    ax.plot(along, expit(along), color=style.INK, linewidth=1.2, label="$1 / (1 + e^{-z})$")
    ax.axvline(0, color=style.MUTED, linewidth=0.8, linestyle="--")
    _scatter(ax, study, z, expit(z), zorder=3)
    _ring(ax, np.column_stack([z, expit(z)])[study.wrong])
    ax.set(title="The sigmoid turns $z$ into a probability", xlabel="$z$")
    ax.set_ylabel(f"probability of {study.neuron.classes_[1]}")
    ax.legend(frameon=False, loc="upper left")
    style.tidy(ax)


def _scatter(ax: Any, study: IrisStudy, *coordinates: np.ndarray, **looks: Any) -> None:
    for label, colour, marker in zip(
        study.neuron.classes_, style.colours(2), style.markers(2), strict=True
    ):
        own = (values[study.y == label] for values in coordinates)
        ax.scatter(
            *own, s=32, color=colour, marker=marker, ec="white", lw=0.5, label=label, **looks
        )


def _ring(ax: Axes, points: np.ndarray) -> None:
    if len(points):
        (x, y), red = points.T, style.colours(4)[3]
        ax.scatter(x, y, s=170, fc="none", ec=red, lw=1.8, zorder=5, label="misclassified")
