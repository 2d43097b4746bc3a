"""What people would use in place of the default model. Each goes from training rows to answers.

Classes are numbered from 0.
"""

import contextlib
import io
import warnings
from typing import Any

import numpy as np
from scipy.signal import savgol_filter
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler, scale

from benchmarks.data import Split


def _lightgbm_settings() -> list[dict[str, Any]]:
    rng, settings = np.random.default_rng(0), [{}]
    for _ in range(19):
        leaves, least = (int(2 ** rng.uniform(*ends)) for ends in ((2, 6.5), (1, 6)))
        own = {"num_leaves": leaves, "min_data_in_leaf": least, "bagging_freq": 1}
        own |= {"feature_fraction": rng.uniform(0.3, 1), "bagging_fraction": rng.uniform(0.6, 1)}
        own |= {"lambda_l2": 10 ** rng.uniform(-2, 1.3), "extra_trees": bool(rng.random() < 0.3)}
        settings.append(own)
    return settings


def lightgbm(data: Split, regression: bool) -> np.ndarray:
    """Twenty settings are tried on one fold, stopping early. The best's five fold models vote."""
    from lightgbm import Dataset, early_stopping, train

    n_classes = 0 if regression else int(data.y.max()) + 1
    shared = {"objective": "l2" if regression else "binary", "learning_rate": 0.05, "verbose": -1}
    if n_classes > 2:
        shared |= {"objective": "multiclass", "num_class": n_classes}

    def fit(setting: dict[str, Any], fold: tuple[np.ndarray, np.ndarray]) -> Any:
        known, held = (Dataset(data.X[rows], data.y[rows]) for rows in fold)
        return train(
            shared | setting, known, 1500, [held], callbacks=[early_stopping(40, False, False)]
        )

    folds, settings = list(KFold(5).split(data.X)), _lightgbm_settings()
    losses = [min(fit(own, folds[0]).best_score["valid_0"].values()) for own in settings]
    best = settings[int(np.argmin(losses))]
    votes = np.mean([fit(best, fold).predict(data.X_test) for fold in folds], axis=0)
    return votes if regression else votes.argmax(axis=1) if n_classes > 2 else votes.round()


def catboost(data: Split, regression: bool) -> np.ndarray:
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind = CatBoostRegressor if regression else CatBoostClassifier
    model = kind(verbose=0, allow_writing_files=False)
    return model.fit(data.X, data.y).predict(data.X_test).ravel()


def xrfm(data: Split, regression: bool) -> np.ndarray:
    """On standard scores, with the fifth of the rows that it needs for validation."""
    import torch
    from xrfm import xRFM

    scaler, n_known = StandardScaler().fit(data.X), len(data.y) * 4 // 5
    X, X_test = (torch.tensor(scaler.transform(rows)).float() for rows in (data.X, data.X_test))
    mean, deviation = data.y.mean(), data.y.std()
    y = torch.tensor((data.y[:, None] - mean) / deviation).float() if regression else data.y
    y = y if regression else torch.tensor(y).long()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        model = xRFM(device="cpu", tuning_metric="mse" if regression else "accuracy")
        model.fit(X[:n_known], y[:n_known], X[n_known:], y[n_known:])
        answers = np.ravel(model.predict(X_test))
    return answers * deviation + mean if regression else answers


_PREPARATIONS = (
    np.asarray,
    lambda X: scale(X, axis=1),
    lambda X: savgol_filter(X, 11, 2, deriv=1),
    lambda X: savgol_filter(X, 11, 2, deriv=2),
)


def _by_components(X: np.ndarray, Y: np.ndarray, new: np.ndarray, most: int) -> np.ndarray:
    """Numbers of components x new rows x outputs."""
    with warnings.catch_warnings(action="ignore"):
        model = PLSRegression(most, scale=False).fit(X, Y)
    terms = np.einsum("rc,oc->cro", model.transform(new), model.y_loadings_)
    return Y.mean(axis=0) + terms.cumsum(axis=0)


def pls(data: Split, regression: bool) -> np.ndarray:
    """Ten folds choose among four preparations, and from 1 to 30 components."""
    classes, most = np.unique(data.y), min(30, len(data.y) * 3 // 4)
    Y = data.y[:, None] if regression else 1.0 * (data.y[:, None] == classes)
    errors = np.zeros((len(_PREPARATIONS), most))
    for own, prepare in zip(errors, _PREPARATIONS, strict=True):
        X = prepare(data.X)
        for known, held in KFold(10).split(X):
            misses = _by_components(X[known], Y[known], X[held], most) - Y[held]
            own += (misses**2).sum(axis=(1, 2))
    at, count = np.unravel_index(errors.argmin(), errors.shape)
    prepare = _PREPARATIONS[at]
    answers = _by_components(prepare(data.X), Y, prepare(data.X_test), most)[count]
    return answers[:, 0] if regression else classes[answers.argmax(axis=1)]
