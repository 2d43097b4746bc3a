"""Reading tables of 20 columns, beside Arrow's call alone."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

import gramian
from benchmarks.timing import heading, race, row, seconds


def _table(n_rows: int, n_texts: int) -> pa.Table:
    rng, words = np.random.default_rng(0), [f"kind {number}" for number in range(30)]
    columns = {f"x{at}": rng.normal(size=n_rows).round(6) for at in range(19 - n_texts)}
    columns |= {f"text{at}": rng.choice(words, n_rows) for at in range(n_texts)}
    return pa.table(columns | {"label": rng.choice(["cat", "dog", "bird"], n_rows)})


def reading(folder: Path) -> None:
    heading("Reading 20 columns", "File", "Rows", "Gramian", "Arrow", "Gramian / Arrow")
    plain = partial(csv.write_csv, write_options=csv.WriteOptions(quoting_style="none"))
    formats = {"CSV": (plain, csv.read_csv), "Parquet": (parquet.write_table, parquet.read_table)}
    for name, (write, read) in formats.items():
        for n_rows, n_texts in (1_000, 0), (1_000_000, 0), (300_000, 15):
            table = _table(n_rows, n_texts)
            with TemporaryDirectory() as scratch:
                write(table, path := Path(scratch, f"table.{name.lower()}"))
                jobs = {"gramian": partial(gramian.read, path), "arrow": partial(read, path)}
                times, results = race(jobs)
            np.testing.assert_array_equal(np.asarray(results["gramian"].X)[:, 3], table["x3"])
            kind, ratio = "mostly text" if n_texts else "numbers", times["gramian"] / times["arrow"]
            row(f"{name}, {kind}", f"{n_rows:,}", *map(seconds, times.values()), f"{ratio:.1f}")
