"""A `Pipeline` is tuned like its last step, on the rows as they were given."""

import numpy as np
import pandas as pd
import pytest
from sklearn import svm
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import gramian
from gramian import LSSVC, SVC, SVR, Tuned

X, Y = make_classification(300, 8, n_informative=5, n_classes=3, random_state=0)
FOLDS = KFold(3, shuffle=True, random_state=0)


@pytest.mark.parametrize("last", [SVC(), LSSVC(), svm.SVC()])
@pytest.mark.parametrize("head_grid", [{}, {"selectkbest__k": [2, 5]}])
def test_scores_are_those_of_grid_search(last, head_grid):
    pipeline = make_pipeline(SelectKBest(k=4), last)
    grid = {f"{pipeline.steps[-1][0]}__C": [0.1, 1, 10], **head_grid}
    ours, theirs = (search(pipeline, grid, cv=FOLDS).fit(X, Y) for search in (Tuned, GridSearchCV))
    scores = (search.cv_results_["mean_test_score"] for search in (ours, theirs))
    np.testing.assert_allclose(*scores, atol=0.004)


def test_the_automatic_search_finds_what_it_would_for_the_last_step():
    inside = Tuned(make_pipeline(FunctionTransformer(lambda X: 100 * X), SVC())).fit(X, Y)
    assert set(inside.best_params_) == {"svc__C", "svc__gamma"}
    assert inside.best_score_ == pytest.approx(Tuned(SVC()).fit(X, Y).best_score_, abs=0.03)
    assert set(Tuned(make_pipeline(SVC()), fixed=["svc__C"]).fit(X, Y).best_params_) == {
        "svc__gamma"
    }


def test_a_regression_is_in_the_targets_units():
    y = 1e4 + 1e3 * np.sin(X[:, 0])
    assert Tuned(make_pipeline(StandardScaler(), SVR())).fit(X, y).score(X, y) > 0.9


def test_texts_and_frames_reach_the_first_step():
    texts = [f"{('red', 'green', 'blue')[label]} item{at}" for at, label in enumerate(Y)]
    assert Tuned(make_pipeline(TfidfVectorizer(), SVC())).fit(texts, Y).score(texts, Y) == 1
    frame = pd.DataFrame({"colour": [text.split()[0] for text in texts], "size": X[:, 0]})
    columns = make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough")
    assert Tuned(make_pipeline(columns, SVC())).fit(frame, Y).score(frame, Y) == 1


def test_gaps_are_filled_only_for_a_pipeline_that_cannot_take_them():
    gappy = np.where(X > 3, np.nan, X)
    assert Tuned(make_pipeline(SimpleImputer(), SVC())).fit(gappy, Y).table_ is None
    assert Tuned(make_pipeline(StandardScaler(), SVC())).fit(gappy, Y).score(gappy, Y) > 0.7


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_weights_count_as_for_the_bare_estimator(class_weight, tmp_path):
    bare, weights = SVC(class_weight=class_weight, gamma=0.1), 1.0 + 4 * (Y == 0)
    models = [
        Tuned(model, {name: [1]}, FOLDS, scale=False).fit(X, Y, weights)
        for model, name in ((bare, "C"), (make_pipeline(bare), "svc__C"))
    ]
    gramian.save(models[1], tmp_path / "model")
    chances = (model.predict_proba(X) for model in (models[0], gramian.load(tmp_path / "model")))
    np.testing.assert_allclose(*chances, atol=0.01)
