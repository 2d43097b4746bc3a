"""ImageFeatures: its time beside a fit on the pixels, and what it does for accuracy."""

from functools import partial
from pathlib import Path

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import gramian
from benchmarks.data import load
from benchmarks.timing import heading, race, row, seconds
from gramian.studies.methods import Task, make_steps


def images(folder: Path) -> None:
    mnist = load(folder, "mnist")
    features = gramian.ImageFeatures((28, 28))
    times, _ = race(
        {
            "features": partial(features.fit_transform, np.vstack([mnist.X, mnist.X_test])),
            "fit": partial(gramian.SVC(C=10).fit, mnist.X, mnist.y),
        }
    )
    heading("ImageFeatures on MNIST", "Job", "Seconds")
    row("`ImageFeatures`, all 70,000 images", seconds(times["features"]))
    row("`SVC(C=10).fit` on the pixels of 60,000", seconds(times["fit"]))


def digit_splits(folder: Path) -> None:
    """What `gramian train` reaches on the built-in digits, with and without `--image`."""
    digits, scores = gramian.datasets.load_digits(), []
    for seed in range(10):
        X, X_test, y, y_test = train_test_split(
            digits.X, digits.y, test_size=1000, stratify=digits.y, random_state=seed
        )
        features, on_edges = make_steps("auto", Task.CLASSIFICATION, image=(20, 20))
        models = gramian.AutoClassifier(), make_pipeline(features, on_edges)
        scores.append([100 * model.fit(X, y).score(X_test, y_test) for model in models])
    heading("Defaults on digits5000, split seeds 0 to 9", "Accuracy %", "Pixels", "Features")
    for name, summary in ("Mean", np.mean), ("Worst", np.min):
        row(name, *(f"{value:.2f}" for value in summary(scores, axis=0)))
