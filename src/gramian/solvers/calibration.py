"""Scores to probabilities: sigmoids, their coupling across class pairs, and agreement."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from gramian.runtime.threads import spans

_LEAST_SLOPE = 1e-3  # on evidence of a spread of 1; more evidence is never less likely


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
        h_ss, h_oo = total(curvature * x * x) + 1e-12, total(curvature) + 1e-12
        h_so = total(curvature * x)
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


def fit_softmax(
    evidence: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    *,
    count: float | None = None,
    offsets: bool = True,
) -> np.ndarray:
    """(a, b_1, ..., b_k) such that softmax(a evidence + b) suits the labels of held-out rows.

    `evidence` is rows x classes, and the rows stand for `count` in all. With two classes this is
    Platt's sigmoid. Without `offsets`, b is 0 and 1 / a is a temperature.
    """
    total, k = weights.sum(), evidence.shape[1]
    if count is None:
        count = max(total, 10.0) if weights.min() >= 1 else len(weights)
    x = np.array(evidence.T, np.float64, order="C")  # NumPy is slow along short lines
    x -= x.mean(axis=0)
    share = weights / total
    spread = np.sqrt(share @ np.einsum("ij,ij->j", x, x) / k) or 1.0
    x /= spread
    # One doubtful row's worth of smoothing keeps the slope finite where no row is wrong, and
    # a mild prior keeps the offsets from moving the boundaries on the word of a few rows.
    wanted = np.empty(k + 1)  # the true class's mean evidence, and the classes' shares
    wanted[0] = share @ x[labels, np.arange(len(labels))] * count
    wanted[1:] = np.bincount(labels, share, k) * count + 1 / k
    wanted /= count + 1
    prior = 5 / count

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        """Its value, and the probabilities."""
        p = theta[0] * x + theta[1:, None]
        p -= (top := p.max(axis=0))
        sums = np.exp(np.maximum(p, -60, out=p), out=p).sum(axis=0)
        p /= sums
        return share @ (top + np.log(sums)) - wanted @ theta + prior * theta[1:] @ theta[1:] / 2, p

    theta = np.zeros(k + 1)
    theta[0] = 2
    value, p = loss(theta)
    for _ in range(100):  # Newton's steps, in which the offsets follow the slope
        mean = np.einsum("ij,ij->j", p, x)
        pulls = (x - mean) * p
        gradient, curvature = share @ mean - wanted[0], share @ np.einsum("ij,ij->j", pulls, x)
        alone, following, promised = np.zeros(k), np.zeros(k), 0.0
        if offsets:
            totals, mixed = p @ share, pulls @ share
            excess = totals - wanted[1:] + prior * theta[1:]
            p *= np.sqrt(share)
            # The offsets sum to 0, so adding 11' / k changes nothing, and it makes H invertible.
            hessian = np.diag(totals + prior) - p @ p.T + 1 / k
            alone, following = np.linalg.solve(hessian, -np.column_stack((excess, mixed))).T
            gradient, curvature = gradient + mixed @ alone, curvature + mixed @ following
            promised = -excess @ alone
        rise = np.clip(-gradient / max(curvature, 1e-30), _LEAST_SLOPE - theta[0], 10 * theta[0])
        step = np.append(rise, alone + rise * following)
        if (promised := promised - gradient * rise) < 1e-11:
            break
        while (trial := loss(theta + step))[0] > value and promised > 1e-14:
            step, promised = step / 2, promised / 2
        theta, (value, p) = theta + step, trial
    theta[0] /= spread
    return theta


def fit_slopes(
    evidence: np.ndarray, labels: np.ndarray, counts: np.ndarray, theta: np.ndarray
) -> np.ndarray | None:
    """A factor on each class's evidence, if that clearly betters the softmax `theta`.

    Noisy common classes set a gentle slope, under which a rare class could never be the likeliest,
    however clearly it stands apart. Each row stands for `counts` rows.
    """
    k, truth = evidence.shape[1], (np.arange(len(labels)), labels)
    precision = np.repeat([1.0, 5.0], k)  # of the priors on log(factor) and the offsets

    def loss(at: np.ndarray) -> tuple[float, np.ndarray]:
        terms = evidence * (theta[0] * np.exp(at[:k]))
        logs = log_softmax(terms + at[k:], axis=1)
        pulls = np.exp(logs) * counts[:, None]
        pulls[truth] -= counts
        gradient = np.r_[(pulls * terms).sum(axis=0), pulls.sum(axis=0)] + precision * at
        return precision @ at**2 / 2 - counts @ logs[truth], gradient

    start = np.r_[np.zeros(k), theta[1:]]
    best = minimize(loss, start, jac=True, bounds=[(-9, 9)] * (2 * k), tol=1e-5)
    return np.exp(best.x[:k]) if loss(start)[0] - best.fun > k + 2 else None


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
