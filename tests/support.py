"""Data, plain kernels and optimality conditions, written without Gramian's own numerics."""

import _thread
import math
import sys
import time
from itertools import combinations

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils.extmath import row_norms

from gramian import SVC, SVR, NuSVC, NuSVR, OneClassSVM

MACHINES = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]
KERNELS = ["linear", "poly", "rbf", "sigmoid", "laplacian"]
every_machine = pytest.mark.parametrize("machine", MACHINES)
every_classifier = pytest.mark.parametrize("machine", [SVC, NuSVC])
every_regressor = pytest.mark.parametrize("machine", [SVR, NuSVR])


def onnx_runtime():
    """It has no build for Python 3.15. Anywhere else, its absence is a failure."""
    if sys.version_info >= (3, 15):
        return pytest.importorskip("onnxruntime")
    import onnxruntime

    return onnxruntime


# Columns, share of nonzeros and whether stored sparse: at least one shape for each layout.
SHAPES = {
    "narrow": (4, 1.0, False),
    "mostly zero": (200, 0.15, False),
    "wide": (300, 1.0, False),
    "wide sparse": (5000, 0.004, True),
    "very wide sparse": (200_000, 5e-5, True),
}


def dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def rows_of(shape, n_rows, seed=0):
    width, density, as_sparse = SHAPES[shape]
    rng = np.random.default_rng(seed)
    if not as_sparse:
        return rng.normal(size=(n_rows, width)) * (rng.random((n_rows, width)) < density)
    each = round(width * density)
    # As with words, a few columns are common and most are rare.
    columns = (width * rng.random(n_rows * each) ** 4).astype(np.int32)
    owners = np.repeat(np.arange(n_rows, dtype=np.int32), each)
    return sparse.csr_array((rng.normal(size=len(owners)), (owners, columns)), (n_rows, width))


def target_for(machine, X, n_classes=2, noise=0.5, seed=0):
    """A noisy linear function of X; for a classifier, cut into classes of equal size."""
    rng = np.random.default_rng(seed + 1000)
    signal = X @ rng.normal(size=X.shape[1])
    y = signal / signal.std() + noise * rng.normal(size=X.shape[0])
    return y.argsort().argsort() * n_classes // len(y) if is_classifier(machine()) else y


def problem(machine, n_rows=80, n_classes=2, shape="narrow", noise=0.5, seed=0):
    X = rows_of(shape, n_rows, seed)
    return X, target_for(machine, X, n_classes, noise, seed)


