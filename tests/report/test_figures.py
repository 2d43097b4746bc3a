"""What the functions of gramian.plot draw, against values worked out another way."""

import warnings
from itertools import combinations

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from PIL import Image
from sklearn.calibration import calibration_curve
from sklearn.datasets import load_iris
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from gramian import Tuned, plot
from gramian.report import style


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_without_axes_a_pyplot_figure_is_made():
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    figure = plot.cost_curves([3, 2, 1]).figure
    assert figure is pyplot.gcf()
    pyplot.close(figure)


def test_colours_differ_and_do_not_depend_on_how_many_there_are():
    many = style.colours(200)
    assert len(set(many) - {"#ffffff"}) == 200
    assert many[:5] == style.colours(5)
    assert many[:30] == style.colours(30)
    # Without M cones, red and green merge.
    seen = [np.array([0.3 * r + 0.7 * g, b]) for r, g, b in map(to_rgb, many[:9])]
    assert min(np.linalg.norm(a - b) for a, b in combinations(seen, 2)) > 0.05


def test_names_are_neither_mathtext_nor_hidden_nor_merged(ax):
    names = ["_first", r"$\broken{$", "", "x" * 40 + "1" + "x" * 40, "x" * 40 + "2" + "x" * 40]
    plot.cost_curves({name: [2, 1] for name in names}, ax)
    ax.figure.draw_without_rendering()
    shown = texts(ax.get_legend().get_texts())
    assert len(set(shown)) == 5
    assert shown[0].endswith("_first")
    assert max(map(len, shown)) <= 40


def test_save_figure_follows_the_ending(ax, tmp_path):
    style.save_figure(ax.figure, tmp_path / "a.PNG")
    with Image.open(tmp_path / "a.PNG") as image:
        assert image.format == "PNG"
    with pytest.raises(ValueError, match=r"end its name in \.png"):
        style.save_figure(ax.figure, tmp_path / "a.docx")
    assert [path.name for path in tmp_path.iterdir()] == ["a.PNG"]


def test_ranking_puts_the_best_on_top_with_its_own_interval(ax):
    assert plot.ranking({"a": 0.5, "none": None, "b": 0.9}, {"b": (0.8, 0.95)}, ax) is ax
    assert texts(ax.get_yticklabels()) == ["b", "a"]
    assert ax.yaxis_inverted()
    drawn = [line.get_xydata().tolist() for line in ax.lines[:3]]
    assert drawn == [[[0.8, 0], [0.95, 0]], [[0.9, 0]], [[0.5, 1]]]


def test_of_many_classes_the_bars_show_the_weakest(ax):
    recalls = np.random.default_rng(0).permutation(200) / 200
    plot.class_bars(recalls, range(200), ax)
    shown = list(map(int, texts(ax.get_yticklabels())))
    assert shown == np.argsort(recalls)[:26].tolist()
    assert ax.lines[0].get_xdata().tolist() == recalls[shown].tolist()


@pytest.mark.parametrize("n_classes", [3, 200])
def test_confusion_agrees_with_scikit_learn(ax, n_classes):
    truth, predicted = np.random.default_rng(0).integers(n_classes, size=(2, 20_000), dtype="u1")
    plot.confusion(truth, predicted, ax)
    shown = list(map(int, texts(ax.get_yticklabels())))
    assert len(shown) == min(n_classes, 9)
    block = np.ix_(shown, shown)
    shares = confusion_matrix(truth, predicted, normalize="true")[block]
    np.testing.assert_allclose(ax.images[0].get_array().filled(0), shares)
    counts = confusion_matrix(truth, predicted)[block]
    assert texts(ax.texts) == [str(count) for count in counts[counts > 0]]


def test_counts_too_long_for_their_cells_become_percentages(ax):
    truth = np.repeat(np.arange(10), 20_000)
    plot.confusion(truth, np.r_[1, truth[1:]], ax)
    assert texts(ax.texts) == [">99", "<1", *["100"] * 9]
    assert "%" in ax.get_xlabel()


def test_bars_near_the_top_show_the_shortfall(ax):
    plot.class_bars([0.99, 0.95], ["a", "b"], ax)
    np.testing.assert_allclose(ax.lines[0].get_xdata(), [0.01, 0.05])
    assert ax.get_xlabel() == "100% less recall"


def test_calibration_agrees_with_scikit_learn(ax):
    rng = np.random.default_rng(0)
    sure = rng.uniform(0.5, 1, 2000)
    right = rng.random(2000) < sure**2
    table = np.column_stack([sure, 1 - sure])
    plot.calibration(np.where(right, "z", "a"), table, ["z", "a"], ax)
    found, claimed = calibration_curve(right, sure, n_bins=10, strategy="uniform")
    np.testing.assert_allclose(ax.lines[0].get_xydata(), np.column_stack([claimed, found]))


def test_calibration_pools_bins_of_few_rows(ax):
    sure = np.array([0.55] * 2 + [0.75] * 30 + [0.95] * 2)
    plot.calibration(np.zeros(34), np.column_stack([sure, 1 - sure]), [0, 1], ax)
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[0.75, 1]])


def test_size_curves_leave_out_failures_and_span_the_repeats(ax):
    scores = [[0.9, 0.8], [np.nan, np.nan], [0.5, np.nan]]
    with warnings.catch_warnings(action="error"):
        plot.size_curves([1000, 10, 100], scores, ax)
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[100, 0.5], [1000, 0.85]])
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {0.5, 0.8, 0.9}


