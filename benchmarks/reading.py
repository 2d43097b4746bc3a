"""Reading a CSV table of 20 columns, beside the libraries' calls alone."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

import gramian
from benchmarks.timing import heading, race, row, seconds


def reading(folder: Path) -> None:
    heading("Reading 20 columns", "Rows", "Gramian", "Arrow", "pandas", "Gramian / Arrow")
    rng = np.random.default_rng(0)
    for n_rows in 1_000, 100_000, 1_000_000:
        columns = {f"x{at}": rng.normal(size=n_rows).round(6) for at in range(19)}
        columns["label"] = rng.choice(["cat", "dog", "bird"], n_rows)
        with TemporaryDirectory() as scratch:
            path = Path(scratch, "table.csv")
            csv.write_csv(pa.table(columns), path, csv.WriteOptions(quoting_style="none"))
            readers = {"gramian": gramian.read, "arrow": csv.read_csv, "pandas": pd.read_csv}
            times, results = race({name: partial(read, path) for name, read in readers.items()})
        np.testing.assert_array_equal(results["gramian"].X[:, 3], columns["x3"])
        ratio = times["gramian"] / times["arrow"]
        row(f"{n_rows:,}", *map(seconds, times.values()), f"{ratio:.2f}")
