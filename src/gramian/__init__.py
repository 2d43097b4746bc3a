"""Gramian trains and applies kernel machines.

The public names are listed in ``__init__.pyi``. They are imported on first use, so that
``import gramian`` and ``gramian --help`` do not wait for Numba or scikit-learn.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
