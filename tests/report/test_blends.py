import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import gramian
from gramian import plot
from tests.blends import steps_and_waves

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X, HEIGHT = steps_and_waves(200, 2)
HIGH = np.median(HEIGHT) < HEIGHT


def as_blend(model, X, y):
    model.fit(X, y)
    assert model.cv_results_["estimator"][model.best_index_] == "Blend"
    return model


@pytest.fixture(scope="module")
def classifier():
    return as_blend(gramian.AutoClassifier(), X, HIGH)


@pytest.fixture
def ax():
    return Figure().subplots()


def keys(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_a_boundary_has_no_members_margin_or_vectors(classifier, ax):
    assert keys(plot.decision_boundary(classifier, X, HIGH, ax)) == ["False", "True"]
    assert plot.probability_surface(classifier, X, HIGH, Figure().subplots()).images


def test_a_curve_is_the_whole_blends_and_has_no_members_tube(ax):
    x, y = X[:, 1:], np.sin(np.log(X[:, 1])) + 0.05 * X[:, 0]
    model = as_blend(gramian.AutoRegressor(), x, y)
    assert keys(plot.regression_tube(model, x, y, ax)) == ["rows", "prediction"]
    along, curve = ax.lines[0].get_data()
    assert_allclose(curve, model.predict(along[:, None]))


def test_the_surface_is_the_leading_members_search(classifier, ax):
    plot.tuning_surface(classifier, ax)
    name = type(classifier.best_estimator_).__name__
    assert ax.get_title() == f"Leading member: {name}, {classifier.scaling_}"
    ring = {ax.get_xlabel(): ax.lines[-1].get_xdata()[0], "gamma": ax.lines[-1].get_ydata()[0]}
    assert ring == pytest.approx(classifier.best_params_)
    assert len(ax.collections[-1].get_offsets()) > 2
