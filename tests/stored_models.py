"""The files of tests/io/format_1, each beside a .json file of some rows and its answers to them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import gramian

FOLDER = Path(__file__).parent / "io" / "format_1"
NAMES = sorted(path.stem for path in FOLDER.glob("*.gramian"))

_OF_ROWS = ("predict", "predict_proba", "decision_function", "transform", "identify", "distances")
_OF_PAIRS = ("distance", "verify", "probability")


def answers_of(model, rows):
    """What each of the model's methods gives. A dict of rows is a table's columns."""
    X = pd.DataFrame(rows) if isinstance(rows, dict) else np.array(rows)
    calls = {**dict.fromkeys(_OF_ROWS, (X,)), **dict.fromkeys(_OF_PAIRS, (X, X[::-1]))}
    return {
        method: np.asarray(getattr(model, method)(*arguments)).tolist()
        for method, arguments in calls.items()
        if callable(getattr(model, method, None))
    }


def recorded(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


def record(name, rows):
    """Store the answers of a new file, once: `record("name", X.tolist())`."""
    answers = answers_of(gramian.load(FOLDER / f"{name}.gramian"), rows)
    with (FOLDER / f"{name}.json").open("x") as file:
        print(json.dumps({"rows": rows, "answers": answers}), file=file)
