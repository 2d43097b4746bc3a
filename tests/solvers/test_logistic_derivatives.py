"""The logistic gradients and Hessians, against finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

from gramian.runtime.threads import Workers
from gramian.solvers.linear import curvature
from gramian.solvers.linear.design import DenseDesign, SparseDesign
from gramian.solvers.linear.neuron import Layer
from gramian.solvers.linear.objective import Objective


def differences(function, W, step=1e-5):
    nudges = step * np.eye(W.size).reshape(-1, *W.shape)
    return np.array([np.ravel(function(W + n) - function(W - n)) / (2 * step) for n in nudges])


@pytest.fixture(params=[(form, k) for form in ("dense", "sparse") for k in (1, 3, 19)], ids=str)
def case(request):
    (form, outputs), rng = request.param, np.random.default_rng(0)
    X = rng.normal(size=(101, 4)) * (rng.random((101, 4)) < [0.5, 1, 0.3, 0.5])
    weights, labels = rng.dirichlet(np.ones(101)), np.arange(101) % max(2, outputs)
    with Workers(1) as workers:
        if form == "dense":
            design = DenseDesign(X, weights, outputs, workers)
        else:
            design = SparseDesign(X, outputs, workers)
        objective = Objective(design, labels, weights, outputs, 0.05)
        objective.use(np.float64)
        yield objective, rng.normal(size=(outputs, 5))


def test_the_gradient(case):
    objective, W = case
    expected = differences(lambda W: objective(W).value, W)
    assert_allclose(objective(W).gradient.ravel(), expected.ravel(), atol=1e-8)


def test_the_exact_inverse_undoes_the_hessian(case):
    objective, W = case
    H = differences(lambda W: objective(W).gradient, W)
    step = W - W.mean(axis=0) if len(W) > 1 else W
    build = curvature.full_inverse if len(W) > 1 else curvature.shared_inverse
    inverse = build(objective, objective(W), 101)
    assert_allclose(inverse((H @ step.ravel()).reshape(W.shape)), step, atol=1e-6)


def test_the_classwise_inverse_undoes_each_classs_block(case):
    objective, W = case
    H = differences(lambda W: objective(W).gradient, W)
    blocks = linalg.block_diag(*(H[at : at + 5, at : at + 5] for at in range(0, W.size, 5)))
    step = W - W.mean(axis=0) if len(W) > 1 else W
    inverse = curvature.classwise_inverse(objective, objective(W), 101)
    assert_allclose(inverse((blocks @ step.ravel()).reshape(W.shape)), step, atol=1e-6)


@pytest.mark.parametrize("joint", [False, True])
@pytest.mark.parametrize("squared", [False, True])
def test_the_neurons_slopes(joint, squared):
    Z, Y, layer = np.random.default_rng(0).normal(size=(3, 3)), np.eye(3), Layer(joint, squared)
    expected = differences(lambda Z: layer.losses(Z, Y).sum(), Z)
    assert_allclose(layer.slopes(Z, Y).ravel(), expected.ravel(), atol=1e-8)
