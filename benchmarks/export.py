"""Time onnxruntime against `predict`: python benchmarks/export.py MODEL DATA."""

import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
from onnxruntime import InferenceSession, SessionOptions

import gramian
from gramian.runtime.threads import Workers


def best(work, number=1):
    return min(timeit.repeat(work, number=number, repeat=3)) / number


def main(model_path, data_path):
    model, X = gramian.load(model_path), np.asarray(gramian.read(data_path, part="test").X)
    ours, options = model.predict(X), SessionOptions()
    with Workers(None) as workers:
        options.intra_op_num_threads = workers.count
    many, one = best(lambda: model.predict(X)), best(lambda: model.predict(X[:1]), 20)
    print(f"predict: {len(X):,} rows {many * 1e3:.1f} ms, one row {one * 1e3:.2f} ms")
    for double in False, True:
        with tempfile.TemporaryDirectory() as folder:
            (path,) = gramian.export(model, Path(folder, "model.onnx"), double=double)
            session = InferenceSession(path, options)
        kind = session.get_inputs()[0].type
        rows = X.astype(np.float32 if kind == "tensor(float)" else np.float64)

        def run(rows=rows, session=session):
            return session.run(None, {"X": rows})

        many, one = best(run), best(lambda run=run, rows=rows: run(rows[:1]), 20)
        labels, chances = run()
        print(
            f"onnx, {kind}: {many * 1e3:.1f} ms, one row {one * 1e3:.2f} ms; "
            f"{np.sum(labels != ours)} labels differ, and probabilities by "
            f"{np.abs(chances - model.predict_proba(X)).max():.0e}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
