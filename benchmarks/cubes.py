"""Accuracy on Indian Pines with and without a window, on random and on spatial splits."""

from pathlib import Path

import numpy as np
from sklearn.model_selection import train_test_split

import gramian
from benchmarks.timing import heading, row
from gramian.studies.evaluation import evaluate
from gramian.studies.scenes import split_scene
from gramian.studies.training import train

CLASSES = [2, 3, 5, 6, 8, 10, 11, 12, 14]
SEEDS = range(5)


def windows(folder: Path) -> None:
    heading("Indian Pines, svm", "Split", "Training pixels", "Features", "Accuracy", "Range")
    path = folder / "indian_pines.npz"
    spectra, windowed = (gramian.read(path, classes=CLASSES, window=side) for side in (1, 5))
    rows = np.arange(len(spectra.y))
    splits = {
        "random": [
            train_test_split(rows, test_size=0.5, stratify=spectra.y, random_state=seed)
            for seed in SEEDS
        ],
        "blocks": [split_scene(windowed, 0.5, seed)[:2] for seed in SEEDS],
    }
    for kind, parts in splits.items():
        size = np.mean([len(first) for first, _ in parts])
        for name, data in ("spectra", spectra), ("window 5", windowed):
            scores = [
                evaluate(train(data.take(np.sort(first)), "svm"), data.take(second))["accuracy"]
                for first, second in parts
            ]
            spread = f"{min(scores):.1%} to {max(scores):.1%}"
            row(kind, f"{size:.0f}", name, f"{np.mean(scores):.1%}", spread)
