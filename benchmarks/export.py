"""onnxruntime on an exported model, beside the model's own `predict`."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from onnxruntime import InferenceSession, SessionOptions

import gramian
from benchmarks.data import load
from benchmarks.timing import heading, race, row
from gramian.runtime.threads import Workers
from gramian.studies.methods import Task, make_steps

_MODELS = ("satimage", "auto"), ("satimage", "svm"), ("mnist:3000", "svm")


def exported(folder: Path) -> None:
    times = "`predict`: ms", "ONNX: ms", "One row, `predict`: ms", "One row, ONNX: ms"
    errors = "Labels that differ", "Largest gap in a probability"
    heading("ONNX on held-out rows", "Data", "Method", "Rows", *times, *errors)
    options = SessionOptions()
    with Workers(None) as workers:
        options.intra_op_num_threads = workers.count
    for name, method in _MODELS:
        data = load(folder, name)
        model, X = (
            make_steps(method, Task.CLASSIFICATION)[1].fit(data.X, data.y),
            data.X_test[:3000],
        )
        with TemporaryDirectory() as scratch:
            (path,) = gramian.export(model, Path(scratch, "model.onnx"))
            session = InferenceSession(path, options)
        rows = X.astype(np.float32 if session.get_inputs()[0].type == "tensor(float)" else float)
        spent, results = race(
            {
                "ours": partial(model.predict, X),
                "theirs": partial(session.run, None, {"X": rows}),
                "our row": partial(model.predict, X[:1]),
                "their row": partial(session.run, None, {"X": rows[:1]}),
            }
        )
        labels, chances = results["theirs"]
        gap = np.abs(chances - model.predict_proba(X)).max()
        cells = (f"{1000 * value:.2f}" for value in spent.values())
        row(name, method, f"{len(X):,}", *cells, np.sum(labels != results["ours"]), f"{gap:.0e}")
