"""Time Gramian beside its peers, and print the tables of docs/benchmarks.md."""

import argparse
from importlib import import_module
from pathlib import Path

from benchmarks import level_the_field

TABLES = {
    "tables": "default_model",
    "other_tables": "default_model",
    "whole_tables": "default_model",
    "noisy_regression": "default_model",
    "spectra": "default_model",
    "blend_prediction": "default_model",
    "headline": "svm",
    "headroom": "headroom",
    "other_jobs": "svm",
    "small_jobs": "svm",
    "memory": "svm",
    "given_grid": "tuning",
    "accuracy": "accuracy",
    "least_squares_search": "least_squares",
    "least_squares_fit": "least_squares",
    "logistic": "logistic",
    "fisher_fit": "fisher",
    "fisher_probabilities": "fisher",
    "banana": "networks",
    "wrong_labels": "networks",
    "boosting": "networks",
    "windows": "cubes",
    "faces": "verification",
    "face_galleries": "verification",
    "galleries": "verification",
    "reading": "reading",
    "exported": "export",
    "nystrom": "low_rank",
    "millions": "low_rank",
    "two_workers": "cluster",
    "large_svm": "large_svm",
    "images": "images",
    "digit_splits": "images",
    "mnist_commands": "commands",
    "start_up": "commands",
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of data sets")
    parser.add_argument("--only", nargs="+", choices=TABLES, default=TABLES, help="some tables")
    arguments = parser.parse_args()
    level_the_field()
    for table in arguments.only:
        getattr(import_module(f"benchmarks.{TABLES[table]}"), table)(arguments.folder)


if __name__ == "__main__":
    main()
