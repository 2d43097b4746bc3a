"""Refusing an output whose name promises a format that it would not have."""

from pathlib import Path

# A suffix that is not here, such as .out, promises nothing.
_FORMATS = """
    csv tsv xlsx xls xlsm xlsb ods parquet pq parq feather arrow orc arff json jsonl ndjson xml
    yaml yml npy npz mat h5 hdf5 nc db sqlite html htm md pdf docx pptx tex png svg jpg jpeg gif
    bmp webp tif tiff hdr gz bz2 xz zst zip tar 7z gramian onnx libsvm pmml pkl pickle joblib
"""
_KINDS = {
    "table": (("csv", "tsv", "xlsx"), "end its name in .csv, .tsv or .xlsx"),
    "report": (("html", "htm"), "end its name in .html; a browser can save that as PDF"),
    "model": (("gramian", "zip"), "end its name in .gramian; gramian export writes other formats"),
    "gallery": (("gramian", "zip"), "end its name in .gramian"),
}


def check_suffix(path: Path, kind: str) -> None:
    """`kind` is "table", "report", "model" or "gallery"."""
    (own, remedy), suffix = _KINDS[kind], path.suffix[1:].lower()
    if suffix not in own and suffix in _FORMATS.split():
        raise ValueError(f"cannot write a {kind} as {path}; {remedy}")
