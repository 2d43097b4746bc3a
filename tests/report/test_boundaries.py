import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn import datasets, svm
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import HuberRegressor, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import gramian
from gramian.report.boundaries import decision_boundary, probability_surface, regression_tube

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X, Y = datasets.make_moons(60, noise=0.2, random_state=0)
X = X * [1000, 1] + [5000, -3]
STANDARD = StandardScaler().fit(X)
BLOBS, KINDS = datasets.make_blobs(60, centers=[[0, 0], [4, 0], [2, 3]], random_state=0)
T = np.random.default_rng(0).uniform(0, 100, (50, 1))
HEIGHT = 500 + 100 * np.sin(T[:, 0] / 10) + np.random.default_rng(1).normal(0, 15, 50)


@pytest.fixture
def ax():
    return Figure().subplots()


def drawn(ax, kind):
    return [artist for artist in ax.collections if artist.get_gid() == kind]


def places(ax, kind):
    (artist,) = drawn(ax, kind)
    return np.asarray(artist.get_offsets())


def vertices(artist):
    return np.vstack([path.vertices for path in artist.get_paths()])


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def tuned(estimator, **grid):
    return gramian.Tuned(estimator, {name: [value] for name, value in grid.items()}, 3, "columns")


def reloaded(model, folder):
    gramian.save(model, folder / "model")
    return gramian.load(folder / "model")


@pytest.mark.parametrize("kind", ["tuned", "file", "pipeline", "search"])
def test_margins_and_vectors_are_in_the_users_units(ax, tmp_path, kind):
    pipeline = make_pipeline(StandardScaler(), svm.SVC(C=5, gamma=1))
    model = {"pipeline": pipeline, "search": GridSearchCV(pipeline, {}, cv=2)}.get(kind)
    model = (tuned(gramian.SVC(), C=5, gamma=1) if model is None else model).fit(X, Y)
    model = reloaded(model, tmp_path) if kind == "file" else model
    assert decision_boundary(model, X[::-2] * 1.01, Y[::-2], ax) is ax

    peer = svm.SVC(C=5, gamma=1).fit(STANDARD.transform(X), Y)
    np.testing.assert_allclose(places(ax, "support vectors"), X[peer.support_])
    for line, level in zip(drawn(ax, "margin"), (-1, 1), strict=True):
        scores = peer.decision_function(STANDARD.transform(vertices(line)))
        np.testing.assert_allclose(scores, level, atol=0.02)
    boundary = vertices(*drawn(ax, "boundary"))
    np.testing.assert_allclose(model.decision_function(boundary), 0, atol=0.01)


@pytest.mark.parametrize(
    ("model", "labels"),
    [
        (gramian.SVC(), KINDS),
        (gramian.LSSVC(), np.array(["x", "y", "z"])[KINDS]),
        (DecisionTreeClassifier(max_depth=3, random_state=0), KINDS),
        (FixedThresholdClassifier(LogisticRegression(), threshold=0.9), KINDS == 1),
        (gramian.OneClassSVM(nu=0.2), None),
    ],
)
def test_regions_are_where_the_model_predicts(ax, model, labels):
    decision_boundary(model.fit(BLOBS, labels), BLOBS, labels, ax)
    rows = np.random.default_rng(0).uniform(BLOBS.min(axis=0), BLOBS.max(axis=0), (500, 2))
    classes, predicted = getattr(model, "classes_", [1, -1]), model.predict(rows)
    for label, region in zip(classes, drawn(ax, "region"), strict=True):
        (path,) = region.get_paths()
        rings = [type(path)(ring).contains_points(rows) for ring in path.to_polygons()]
        assert np.mean(np.sum(rings, axis=0) % 2 == (predicted == label)) > 0.99


@pytest.mark.parametrize("model", [gramian.SVC(), svm.SVC()])
def test_a_classs_margin_is_that_of_its_closest_pair(ax, model):
    decision_boundary(model.fit(BLOBS, KINDS), BLOBS, KINDS, ax)
    assert model.decision_function_shape == "ovr"
    peer = svm.SVC(decision_function_shape="ovo").fit(BLOBS, KINDS)
    scores = peer.decision_function(vertices(drawn(ax, "margin")[1]))
    np.testing.assert_allclose(np.minimum(-scores[:, 0], scores[:, 2]), 1, atol=0.03)


def test_vectors_behind_a_step_with_no_inverse_are_found_among_the_rows(ax):
    model = make_pipeline(PolynomialFeatures(), gramian.SVC(kernel="linear")).fit(BLOBS, KINDS)
    decision_boundary(model, BLOBS[::-1], KINDS[::-1], ax)
    np.testing.assert_array_equal(places(ax, "support vectors"), BLOBS[model[-1].support_])
    assert not drawn(decision_boundary(model, BLOBS + 1, ax=Figure().subplots()), "support vectors")


@pytest.mark.parametrize("name", ["LSSVC", "KernelFisher"])
def test_a_dense_model_has_no_rings(ax, name):
    decision_boundary(getattr(gramian, name)().fit(BLOBS, KINDS), BLOBS, KINDS, ax)
    assert legend_of(ax) == ["0", "1", "2"]


def test_a_networks_centres_are_marked(ax):
    model = tuned(gramian.RBFNetworkClassifier(), n_centers=4).fit(X, Y)
    centres = STANDARD.inverse_transform(model.best_estimator_.centers_)
    np.testing.assert_allclose(places(decision_boundary(model, X, Y, ax), "centres"), centres)


