"""`LogisticClassifier` beside scikit-learn's solvers, scikit-learn-intelex and glum, at C = 1.

Gramian has its defaults and float64 rows. Each peer has whichever precision is quicker, and the
loosest tolerance at which its objective comes within 1e-6 of the minimum, relative.
"""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

from benchmarks.data import load
from benchmarks.timing import geometric_mean, heading, lead, race, row, seconds
from gramian import LogisticClassifier

try:
    from sklearnex.linear_model import LogisticRegression as Intelex

    Intelex()  # a release that lags behind scikit-learn imports, but cannot be constructed
except ImportError, TypeError:
    Intelex = None
try:
    from glum import GeneralizedLinearRegressor as Glum
except ImportError:
    Glum = None

SETS = ("adult", "spambase", "digits5000", "letter", "reuters_grain")
_LIBRARIES = ("scikit-learn", "intelex", "glum")
_SAME = 1e-6
_TOLERANCES = 10.0 ** -np.arange(1, 12, 0.25)
_MOST_UNKNOWNS = 2000  # for solvers that factorise the whole Hessian at every step
_MOST_ROUNDS = 50  # Newton steps, of which far fewer suffice, or epochs, by then far behind
_HOPELESS = 3  # a solver is dropped at this multiple of its library's best, or its square of any


def _objective(model: Any, X: Any, labels: np.ndarray) -> float:
    w = np.atleast_2d(model.coef_).astype(float)
    Z = X @ w.T + model.intercept_
    Z = np.column_stack((np.zeros(len(Z)), Z)) if len(w) == 1 else Z
    return float((w**2).sum() / 2 - log_softmax(Z, axis=1)[np.arange(len(Z)), labels].sum())


def _solvers(X: Any, n_classes: int) -> Iterator[tuple[str, str, Callable[[float], Any]]]:
    """Each library and solver that suits the problem, with its estimator for a tolerance."""

    def named(kind: Any, solver: str, **more: Any) -> Callable[[float], Any]:
        most = 10_000 if solver == "lbfgs" else _MOST_ROUNDS
        return lambda tol: kind(solver=solver, tol=tol, max_iter=most, random_state=0, **more)

    narrow = X.shape[1] * (1 if n_classes == 2 else n_classes) <= _MOST_UNKNOWNS
    for solver in ["newton-cholesky"] * narrow + ["newton-cg", "lbfgs", "sag", "saga"]:
        yield "scikit-learn", solver, named(LogisticRegression, solver)
    if Intelex:
        yield "intelex", "lbfgs", named(Intelex, "lbfgs")
    if n_classes > 2:
        return
    if Glum and narrow:  # its Newton steps need the whole Hessian
        glum = partial(Glum, family="binomial", alpha=1 / X.shape[0], l1_ratio=0, max_iter=50)
        yield "glum", "irls-ls", lambda tol: glum(solver="irls-ls", gradient_tol=tol)


def _loosest(
    make: Callable[[float], Any],
    X: Any,
    y: np.ndarray,
    reached: Callable[[Any], bool],
    limit: float,
) -> tuple[float, Any] | None:
    """The seconds and the estimator at the loosest tolerance that is enough, if any is."""

    def attempt(tol: float) -> tuple[float, Any]:
        start, model = time.perf_counter(), make(tol)
        model.fit(X, y)
        return time.perf_counter() - start, model

    for step in range(0, len(_TOLERANCES), 4):
        spent, model = attempt(_TOLERANCES[step])
        if reached(model):
            finer = (attempt(tol) for tol in _TOLERANCES[max(0, step - 3) : step])
            return next((each for each in finer if reached(each[1])), (spent, model))
        if spent > limit and step:  # the first call may include a warm-up
            break
    return None


def _peers(X: Any, y: np.ndarray, minimum: float) -> dict[str, Callable[[], Any]]:
    """The fits that are good enough, and near the quickest of their library."""

    def reached(model: Any) -> bool:
        return _objective(model, X, y) <= minimum * (1 + _SAME)

    best, found = dict.fromkeys(_LIBRARIES, np.inf), []
    for library, solver, make in _solvers(X, int(y.max()) + 1):
        for rows in X, X.astype(np.float32):
            limit = _HOPELESS * min(best[library], _HOPELESS * min(best.values()))
            if result := _loosest(make, rows, y, reached, limit):
                spent, model = result
                best[library] = min(best[library], spent)
                name = f"{library}: {solver}, {rows.dtype}"
                found.append((spent, library, name, partial(model.fit, rows, y)))
    found.sort(key=lambda entry: -entry[0])
    return {name: fit for spent, library, name, fit in found if spent <= 1.5 * best[library]}


def logistic(folder: Path, sets: Sequence[str] = SETS) -> None:
    columns = *_LIBRARIES, "gramian", "ratio", "Fastest peer", "Our objective above the minimum"
    heading("`LogisticClassifier`, C = 1", "Set", *columns)
    leads = []
    for name in sets:
        X, y, _, _ = load(folder, name)
        y = np.unique(y, return_inverse=True)[1]
        with warnings.catch_warnings(action="ignore"):  # peers warn at tolerances beyond them
            tight = LogisticRegression(solver="newton-cg", tol=1e-10, max_iter=1000).fit(X, y)
            minimum = _objective(tight, X, y)
            peers = _peers(X, y, minimum)
            times, models = race({"gramian": partial(LogisticClassifier().fit, X, y), **peers})
        quickest = [
            min((t for entrant, t in times.items() if entrant.startswith(library)), default=None)
            for library in (*_LIBRARIES, "gramian")
        ]
        leads.append(lead(times))
        row(
            name,
            *map(seconds, quickest),
            f"**{leads[-1]:.1f}**",
            min(peers, key=times.__getitem__),
            f"{_objective(models['gramian'], X, y) / minimum - 1:.0e}",
        )
    row("Geometric mean", *[""] * 4, f"**{geometric_mean(leads):.1f}**", "", "")
