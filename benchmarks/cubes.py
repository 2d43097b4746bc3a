"""Accuracy on Indian Pines with and without a window, on random and on spatial splits.

Usage: python benchmarks/cubes.py indian_pines.npz
"""

import sys

import numpy as np
from sklearn.model_selection import train_test_split

import gramian
from gramian.studies.evaluation import evaluate
from gramian.studies.scenes import split_scene
from gramian.studies.training import train

CLASSES = [2, 3, 5, 6, 8, 10, 11, 12, 14]
SEEDS = range(5)


def main(path: str) -> None:
    spectra, windows = (gramian.read(path, classes=CLASSES, window=side) for side in (1, 5))
    rows = np.arange(len(spectra.y))
    splits = {
        "random": [
            train_test_split(rows, test_size=0.5, stratify=spectra.y, random_state=seed)
            for seed in SEEDS
        ],
        "blocks": [split_scene(windows, 0.5, seed)[:2] for seed in SEEDS],
    }
    for kind, parts in splits.items():
        size = np.mean([len(first) for first, _ in parts])
        for name, data in ("spectra", spectra), ("window 5", windows):
            scores = [
                evaluate(train(data.take(np.sort(first)), "svm"), data.take(second))["accuracy"]
                for first, second in parts
            ]
            spread = f"{min(scores):.1%} to {max(scores):.1%}"
            print(f"{kind}, {size:.0f} to train, {name}: {np.mean(scores):.1%} ({spread})")


if __name__ == "__main__":
    main(sys.argv[1])