@pytest.mark.parametrize("draw", [decision_boundary, probability_surface])
def test_frames_keep_their_names_and_order_and_text_stays_text(ax, draw):
    frame, labels = pd.DataFrame(X, columns=["$a^$", "b"]), pd.Series(["_x", "$y^$"])[Y]
    by_name = make_column_transformer((StandardScaler(), ["$a^$", "b"]))
    model = make_pipeline(by_name, LogisticRegression()).fit(frame, labels)
    draw(model, frame[["b", "$a^$"]], labels, ax).figure.draw_without_rendering()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("b", r"\$a^\$")
    assert legend_of(ax)[1].endswith("_x")
    half = vertices([*drawn(ax, "boundary"), *drawn(ax, "level")][0])
    chances = model.predict_proba(pd.DataFrame(half[:, ::-1], columns=frame.columns))
    np.testing.assert_allclose(chances, 0.5, atol=0.01)
    assert draw(model, X, labels, Figure().subplots()).get_ylabel() == "b"


def test_the_surface_holds_the_second_classs_probability(ax):
    model = tuned(gramian.SVC(), C=5).fit(X, Y)
    (image,) = probability_surface(model, X, Y, ax).images
    left, right, bottom, top = image.get_extent()
    corners = model.predict_proba([[right, bottom], [left, top]])[:, 1]
    np.testing.assert_allclose(image.get_array()[[0, -1], [-1, 0]], corners, atol=1e-5)


def half_widths(ax, model):
    x, edge = vertices(*drawn(ax, "tube")).T
    return np.abs(edge - model.predict(x[:, None]))


@pytest.mark.parametrize("own", [True, False])
def test_the_tube_is_in_the_targets_units(ax, own):
    inner = make_pipeline(StandardScaler(), svm.SVR(C=10, gamma=3, epsilon=0.25))
    peer = TransformedTargetRegressor(inner, transformer=StandardScaler()).fit(T, HEIGHT)
    model = tuned(gramian.SVR(), C=10, gamma=3, epsilon=0.25).fit(T, HEIGHT) if own else peer
    regression_tube(model, T[::-1, 0], pd.Series(HEIGHT[::-1], name="height"), ax)
    np.testing.assert_allclose(half_widths(ax, model), 0.25 * HEIGHT.std())
    support = peer.regressor_[-1].support_
    assert sorted(places(ax, "support vectors")[:, 1]) == sorted(HEIGHT[support])
    assert ax.get_ylabel() == "height"


def test_new_targets_at_the_same_places_are_not_ringed(ax):
    model = gramian.SVR(C=100, epsilon=20).fit(T, HEIGHT)
    regression_tube(model, T, model.predict(T) + np.linspace(-5, 5, 50), ax)
    assert not drawn(ax, "support vectors")
    np.testing.assert_array_equal(places(ax, "ticks")[:, :1], model.support_vectors_)


def test_a_nu_machines_tube_passes_through_its_free_vectors(ax):
    model = gramian.NuSVR(C=300, gamma=0.005).fit(T, HEIGHT)
    free = model.support_[np.abs(model.dual_coef_[0]) < 299]
    errors = np.abs(HEIGHT - model.predict(T))[free]
    regression_tube(model, T, HEIGHT, ax)
    np.testing.assert_allclose(half_widths(ax, model), np.median(errors), rtol=0.02)


def test_only_svms_have_tubes_and_only_least_squares_has_intervals(ax):
    assert not drawn(regression_tube(HuberRegressor().fit(T, HEIGHT), T, HEIGHT, ax), "tube")
    model = tuned(gramian.LSSVR(), C=100, gamma=3).fit(T, HEIGHT)
    regression_tube(model, T, HEIGHT, ax)
    assert legend_of(ax) == ["rows", "prediction", "95% prediction interval"]
    assert 25 < np.median(half_widths(ax, model)) < 50  # the noise alone needs 1.96 x 15


def test_mistakes_name_their_cause(ax):
    classifier, regressor = gramian.SVC().fit(X, Y), gramian.SVR().fit(T, HEIGHT)
    wide, named = np.hstack([X, X]), pd.DataFrame(X, columns=["a", "b"])
    for draw, model, rows, y, message in [
        (decision_boundary, classifier, wide, Y, r"needs 2 columns, but X has the shape \(60, 4"),
        (decision_boundary, gramian.SVC().fit(wide, Y), X, Y, "model was fitted to 4"),
        (decision_boundary, classifier, X, Y[:5], "each of 60 rows"),
        (decision_boundary, classifier, X * np.nan, Y, "missing"),
        (decision_boundary, gramian.SVC().fit(named, Y), named.add_prefix("_"), Y, "needs 'a'"),
        (decision_boundary, gramian.SVR().fit(X, Y), X, Y, "Use regression_tube"),
        (probability_surface, classifier, X, Y, "SVC gives no probabilities"),
        (regression_tube, regressor, X, Y, "needs 1 column,"),
        (regression_tube, regressor, T, HEIGHT.astype(str), "a number for each row"),
    ]:
        with pytest.raises(ValueError, match=message):
            draw(model, rows, y, ax)
    with pytest.raises(NotFittedError):
        decision_boundary(gramian.SVC(), X, Y, ax)
    assert not ax.collections
