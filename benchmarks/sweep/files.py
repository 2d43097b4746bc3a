"""Seeded data files of every format, in a folder that lasts as long as the process."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from openpyxl import Workbook
from PIL import Image
from pyarrow import csv
from scipy.io import savemat
from sklearn.datasets import dump_svmlight_file

from benchmarks.sweep.shapes import clouds, documents

_FOLDER = TemporaryDirectory(prefix="sweep-")


def scratch(name: str) -> Path:
    return Path(_FOLDER.name, name)


def numbers(size: int, width: int = 19) -> pd.DataFrame:
    problem = clouds(size // 2, width)
    table = pd.DataFrame(problem.X.round(6)).add_prefix("x")
    return table.assign(label=np.array(["cat", "dog", "bird"])[problem.labels])


def mixed(size: int) -> pd.DataFrame:
    """Eight columns of text with 3 to 200 categories, four of numbers with gaps, and a label."""
    rng, table = np.random.default_rng(1), numbers(size, 4)
    for at, count in enumerate((3, 5, 8, 12, 20, 30, 50, 200)):
        words = pd.array([f"sort {number} of goods" for number in range(count)], "str")
        table.insert(at, f"text{at}", words[rng.integers(count, size=size)])
    table.loc[rng.random(size) < 0.05, ["x0", "x1"]] = np.nan
    return table


def people(size: int, width: int = 128) -> tuple[np.ndarray, np.ndarray]:
    """Embeddings, five of each identity in a run."""
    rng, names = np.random.default_rng(2), np.arange(size) // 5
    centres = rng.normal(size=(names[-1] + 1, width))
    return centres[names] + rng.normal(size=(size, width)) * np.linspace(0.4, 2.5, width), names


def write_csv(table: pd.DataFrame, path: Path) -> None:
    columns = pa.Table.from_pandas(table, preserve_index=False)
    csv.write_csv(columns, path, csv.WriteOptions(quoting_style="none", quoting_header="none"))


def _excel(table: pd.DataFrame, path: Path) -> None:
    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in [list(table), *table.to_numpy().tolist()]:
        sheet.append(row)
    book.save(path)


def _arff(table: pd.DataFrame, path: Path) -> None:
    write_csv(table, path)
    declared = [f"@attribute {name} numeric" for name in table.columns[:-1]]
    lines = ["@relation r", *declared, "@attribute label {cat,dog,bird}", "@data"]
    path.write_text("\n".join([*lines, path.read_text().partition("\n")[2]]))


def _arrays(table: pd.DataFrame) -> dict[str, Any]:
    return {"X": table.iloc[:, :-1].to_numpy().copy("C"), "y": table.label.factorize()[0]}


WRITERS: dict[str, Callable[[pd.DataFrame, Path], Any]] = {
    ".csv": write_csv,
    ".parquet": pd.DataFrame.to_parquet,
    ".xlsx": _excel,
    ".arff": _arff,
    ".npy": lambda table, path: np.save(path, np.column_stack([*_arrays(table).values()])),
    ".npz": lambda table, path: np.savez(path, **_arrays(table)),
    ".mat": lambda table, path: savemat(path, _arrays(table)),
}


def table_file(suffix: str, make: Callable[[int], pd.DataFrame], size: int) -> Path:
    path = scratch(f"table{suffix}")
    WRITERS[suffix](make(size), path)
    return path


def svmlight_file(size: int) -> Path:
    problem, path = documents(size // 2), scratch("documents.svm")
    dump_svmlight_file(problem.X, problem.labels, str(path))
    return path


def picture_folder(size: int) -> Path:
    rng, folder = np.random.default_rng(3), scratch(f"pictures{size}")
    for number in range(size):
        (own := folder / f"class{number % 10}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(64, 64), dtype=np.uint8)).save(
            own / f"{number}.png"
        )
    return folder
