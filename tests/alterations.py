"""Model files with one value changed and right checksums, for trying the loader."""

import copy
import io
import json
import zipfile

import numpy as np

_GONE = object()
_VALUES = (_GONE, None, True, 0, -1, 1, 10**9, 10**30, 0.5, "text", [], [1, 2], {})
_NAN = {"type": "float", "value": "nan"}
_ARRAY_CHANGES = {
    "shorter": lambda a: a[:-1],
    "longer": lambda a: np.concatenate([a, a]),
    "narrower": lambda a: a[..., :-1],
    "empty": lambda a: a[:0],
    "flat": lambda a: a.ravel(),
    "deeper": lambda a: a[..., None],
    "first": lambda a: np.asarray(a[0]),
    "transposed": lambda a: a.T,
    "by columns": np.asfortranarray,
    "reversed": lambda a: a[::-1],
    "negative": lambda a: -(a + 1),
    "zeros": np.zeros_like,
    "huge": lambda a: np.full(a.shape, 2**31 - 1).astype(a.dtype),
    "nan": lambda a: np.full_like(a, np.nan),
    **{t: lambda a, t=t: a.astype(t) for t in ("f2", "f4", "f8", "i1", "i8", "u8", "?", "U4")},
}


def entries_of(path):
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    return json.loads(entries.pop("manifest.json")), entries


def write(path, manifest, entries, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in {**entries, "manifest.json": json.dumps(manifest)}.items():
            archive.writestr(name, content)


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def alterations(node, keys=()):
    """Every place in a manifest, with each change to try there."""
    if keys:
        yield from ((keys, value) for value in (*_VALUES, _NAN))
    if isinstance(node, dict) and "file" in node:
        yield from ((keys, change) for change in _ARRAY_CHANGES)
    elif isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node[:12]):
            yield from alterations(child, (*keys, key))


def altered(manifest, entries, keys, change):
    """The manifest and entries after one of `alterations`, or None if it does not apply."""
    parent = manifest = copy.deepcopy(manifest)
    for key in keys[:-1]:
        parent = parent[key]
    if change is _GONE:
        del parent[keys[-1]]
    elif isinstance(change, str) and change in _ARRAY_CHANGES:
        node = parent[keys[-1]]
        try:
            with np.errstate(all="ignore"):
                array = _ARRAY_CHANGES[change](np.load(io.BytesIO(entries[node["file"]])))
        except IndexError, TypeError, ValueError:
            return None
        node.update(dtype=array.dtype.str, shape=list(array.shape))
        entries = {**entries, node["file"]: npy(array)}
    else:
        parent[keys[-1]] = change
    return manifest, entries
