"""What the plots of error rates draw."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.stats import norm

from gramian import metrics, plot

SAME = np.arange(200_000) % 2 == 0
DISTANCES = np.random.default_rng(0).normal(size=len(SAME)) - 3 * SAME
RANKS = metrics.probe_ranks([[1, 5], [4, 3], [6, 2], [7, 9]], list("aabx"), list("ab"))


@pytest.fixture
def ax():
    return Figure().add_subplot()


def rings(ax):
    marks = [line.get_xydata() for line in ax.lines if line.get_linestyle() == "None"]
    return np.concatenate(marks).tolist()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_gaussians_give_a_straight_det_curve_of_few_points(ax):
    plot.det_curve(DISTANCES, SAME, ax, threshold=-2)
    points = max((line.get_xydata() for line in ax.lines), key=len)
    assert 300 < len(points) < 2000
    deviates = ax.transScale.transform(points[(points > 0.005).all(axis=1)])
    np.testing.assert_allclose(deviates.sum(axis=1), -3, atol=0.06)
    assert rings(ax) == [pytest.approx([norm.cdf(-2), norm.cdf(-1)], abs=0.003)]
    assert legend(ax) == ["Threshold"]


def test_named_curves_have_their_own_thresholds(ax):
    named = {"_a$": DISTANCES, "none": None, "b": 2 * DISTANCES}
    plot.roc_curve(named, SAME, ax, threshold={"_a$": -2, "b": -4})
    assert rings(ax) == [pytest.approx([norm.cdf(-2), norm.cdf(1)], abs=0.003)] * 2
    assert legend(ax) == ["\N{ZERO WIDTH SPACE}_a\\$", "b", "Threshold"]
    with pytest.raises(ValueError, match="threshold for 'c'"):
        plot.roc_curve(named, SAME, ax, threshold={"c": 1})


def test_a_rate_of_zero_is_marked_on_the_edge(ax):
    plot.open_set_curve(RANKS, ax, threshold=1.5)
    assert rings(ax) == [pytest.approx([ax.get_xlim()[0], 1 / 3])]


def test_cmc_begins_at_rank_one(ax):
    np.testing.assert_allclose(
        plot.cmc_curve(RANKS, ax).lines[0].get_xydata(), [[1, 2 / 3], [2, 1]]
    )


def test_each_histogram_holds_all_its_kind_despite_an_outlier(ax):
    plot.distance_distributions(np.append(DISTANCES[1:], 1e9), ~SAME, ax, threshold=-2)
    for patch, mean in zip(ax.patches[::2], (-3, 0), strict=True):
        shares, edges, _ = patch.get_data()
        assert shares.sum() == pytest.approx(1)
        assert shares @ (edges[1:] + edges[:-1]) / 2 == pytest.approx(mean, abs=0.02)
    assert legend(ax) == ["Same identity", "Different identities", "Threshold"]


@pytest.mark.parametrize("draw", [plot.det_curve, plot.roc_curve, plot.distance_distributions])
@pytest.mark.parametrize("distances", [[0, 1], [1, 0], [2, 2], [0, np.inf]])
def test_two_pairs_can_be_drawn(ax, draw, distances):
    draw(distances, [True, False], ax, threshold=0.5).figure.draw_without_rendering()
    assert np.isfinite([ax.get_xlim(), ax.get_ylim()]).all()
