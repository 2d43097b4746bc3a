"""Scores to probabilities: sigmoids, their coupling across class pairs, and agreement."""

import numpy as np
from scipy import optimize
from scipy.special import expit, log_softmax

from gramian.runtime.threads import spans


def fit_sigmoids(scores: np.ndarray, sides: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Platt's P(positive) = 1 / (1 + exp(A score + B)), as a row (A, B) for each problem.

    Problem p has `sides[p, 0]` positive scores and then `sides[p, 1]` negative ones. A is never
    positive: a higher score is never less likely.
    """
    sizes = sides.sum(axis=1)
    starts = np.cumsum(sizes) - sizes

    def total(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(weights * values, starts)

    def each(values: np.ndarray) -> np.ndarray:
        return np.repeat(values, sizes)

    # Targets short of 0 and 1 keep the optimum finite where the scores separate the classes.
    targets = np.column_stack(((sides[:, 0] + 1) / (sides[:, 0] + 2), 1 / (sides[:, 1] + 2)))
    wanted = np.repeat(targets.ravel(), sides.ravel())
    weights = weights / each(np.add.reduceat(weights, starts))
    mean = total(scores)
    spread = np.sqrt(total((scores - each(mean)) ** 2)) + 1e-12 * np.abs(mean) + 1e-300
    x, prior = (scores - each(mean)) / each(spread), total(wanted)

    def loss(slope: np.ndarray, offset: np.ndarray) -> np.ndarray:
        z = each(slope) * x + each(offset)
        return total(np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z))) - wanted * z)

    slope, offset = np.zeros(len(sides)), np.log(prior / (1 - prior))
    informative, best = total(x * (wanted - each(prior))) > 1e-9, loss(slope, offset)
    for _ in range(100):
        p = expit(each(slope) * x + each(offset))
        g_slope, g_offset = total((p - wanted) * x), total(p - wanted)
        curvature = p * (1 - p)
        h_ss, h_so, h_oo = (
            total(curvature * x * x) + 1e-12,
            total(curvature * x),
            total(curvature) + 1e-12,
        )
        determinant = h_ss * h_oo - h_so**2
        d_slope = (h_so * g_offset - h_oo * g_slope) / determinant
        d_offset = (h_so * g_slope - h_ss * g_offset) / determinant
        length = 1.0 * (informative & (g_slope * d_slope + g_offset * d_offset < -1e-11))
        if not length.any():
            break
        while (
            worse := (new := loss(slope + length * d_slope, offset + length * d_offset)) > best
        ).any():
            length = np.where(worse, length / 2 * (length > 1e-8), length)
        slope, offset, best = slope + length * d_slope, offset + length * d_offset, new
    return np.column_stack((-slope / spread, slope * mean / spread - offset))


def apply_sigmoids(scores: np.ndarray, slopes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """P(positive) for problems x rows scores."""
    return expit(-(slopes[:, None] * scores + offsets[:, None]))


def couple(pairwise: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Rows x classes probabilities from pairs x rows ones of `first` against `second`.

    The second method of Wu, Lin and Weng (2004): minimise the sum of (r_ji p_i - r_ij p_j)^2.
    """
    n_classes, pairwise = int(second[-1]) + 1, np.clip(pairwise.T, 1e-7, 1 - 1e-7)
    if n_classes == 2:
        return np.hstack((pairwise, 1 - pairwise))
    out, diagonal = np.empty((len(pairwise), n_classes)), np.arange(n_classes)
    for rows in spans(len(out), max(1, (1 << 16) // n_classes**2)):
        r = np.zeros((rows.stop - rows.start, n_classes, n_classes))
        r[:, first, second], r[:, second, first] = pairwise[rows], 1 - pairwise[rows]
        Q = -r * r.transpose(0, 2, 1)
        Q[:, diagonal, diagonal] = (r * r).sum(axis=1)
        # On the plane sum(p) = 1, adding 11' changes nothing, and it makes Q invertible.
        out[rows] = np.linalg.solve(Q + 1, np.ones(n_classes))
    out = np.maximum(out, 1e-15)
    return out / out.sum(axis=1, keepdims=True)


def fit_softmax(evidence: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(a, b_1, ..., b_k) such that softmax(a evidence + b) suits the labels of held-out rows.

    `evidence` is rows x classes. With two classes this is Platt's sigmoid.
    """
    total, k = weights.sum(), evidence.shape[1]
    share, count = weights / total, max(total, 10.0) if weights.min() >= 1 else len(weights)
    centred = evidence - evidence.mean(axis=1, keepdims=True)
    spread = np.sqrt(share @ (centred**2).mean(axis=1)) or 1.0
    x = centred / spread
    # One doubtful row's worth of smoothing keeps the slope finite where no row is wrong, and
    # a mild prior keeps the offsets from moving the boundaries on the word of a few rows.
    wanted = np.full(evidence.shape, 1 / (k * (count + 1)))
    wanted[np.arange(len(labels)), labels] += count / (count + 1)
    wanted *= share[:, None]
    prior = 5 / count

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        log_p, offsets = log_softmax(theta[0] * x + theta[1:], axis=1), theta[1:]
        excess = np.exp(log_p) * share[:, None] - wanted
        gradient = np.r_[np.vdot(excess, x), excess.sum(axis=0) + prior * offsets]
        return prior * offsets @ offsets / 2 - np.vdot(wanted, log_p), gradient

    bounds = [(1e-3, None), *[(None, None)] * k]
    options = {"ftol": 1e-14, "gtol": 1e-9, "maxiter": 200}
    theta = optimize.minimize(
        loss, np.r_[2, np.zeros(k)], jac=True, bounds=bounds, options=options
    ).x
    return np.r_[theta[0] / spread, theta[1:]]


def apply_softmax(evidence: np.ndarray, theta: np.ndarray) -> np.ndarray:
    # NumPy is slow along short lines, so the classes come first.
    odds = np.multiply(evidence.T, theta[0], order="C", dtype=np.float64) + theta[1:, None]
    np.exp(odds - odds.max(axis=0), out=odds)
    return np.asarray(odds / odds.sum(axis=0)).T


def agree_with(probabilities: np.ndarray, winners: np.ndarray) -> np.ndarray:
    """Change the probabilities in place, as little as makes `winners` their argmax."""
    rows = np.flatnonzero(probabilities.argmax(axis=1) != winners)
    p, at = probabilities[rows], (np.arange(len(rows)), winners[rows])
    own, p[at] = p[at], -1.0
    # The winner pools with its strongest rivals for as long as that raises their common level.
    rivals = -np.sort(-p, axis=1)[:, :-1]
    level = ((own[:, None] + rivals.cumsum(axis=1)) / np.arange(2, p.shape[1] + 1)).max(axis=1)
    p = np.minimum(p, level[:, None])
    p[at] = level * (1 + 1e-6)  # a lead that survives rounding to float32
    probabilities[rows] = p / p.sum(axis=1, keepdims=True)
    return probabilities
