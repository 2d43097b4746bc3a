import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import gramian
from gramian import LSSVC, SVC, Tuned
from gramian.comparison import noise
from gramian.io.dataset import Dataset, Layout
from gramian.studies.training import train

N = 120
RNG = np.random.default_rng(0)
Y = np.arange(N) // (N // 2)
X = RNG.normal(size=(N, 2)) + Y[:, None]
GAPPY = np.where(np.arange(2 * N).reshape(N, 2) % 31 == 0, np.nan, X)
FRAME = pd.DataFrame({"size": GAPPY[:, 0], "colour": np.array(["red", "blue"])[Y]})
SORTED = pd.DataFrame({"n": range(N), "a": RNG.normal(size=N), "b": RNG.normal(size=N)})


def tuned(estimator=None, **settings):
    return Tuned(estimator or LSSVC(), {"C": [1]}, n_jobs=1, **settings)


def test_a_frame_is_learnt_and_saved(tmp_path):
    model = tuned().fit(FRAME[::2], Y[::2])
    gramian.save(model, tmp_path / "model")
    new = FRAME[1::2].iloc[:, ::-1].assign(extra="x")
    assert model.score(new, Y[1::2]) > 0.95
    loaded = gramian.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(new), model.predict_proba(FRAME[1::2]))


def test_gaps_are_filled_with_the_training_means():
    filled = np.where(np.isnan(GAPPY), np.nanmean(GAPPY, axis=0), GAPPY)
    expected = tuned().fit(filled, Y).predict_proba(filled)
    np.testing.assert_allclose(tuned().fit(GAPPY, Y).predict_proba(GAPPY), expected, atol=1e-6)


def test_a_gap_met_only_at_prediction_is_filled_and_counted_once():
    model, rows = tuned().fit(X, Y), np.tile([np.nan, 1.0], (70_000, 1))
    with pytest.warns(UserWarning, match="70,000 cells missing") as caught:
        chances = model.predict_proba(rows)
    assert len(caught) == 1
    np.testing.assert_allclose(chances[-1:], model.predict_proba([[X[:, 0].mean(), 1]]), atol=1e-5)
    assert np.isnan(rows[:, 0]).all()


def test_numbers_are_scaled_and_indicators_are_not():
    frame = FRAME.assign(colour=["rare"] * 2 + ["usual"] * (N - 2), size=X[:, 0] * 1000)
    for scale in "shared", "columns":
        factors = tuned(scale=scale).fit(frame, Y).to_record().scaling.factor
        np.testing.assert_allclose(factors, [1 / frame["size"].std(ddof=0), 1, 1])


def test_a_counter_does_not_give_the_class_away():
    model = tuned().fit(SORTED, Y)
    assert model.best_score_ < 0.7
    assert "'n'" in model.notes_[0]
    assert tuned(keep=["n"]).fit(SORTED, Y).best_score_ > 0.9
    assert tuned().fit(SORTED.to_numpy(), Y).best_score_ > 0.9


def test_an_estimator_that_picks_columns_gets_them_all():
    pipeline = make_pipeline(make_column_transformer(("passthrough", [2])), LogisticRegression())
    frame = SORTED.assign(b=Y + 0.5)
    assert Tuned(pipeline, {}).fit(frame, Y).score(frame, Y) == 1


def test_sparse_rows_and_kernels_are_not_filled():
    with pytest.raises(ValueError, match="NaN"):
        tuned().fit(sparse.csr_array(GAPPY), Y)
    with pytest.raises(ValueError, match="NaN"):
        tuned(SVC(kernel="precomputed")).fit(GAPPY @ GAPPY.T, Y)


def test_compare_prepares_each_split():
    methods = {"tree": DecisionTreeClassifier(), "named": "logistic", "own": tuned()}
    result = gramian.compare(FRAME, Y, methods, noise=True)
    assert (result.to_frame()["accuracy"] > 0.9).all()
    assert not [note for note in result.findings.notes if "failed" in note]
    assert gramian.compare(GAPPY, Y, LogisticRegression()).findings.outcomes[0].failure is None


def test_compare_learns_nothing_from_the_test_rows():
    frame = pd.DataFrame({"size": np.where(Y, 1.5, 0.5)})
    sizes = np.where(np.arange(N) < 100, 99.5, np.nan)
    test = pd.DataFrame({"size": sizes}), np.isfinite(sizes).astype(int)
    # The training mean is 0.75 and lies with class 0. That of all the rows would lie with class 1.
    result = gramian.compare(frame[:80], Y[:80], DecisionTreeClassifier(), test=test)
    assert result.findings.outcomes[0].scores["accuracy"] == 1


def test_compare_leaves_out_a_counter():
    result = gramian.compare(SORTED, Y, DecisionTreeClassifier())
    assert result.findings.outcomes[0].scores["accuracy"] < 0.8
    assert "'n'" in result.findings.notes[0]
    kept = gramian.compare(SORTED, Y, DecisionTreeClassifier(), keep=["n"])
    assert kept.findings.outcomes[0].scores["accuracy"] > 0.9


def test_noise_touches_the_numbers_alone():
    frame, seen = FRAME.assign(n=range(N)), []
    noise.predict_noisy(lambda rows: seen.append(rows) or Y, frame, "Gaussian", [0], unused=[2])
    pd.testing.assert_frame_equal(seen[0][["colour", "n"]], frame[["colour", "n"]])
    ratio = (frame["size"] ** 2).mean() / ((seen[0]["size"] - frame["size"]) ** 2).mean()
    assert 10 * np.log10(ratio) == pytest.approx(noise.DECIBELS[0], abs=1.5)


def test_notes_on_an_array_use_the_files_names():
    rows = np.column_stack([X, np.full(N, np.nan)])
    model = train(Dataset(rows, Y, Layout(3, ["a", "b", "void"])), "logistic")
    assert "'void'" in model.estimator.notes_[0]


@pytest.mark.parametrize("telling", [False, True])
def test_a_boundary_is_drawn_over_the_columns_in_use(telling):
    frame = pd.DataFrame({"id": [f"K{at}" for at in range(N)], "a": GAPPY[:, 0], "b": X[:, 1]})
    frame.loc[: 30 * telling, "b"] = np.nan
    model = tuned(SVC()).fit(frame, Y)
    assert len(model.table_.flagged_) == telling
    ax = gramian.plot.decision_boundary(model, frame.iloc[:, ::-1], Y, Figure().add_subplot())
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("b", "a")
    rings = next(part for part in ax.collections if part.get_gid() == "support vectors")
    filled = frame[["b", "a"]].fillna(frame[["b", "a"]].mean()).to_numpy()
    np.testing.assert_allclose(rings.get_offsets(), filled[model.best_estimator_.support_])


def test_text_cannot_be_drawn():
    with pytest.raises(ValueError, match="text or dates: 'colour'"):
        gramian.plot.decision_boundary(tuned().fit(FRAME, Y), FRAME, Y)
