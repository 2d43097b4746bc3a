"""Finding the ink in images, and the window through which it looks upright and of one size.

Every function takes a stack of images, of shape (images, height, width).
"""

import numpy as np

# A stroke that leans further than 45 degrees is a horizontal one, not a slanted upright.
_MAX_SLANT = 1.0
# Added to each variance, in pixels squared, so that a dot or a thin line has a defined slant.
_PIXEL_VARIANCE = 1 / 12
# Ink below this share of the peak is left out of the moments, which noise would otherwise inflate.
_FAINT = 0.15
# A window's longer side, in standard deviations of the ink.
_SPAN = 4.8


def ink_of(images: np.ndarray, ink: str) -> np.ndarray:
    """float32 images whose background is 0, whose ink is positive and whose peak is 1 or -1.

    The background is the median of the border. `ink` is "light", "dark" or, for whichever side
    of the background an image's mean lies on, "auto".
    """
    border = np.ones(images.shape[1:], bool)
    border[1:-1, 1:-1] = False
    edge = np.sort(images[:, border].astype(np.float64), axis=1)
    with np.errstate(over="ignore"):
        levels = np.subtract(images, edge[:, edge.shape[1] // 2, None, None], dtype=np.float64)
    peak = np.maximum(levels.max(axis=(1, 2)), -levels.min(axis=(1, 2)))
    if np.isinf(peak).any():
        raise ValueError("The range of an image's pixels overflows. Scale the values down.")
    levels /= np.where(peak > 0, peak, 1)[:, None, None]
    dark = levels.sum(axis=(1, 2)) < 0 if ink == "auto" else ink == "dark"
    return np.multiply(levels, np.where(dark, -1, 1).reshape(-1, 1, 1), dtype=np.float32, order="C")


def windows_on_ink(ink: np.ndarray) -> np.ndarray:
    """For each image, the parallelogram that its ink fills, found from the ink's moments.

    A window is its centre's row and column, its height and width, and its slant: the slope of
    the regression of column on row.
    """
    rows, columns = (np.arange(side, dtype=np.float64) for side in ink.shape[1:])
    mass = np.maximum(ink - _FAINT, 0, dtype=np.float64)
    total = mass.sum(axis=(1, 2))
    total[total == 0] = 1
    # The sums of mass * row**i * column**j, as [i, j, image].
    sums = np.vander(rows, 3, True).T @ mass @ np.vander(columns, 3, True)
    means = sums.transpose(1, 2, 0) / total
    row, column = means[1, 0], means[0, 1]
    down = means[2, 0] - row**2 + _PIXEL_VARIANCE
    across = means[0, 2] - column**2 + _PIXEL_VARIANCE
    covariance = means[1, 1] - row * column
    slant = np.clip(covariance / down, -_MAX_SLANT, _MAX_SLANT)
    spreads = np.sqrt([down, across - 2 * slant * covariance + slant**2 * down])
    # The narrower side is widened only half-way, so that a 1 stays narrower than a 0.
    height, width = _SPAN * np.sqrt(spreads * spreads.max(axis=0))
    return np.column_stack([row, column, height, width, slant])


def whole_windows(ink: np.ndarray) -> np.ndarray:
    """For each image, the window that is all of it."""
    n_images, height, width = ink.shape
    return np.tile([(height - 1) / 2, (width - 1) / 2, height, width, 0], (n_images, 1))
