"""A Delta table: Parquet files, and a log that says which of them still hold its rows."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

_LOG = "_delta_log"
_COMMIT = re.compile(r"(\d{20})\.json")
_CHECKPOINT = re.compile(r"(\d{20})\.checkpoint(?:\.\d+\.(\d+)|\.[\da-f-]+)?\.(?:parquet|json)")
_ACTIONS = ("add", "remove", "metaData", "sidecar")
_REMEDY = "write its rows out as plain Parquet"


def table_around(folder: Path) -> Path | None:
    """Find the Delta table that a folder is, or is a partition of.

    Returns
    -------
    Path or None
    """
    while not (folder / _LOG).is_dir():
        if "=" not in folder.name:
            return None
        folder = folder.parent
    return folder


def live_parts(table: Path) -> list[Path]:
    """List the files of a table's latest version.

    Returns
    -------
    list of Path
        In the order in which they were added.
    """
    import pyarrow as pa

    try:
        added, settings = _replay(table / _LOG)
    except (pa.ArrowException, json.JSONDecodeError, AttributeError, KeyError, TypeError) as error:
        raise ValueError(f"its Delta log is damaged ({error!r:.80}); {_REMEDY}") from error
    if settings.get("delta.columnMapping.mode", "none") != "none":
        raise ValueError(f"it is a Delta table whose files have other column names; {_REMEDY}")
    for name, entry in added.items():
        if entry.get("deletionVector"):
            raise ValueError(
                "it is a Delta table with deletion vectors, so its files hold deleted rows; run "
                f"REORG TABLE ... APPLY (PURGE), or {_REMEDY}"
            )
        keyed = "=" in name or not entry.get("partitionValues")
        if not (keyed and (table / name).is_relative_to(table) and (table / name).is_file()):
            raise ValueError(
                f"its Delta log lists {name}, which is missing or lies outside its partition's "
                f"folder; {_REMEDY}"
            )
    if not added:
        raise ValueError("it is a Delta table with no rows; give a table with data")
    return [table / name for name in added]


def _replay(log: Path) -> tuple[dict[str, dict[str, Any]], dict[str, str]]:
    added, settings = {}, {}
    for file in _history(log):
        # A commit may remove a file and add it again, in either order.
        for action in sorted(_actions(file, log), key=lambda action: bool(action.get("add"))):
            if entry := action.get("add"):
                added[unquote(entry["path"])] = entry
            elif (entry := action.get("remove")) and _COMMIT.fullmatch(file.name):
                added.pop(unquote(entry["path"]), None)
            elif entry := action.get("metaData"):
                settings = dict(entry.get("configuration") or {})
    return added, settings


def _history(log: Path) -> list[Path]:
    """The files of the last checkpoint that is whole, and then the commits after it."""
    names = sorted(file.name for file in log.iterdir())
    checkpoints: dict[tuple[int, int], list[str]] = {}
    for found in filter(None, map(_CHECKPOINT.fullmatch, names)):
        checkpoints.setdefault((int(found[1]), int(found[2] or 1)), []).append(found[0])
    whole = (key for key, files in checkpoints.items() if len(files) >= key[1])
    version, _ = last = max(whole, default=(-1, 0))
    commits = [name for name in names if _COMMIT.fullmatch(name) and int(name[:20]) > version]
    for expected, name in enumerate(commits, version + 1):
        if int(name[:20]) != expected:
            raise ValueError(f"its Delta log lacks version {expected}; {_REMEDY}")
    return [log / name for name in (*checkpoints.get(last, ()), *commits)]


def _actions(file: Path, log: Path) -> Iterator[dict[str, Any]]:
    import pyarrow.parquet as pq

    if file.suffix == ".json":
        actions = [json.loads(line) for line in file.read_bytes().splitlines() if line.strip()]
    else:
        with pq.ParquetFile(file) as checkpoint:
            actions = checkpoint.read(_ACTIONS).to_pylist()
    for action in actions:
        yield action
        if (sidecar := action.get("sidecar")) and file.parent == log:
            yield from _actions(log / "_sidecars" / Path(unquote(sidecar["path"])).name, log)
