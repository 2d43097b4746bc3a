"""Data that ship with Gramian."""

from importlib.resources import as_file, files

from gramian.io.dataset import Dataset
from gramian.io.formats import read

__all__ = ["Dataset", "load_digits"]


def load_digits() -> Dataset:
    """5,000 handwritten digits, 500 of each, sorted by digit.

    `X` has shape (5000, 400): 20 x 20 pixels from 0 to 255 as uint8, row by row. The images come
    from MNIST, by Yann LeCun, Corinna Cortes and Christopher J. C. Burges, as resized by OpenCV,
    and are licensed under CC BY-SA 3.0. The notice is in gramian/io/data/NOTICE.

    Returns
    -------
    digits : a data set with the pixels as `X` and the digits as `y`.

    Examples
    --------
    >>> digits = gramian.datasets.load_digits()
    >>> digits.X.shape, digits.y[::2000].tolist()
    ((5000, 400), [0, 4, 8])
    """
    with as_file(files("gramian.io") / "data" / "digits5000.npz") as path:
        return read(path)
