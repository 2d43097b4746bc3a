"""Gramian beside its peers. Run `python -m benchmarks --help`."""

import os


def level_the_field() -> None:
    """These would slow NumPy's matrix products but not intelex's, and are read on import."""
    for name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":
        os.environ.pop(name, None)