def test_a_method_keeps_its_look_when_another_has_no_curve(ax):
    plot.noise_curves([16, 40], {"a": None, "b": [0.5, 0.9]}, ax)
    assert [line.get_color() for line in ax.lines] == style.colours(2)[1:]


def test_montage_shows_the_wrong_images_only(ax):
    images = np.arange(4 * 6).reshape(4, 2, 3)
    plot.montage(images, list("abab"), list("aabb"), ax)
    np.testing.assert_array_equal([image.get_array() for image in ax.images], images[1:3])
    assert [text[0] + text[-1] for text in texts(ax.texts)] == ["ba", "ab"]


def test_residuals_are_true_less_predicted(ax):
    plot.residuals(np.array([1, 5], np.uint8), np.array([2, 3], np.uint8), ax)
    assert ax.lines[0].get_xydata().tolist() == [[2, -1], [3, 2]]


def test_many_predictions_are_counted_in_cells(ax):
    truth, predicted = np.random.default_rng(0).normal(size=(2, 5000))
    plot.predicted_against_true(truth, predicted, ax)
    counts = np.histogram2d(predicted, truth, 60)[0]
    np.testing.assert_array_equal(ax.images[0].get_array().filled(0), counts)


def test_class_map_colours_pixels_as_its_legend_says(ax):
    plot.class_map([[2, -1, 0]], ["corn", "absent", "wood"], ax)
    legend = ax.get_legend()
    assert texts(legend.get_texts()) == ["corn", "wood"]
    corn, wood = (patch.get_facecolor() for patch in legend.get_patches())
    np.testing.assert_allclose(ax.images[0].get_array()[0] / 255, [wood, (1, 1, 1, 1), corn])


@pytest.mark.parametrize("search", [Tuned, GridSearchCV])
def test_the_surface_of_a_real_search_rings_its_winner(ax, search):
    grid = {"C": [0.01, 1, 100], "gamma": [0.001, 0.1, 10], "tol": [1e-3, 2e-3]}
    fitted = search(SVC(), grid, cv=2).fit(*load_iris(return_X_y=True))
    plot.tuning_surface(fitted, ax)
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_xscale()) == ("C", "gamma", "log")
    best = fitted.best_params_
    assert ax.lines[0].get_xydata().tolist() == [[best["C"], best["gamma"]]]
    dots = ax.collections[-1]
    assert len(dots.get_offsets()) == 9
    np.testing.assert_allclose(np.log10(ax.viewLim.extents), [-2, -3, 2, 1], atol=0.3)
    assert dots.get_array().max() == pytest.approx(fitted.best_score_)


def test_the_surface_mixes_neither_scalings_nor_stages(ax):
    results = {
        "params": [{"C": C} for C in (1, 10, 100, 10, 100)],
        "scaling": np.array(["none"] * 3 + ["columns", "none"]),
        "n_rows": np.array([50, 50, 50, 50, 900]),
        "mean_test_score": np.array([0.1, 0.2, 0.3, 0.99, 0.9]),
        "rank_test_score": np.array([5, 4, 3, 2, 1]),
    }
    plot.tuning_surface(results, ax)
    assert ax.lines[0].get_xydata().tolist() == [[1, 0.1], [10, 0.2], [100, 0.3]]
    assert ax.lines[1].get_xdata() == 100
    assert "50 rows" in ax.get_title()


@pytest.mark.parametrize(
    ("settings", "labels"),
    [
        ([{}] * 3, {"Candidate"}),
        ([{"n_centers": n} for n in (None, 50, 100)], {"n_centers"}),
        ([{"C": C, "gamma": 1 / C} for C in (1, 10, 100)], {"C", "gamma"}),
        ([{"C": 1, "softness": s} for s in (0, 0.1, 10)], {"softness"}),
        ([{"C": 1, "degree": 2}, {"C": 10, "degree": 3}, {"C": 10}], {"C", "degree"}),
    ],
)
@pytest.mark.parametrize("scores", [[0.5, 0.5, 0.5], [-3, -2, -1]])
def test_any_search_can_be_drawn(ax, settings, labels, scores):
    with warnings.catch_warnings(action="error"):
        plot.tuning_surface({"params": settings, "mean_test_score": scores}, ax)
        ax.figure.draw_without_rendering()
    assert {ax.get_xlabel(), ax.get_ylabel()} - {"Cross-validated score"} == labels


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (plot.confusion, ([1, 2], [1]), "one true and one predicted"),
        (plot.confusion, ([1, 2], ["1", "2"]), "both be text"),
        (plot.calibration, ([0, 1], [0.2, 0.7], [0, 1]), "one column for each"),
        (plot.calibration, ([0, 1], [[2, -2], [-1, 1]], [0, 1]), "predict_proba"),
        (plot.calibration, (["a"], [[0.2, 0.8]], [0, 1]), "classes_"),
        (plot.class_bars, ([0.5], ["a", "b"]), "each of the 2 classes"),
        (plot.class_map, ([[0, 2]], ["a", "b"]), "from -1 to 1"),
        (plot.montage, (np.zeros((2, 400)), [0, 1], [1, 1]), "reshape"),
        (plot.noise_curves, ([16, 40], [0.5]), "2 levels"),
        (plot.ranking, ({},), "no scores"),
        (plot.residuals, ([1, np.nan], [1, 2]), "NaN"),
        (plot.tuning_surface, (Tuned(SVC()),), "fitted"),
    ],
)
def test_bad_input_names_its_cause(ax, function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments, ax=ax)
