"""How much edge an image has in each of eight directions, around each point of a grid."""

import math
from typing import Any

import numpy as np

from gramian.runtime.jit import compiled, inlined, inlined_sum, subroutine

N_DIRECTIONS = 8
# Each window is resampled to a square frame. Gradients exist for all but its outermost pixels.
SIDE = 32
_FRAME = SIDE + 2

# The standard deviation of a cell's Gaussian weights, as a share of the cell's side.
_BLUR = 0.5
_ZERO: Any = np.float32(0)
_TWO, _ROOT_2 = np.float32(2), np.float32(math.sqrt(2))


def pooling_weights(n_cells: int) -> np.ndarray:
    """Gaussian weights along one axis of the frame, one row for each cell."""
    cell = SIDE / n_cells
    offsets = np.arange(SIDE) + 0.5 - (np.arange(n_cells)[:, None] + 0.5) * cell
    weights = np.exp(-0.5 * (offsets / (_BLUR * cell)) ** 2)
    # Products with the far tails would be subnormal numbers, which are slow.
    return np.where(weights > 1e-8, weights, 0).astype(np.float32)


def pooled_gradients(ink: np.ndarray, windows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Shape (images, cells down, directions, cells across), up to a factor for each image.

    `weights` are `pooling_weights`. Directions run clockwise from "more ink to the right".
    """
    n_cells = len(weights)
    pooled = np.empty((len(ink), n_cells, N_DIRECTIONS, n_cells), np.float32)
    # Compiled code allocates nothing.
    frame = np.empty((_FRAME, _FRAME), np.float32)
    line = np.empty(N_DIRECTIONS * SIDE, np.float32)
    bands = np.empty((n_cells, len(line)), np.float32)
    _pool_all(np.pad(ink, [(0, 0), (1, 2), (1, 2)]), windows, weights, frame, line, bands, pooled)
    return pooled


@compiled
def _pool_all(
    padded: np.ndarray,
    windows: np.ndarray,
    weights: np.ndarray,
    frame: np.ndarray,
    line: np.ndarray,
    bands: np.ndarray,
    pooled: np.ndarray,
) -> None:
    n_cells = len(weights)
    for image in range(len(padded)):
        _resample(padded[image], windows[image], frame)
        _clear(bands)
        for row in range(SIDE):
            _split_gradients(frame[row], frame[row + 1], frame[row + 2], line)
            for band in range(n_cells):
                weight = weights[band, row]
                if weight > 0:
                    for at in range(len(line)):
                        bands[band, at] += weight * line[at]
        for band in range(n_cells):
            for direction in range(N_DIRECTIONS):
                strip = bands[band, direction * SIDE :]
                for cell in range(n_cells):
                    pooled[image, band, direction, cell] = _dot(weights[cell], strip)


@subroutine
def _resample(padded: np.ndarray, window: np.ndarray, frame: np.ndarray) -> None:
    """Fill `frame` from a window on an image that has 1 pixel of padding before it and 2 after.

    A frame pixel that covers several of the image's sums as many samples, so no stroke is missed.
    """
    height, width, slant = window[2], window[3], window[4]
    n_down, n_across = math.ceil(height / _FRAME), math.ceil(width / _FRAME)
    step_down, step_across = height / (_FRAME * n_down), width / (_FRAME * n_across)
    _clear(frame)
    for fine_row in range(_FRAME * n_down):
        down = (fine_row + 0.5) * step_down - height / 2
        top, low = _locate(window[0] + down, len(padded))
        upper, lower, out = padded[top], padded[top + 1], frame[fine_row // n_down]
        for sample in range(n_across):
            first = window[1] + slant * down + (sample + 0.5) * step_across - width / 2
            for column in range(_FRAME):
                left, right = _locate(first + column * (n_across * step_across), len(upper))
                before = upper[left] + low * (lower[left] - upper[left])
                after = upper[left + 1] + low * (lower[left + 1] - upper[left + 1])
                out[column] += before + right * (after - before)


@inlined
def _locate(place: float, padded_size: int) -> tuple[Any, Any]:
    """The padded pixel at or before `place`, and the way from it to the next, from 0 to 1."""
    place = min(place + 1, padded_size - 2.0) if place > -1 else 0.0
    return np.uint32(place), np.float32(place - np.uint32(place))


@inlined
def _clear(matrix: np.ndarray) -> None:
    for row in range(matrix.shape[0]):
        for column in range(matrix.shape[1]):
            matrix[row, column] = 0


@subroutine
def _split_gradients(
    above: np.ndarray, row: np.ndarray, below: np.ndarray, out: np.ndarray
) -> None:
    """Write each Sobel gradient of a row as a sum of the two directions on either side of it."""
    for at in range(SIDE):
        falling, rising = below[at + 2] - above[at], above[at + 2] - below[at]
        x = falling + rising + _TWO * (row[at + 2] - row[at])
        y = falling - rising + _TWO * (below[at + 1] - above[at + 1])
        out[at] = max(x - abs(y), _ZERO)
        out[SIDE + at] = _ROOT_2 * max(min(x, y), _ZERO)
        out[2 * SIDE + at] = max(y - abs(x), _ZERO)
        out[3 * SIDE + at] = _ROOT_2 * max(min(-x, y), _ZERO)
        out[4 * SIDE + at] = max(-x - abs(y), _ZERO)
        out[5 * SIDE + at] = _ROOT_2 * max(min(-x, -y), _ZERO)
        out[6 * SIDE + at] = max(-y - abs(x), _ZERO)
        out[7 * SIDE + at] = _ROOT_2 * max(min(x, -y), _ZERO)


@inlined_sum
def _dot(weights: np.ndarray, values: np.ndarray) -> float:
    total = _ZERO
    for at in range(SIDE):
        total += weights[at] * values[at]
    return total