def blobs(n_rows, n_classes, width=5, spread=1.0, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    return spread * rng.normal(size=(n_classes, width))[y] + rng.normal(size=(n_rows, width)), y


def scores(model, X):
    return model.predict(X) if is_regressor(model) else model.decision_function(X)


def plain_kernel(kernel, X, Z):
    """K(X, Z) in float64, for a fitted model or anything else with a kernel's parameters."""
    name = getattr(kernel, "name", None) or kernel.kernel
    gamma = getattr(kernel, "gamma_", kernel.gamma)
    options = {"gamma": gamma, "degree": kernel.degree, "coef0": kernel.coef0}
    X, Z = X.astype(np.float64), Z.astype(np.float64)
    if name.startswith("matern"):
        matern = Matern(nu=int(name[-2]) / 2)
        distances = np.sqrt(gamma) * np.array(
            [row_norms(X - Z[[at] * X.shape[0]]) for at in range(Z.shape[0])]
        )
        return matern(distances.T.reshape(-1, 1), np.zeros((1, 1))).reshape(X.shape[0], -1)
    return pairwise_kernels(X, Z, name, filter_params=True, **options)


def binary_problems(model, y):
    """For each machine of a classifier: each row's sign (0 if left out), and the coefficients."""
    lines, classes = dense(model.dual_coef_), model.classes_
    if len(classes) == 2:
        yield np.where(y == classes[1], 1.0, -1.0), lines[0]
    elif model.multiclass == "ovr":
        for name, line in zip(classes, lines, strict=True):
            yield np.where(y == name, 1.0, -1.0), line
    else:
        for i, j in combinations(range(len(classes)), 2):
            signs = 1.0 * (y == classes[i]) - (y == classes[j])
            side = signs[model.support_]
            yield signs, lines[j - 1] * (side > 0) + lines[i] * (side < 0)


def _gap(residual, beta, lower, upper, epsilon=0.0, with_bias=True):
    """The most that moving weight between two rows would gain, the bias counting as a row."""
    slack = 1e-9 * (upper - lower)
    assert np.all((lower - slack <= beta) & (beta <= upper + slack))
    gain = (residual - np.where(beta >= 0, epsilon, -epsilon))[beta < upper - slack]
    loss = (residual - np.where(beta > 0, epsilon, -epsilon))[beta > lower + slack]
    edge = 0.0 if with_bias else np.inf
    return gain.max(initial=-edge) - loss.min(initial=edge)


def optimality_gap(model, X, y, weights=None):
    """The worst gap of a model's machines, relative to the scale that `tol` is relative to."""
    n = X.shape[0]
    weights = np.ones(n) if weights is None else weights
    K = plain_kernel(model, X, X[model.support_])
    sizes = np.sort(np.abs(plain_kernel(model, X[:255], X[:255]).diagonal()))
    typical = sizes[len(sizes) // 2]

    def on_rows(coefficients):
        beta = np.zeros(n)
        beta[model.support_] = coefficients
        return beta

    if is_classifier(model):
        weights = weights * model.class_weight_[np.searchsorted(model.classes_, y)]
        return max(
            _classifier_gap(model, signs, on_rows(line), K @ line + bias, weights, typical)
            for (signs, line), bias in zip(binary_problems(model, y), model.intercept_, strict=True)
        )
    line = dense(model.dual_coef_)[0]
    beta, fitted = on_rows(line), K @ line + model.intercept_[0]
    if is_regressor(model):
        return _regressor_gap(model, y, beta, fitted, weights, typical)
    assert beta.sum() == pytest.approx(model.nu * weights.sum())
    scale = min(weights[weights > 0].mean(), beta.sum()) * typical
    return _gap(-fitted, beta, np.zeros(n), weights) / scale


def _classifier_gap(model, signs, beta, fitted, weights, typical):
    weights = weights * np.abs(signs)
    assert abs(beta.sum()) <= 1e-9 * np.abs(beta).sum()
    # A nu machine is the C machine whose C follows from the sum of its coefficients.
    by_nu = isinstance(model, NuSVC)
    C = np.abs(beta).sum() / (model.nu * weights.sum()) if by_nu else model.C
    ends = signs * C * weights
    parts = signs - fitted, beta, np.minimum(ends, 0), np.maximum(ends, 0)
    groups = [signs > 0, signs < 0] if by_nu else [signs != 0]
    gap = max(_gap(*(part[group] for part in parts)) for group in groups)
    return gap / min(1.0, 10 * C * weights.max() * typical)


def _regressor_gap(model, y, beta, fitted, weights, typical):
    assert abs(beta.sum()) <= 1e-9 * np.abs(beta).sum()
    residual, bounds, kept = y - fitted, model.C * weights, weights > 0
    spread = np.abs(y[kept] - np.median(y[kept])).mean()
    error = np.clip(3 * np.abs(residual[kept]).mean(), spread / 100, spread)
    if isinstance(model, SVR):
        gap = _gap(residual, beta, -bounds, bounds, model.epsilon)
        return gap / min(error, 2 * bounds.max() * typical)
    assert np.abs(beta).sum() <= model.nu * bounds.sum() * (1 + 1e-9)
    above = _gap(residual, np.maximum(beta, 0), 0 * bounds, bounds, with_bias=False)
    below = _gap(residual, np.minimum(beta, 0), -bounds, 0 * bounds, with_bias=False)
    return max(above, below) / min(error, bounds.max() * typical)


def assert_optimal(model, X, y, weights=None):
    assert model.fit_status_ == 0
    assert np.max(model.optimality_gap_) <= model.tol
    assert optimality_gap(model, X, y, weights) <= 2 * model.tol


def other_threads(expected=math.inf):
    """How many there are, once any beyond `expected` have exited. `threading` sees too few."""
    deadline = time.monotonic() + 30  # only a thread that has leaked takes so long
    while _thread._count() > expected and time.monotonic() < deadline:
        time.sleep(0.005)
    return _thread._count()
