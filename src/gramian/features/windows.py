"""A pixel's spectrum, followed by the mean spectrum of a window around it."""

import numpy as np

from gramian.runtime.jit import compiled, subroutine


def window_features(
    values: np.ndarray, valid: np.ndarray, positions: np.ndarray, window: int
) -> np.ndarray:
    """One row of 2 x bands for each of `positions`, which must be `valid` pixels of `values`.

    `values` is height x width x bands. Neighbours that are not valid, or lie outside it, do not
    count. A pixel's features depend on its window alone, to the last bit. Positions in row order
    are fastest.
    """
    n_bands = values.shape[2]
    out = np.empty((len(positions), 2 * n_bands), values.dtype)
    # A tally is each band's sum, and then the count. Each of a window's columns has one.
    tallies, total = np.empty((window, n_bands + 1)), np.empty(n_bands + 1)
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
        spectrum, count = values[row, centre], total[n_bands]
        line, means = out[at], out[at, n_bands:]
        for band in range(n_bands):
            line[band] = spectrum[band]
            means[band] = total[band] / count


@subroutine
def _tally(
    values: np.ndarray, valid: np.ndarray, top: int, bottom: int, column: int, tally: np.ndarray
) -> None:
    n_bands = values.shape[2]
    for entry in range(len(tally)):
        tally[entry] = 0
    for row in range(top, bottom):
        if valid[row, column]:
            spectrum = values[row, column]
            for band in range(n_bands):
                tally[band] += spectrum[band]
            tally[n_bands] += 1
