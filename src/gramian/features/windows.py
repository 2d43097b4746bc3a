"""A pixel's spectrum, followed by each band's mean and standard deviation in a window."""

import math

import numpy as np

from gramian.runtime.jit import compiled, subroutine


def window_features(
    values: np.ndarray, valid: np.ndarray, positions: np.ndarray, window: int
) -> np.ndarray:
    """One row of 3 x bands for each of `positions`, which must be `valid` pixels of `values`.

    `values` is height x width x bands. Neighbours that are not valid, or lie outside it, do not
    count. A pixel's features depend on its window alone, to the last bit. Positions in row order
    are fastest.
    """
    n_bands = values.shape[2]
    out = np.empty((len(positions), 3 * n_bands), values.dtype)
    # A tally is the sums, the sums of squares and the count. Each of a window's columns has one.
    tallies, total = np.empty((window, 2 * n_bands + 1)), np.empty(2 * n_bands + 1)
    owners = np.full(window, -1)
    arrays = map(np.ascontiguousarray, (values, valid, positions))
    _describe(*arrays, tallies, owners, total, out)
    return out


@compiled
def _describe(
    values: np.ndarray,
    valid: np.ndarray,
    positions: np.ndarray,
    tallies: np.ndarray,
    owners: np.ndarray,
    total: np.ndarray,
    out: np.ndarray,
) -> None:
    height, width, n_bands = values.shape
    window = len(tallies)
    radius = window // 2
    for at in range(len(positions)):
        row, centre = positions[at, 0], positions[at, 1]
        top, bottom = max(row - radius, 0), min(row + radius + 1, height)
        for entry in range(len(total)):
            total[entry] = 0
        for column in range(max(centre - radius, 0), min(centre + radius + 1, width)):
            tally = tallies[column % window]
            # The pixel to the left has already tallied all but one of these columns.
            if owners[column % window] != row * width + column:
                owners[column % window] = row * width + column
                _tally(values, valid, top, bottom, column, tally)
            for entry in range(len(total)):
                total[entry] += tally[entry]
        spectrum, count, squares = values[row, centre], total[2 * n_bands], total[n_bands:]
        line, means, deviations = out[at], out[at, n_bands:], out[at, 2 * n_bands :]
        for band in range(n_bands):
            line[band] = spectrum[band]
        for band in range(n_bands):
            mean = total[band] / count
            means[band] = mean
            deviations[band] = math.sqrt(max(squares[band] / count - mean * mean, 0.0))


@subroutine
def _tally(
    values: np.ndarray, valid: np.ndarray, top: int, bottom: int, column: int, tally: np.ndarray
) -> None:
    n_bands = values.shape[2]
    for entry in range(len(tally)):
        tally[entry] = 0
    squares = tally[n_bands:]
    for row in range(top, bottom):
        if valid[row, column]:
            spectrum = values[row, column]
            for band in range(n_bands):
                value = np.float64(spectrum[band])
                tally[band] += value
                squares[band] += value * value
            tally[2 * n_bands] += 1
