"""Proximal Newton steps, for the ill-conditioned problems on which SMO stalls.

The proximal point method maximises the dual less |beta - centre|^2 / (2 sigma), moves the centre
there and raises sigma. Each such problem is, in the primal, a smoothed hinge loss over the
expansion coefficients a and the biases b. Its optimum has a = prox(centre + sigma (residual - b)),
where prox shrinks by sigma epsilon and clips to the bounds. That equation is piecewise linear, so
Newton's method with a line search solves it in a few steps, each one factorisation over the
variables that prox leaves free (the semismooth augmented Lagrangian method).
"""

import math

import numpy as np
from scipy import linalg, optimize

from gramian.kernels.gram import Gram
from gramian.runtime import costs
from gramian.runtime.memory import working_memory
from gramian.solvers.svm.budget import Budget
from gramian.solvers.svm.dual import KKT, Dual

_LARGEST_SYSTEM = 5000  # its factorisation takes under a second, and cannot be interrupted
_USUAL_STEPS = 50


def _step_cost(gram: Gram, size: int, n_free: int) -> float:
    overhead = costs.NEWTON_STEP + costs.NEWTON_VARIABLE * size
    return overhead + gram.ridge_cost(n_free) + gram.product_cost(n_free, size)


def _too_large(gram: Gram, n_free: int) -> bool:
    affordable = math.isqrt(working_memory(gram.workers.count) // 16)  # the block and its factor
    return gram.ridge_size(n_free) > min(_LARGEST_SYSTEM, affordable)


def expected_cost(gram: Gram, size: int, n_free: int) -> float:
    """Rough seconds for `polish`, or infinity if it is out of the question."""
    if not gram.is_definite or _too_large(gram, n_free):
        return np.inf
    return _USUAL_STEPS * _step_cost(gram, size, n_free)


def _prox(z: np.ndarray, lower: np.ndarray, upper: np.ndarray, shrink: float) -> np.ndarray:
    if shrink:
        z = z - np.clip(z, -shrink, shrink)
    return np.minimum(np.maximum(z, lower), upper)


class _Iterate:
    def __init__(self, gram: Gram, dual: Dual, kkt: KKT) -> None:
        self.gram, self.dual = gram, dual
        self.centre, self.a, self.residual = (
            dual.beta.copy(),
            dual.beta.copy(),
            dual.residual.copy(),
        )
        self.bias, self.sums = kkt.bias.copy(), dual.group_sums(dual.beta)
        sizes = np.abs(dual.beta[dual.beta != 0])
        reach = float(np.median(sizes)) if len(sizes) else float(np.median(dual.upper - dual.lower))
        self.sigma = reach / float(kkt.gap[0])
        if not len(sizes):
            self.sigma = min(self.sigma, 1 / gram.typical_value)
        self.look()

    def look(self) -> None:
        """Bring prox's argument, its value and the free set up to date."""
        dual = self.dual
        self.z = self.centre + self.sigma * (self.residual - dual.spread(self.bias))
        self.beta = _prox(self.z, dual.lower, dual.upper, self.sigma * dual.epsilon)
        self.free = (self.beta > dual.lower) & (self.beta < dual.upper) & (self.beta != 0)

    def _system_variables(self) -> np.ndarray:
        """The free variables and, for a group with none, the nearest: its bias needs one."""
        dual, chosen = self.dual, self.free.copy()
        for group in np.flatnonzero(dual.group_sums(chosen) == 0):
            members = slice(dual.edges[group], dual.edges[group + 1])
            chosen[members.start + np.abs(self.z[members] - self.beta[members]).argmin()] = True
        return chosen

    def direction(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Newton's changes to a, to K a and to b."""
        gram, dual = self.gram, self.dual
        chosen, change = self._system_variables(), self.beta - self.a
        free, fixed = np.flatnonzero(chosen), np.flatnonzero((change != 0) & ~chosen)
        rows = dual.rows[free]
        # (K_FF + I / sigma) da_F + E db = change_F / sigma - K_FB change_B, and the sums hold.
        right = change[free] / self.sigma - gram.product(change[fixed], dual.rows[fixed], rows)
        E = (np.searchsorted(dual.edges, free, "right") - 1)[:, None] == np.arange(dual.groups)
        solved = gram.ridge_solver(rows, 1 / self.sigma)(np.column_stack((right, E)))
        change[free] = 0
        missing = self.sums - dual.group_sums(self.a + change)
        shift = (solved[:, 0] @ E - missing) @ np.linalg.inv(solved[:, 1:].T @ E)
        change[free] = solved[:, 0] - solved[:, 1:] @ shift
        moved = np.concatenate((free, fixed))
        return change, gram.product(change[moved], dual.rows[moved], dual.rows), shift

    def step(self) -> tuple[float, bool]:
        """Move; return how far the scores were told to go, and whether the step was exact."""
        dual, (change, K_change, shift) = self.dual, self.direction()
        scores, shrink = K_change + dual.spread(shift), self.sigma * dual.epsilon
        # Only variables that differ at the two ends of the line add curvature along it.
        end = _prox(self.z - self.sigma * scores, dual.lower, dual.upper, shrink)
        live = np.flatnonzero(end != self.beta)
        z, q, beta = self.z[live], scores[live], self.beta[live]
        lower, upper = dual.lower[live], dual.upper[live]
        first_slope, curvature = scores @ (self.a - self.beta), K_change @ change

        def slope(t: float) -> float:
            moved = _prox(z - (t * self.sigma) * q, lower, upper, shrink) - beta
            return float(first_slope + t * curvature - q @ moved)

        length = 1.0
        if first_slope < 0 and slope(1.0) > -1e-3 * first_slope:
            length = optimize.brentq(slope, 0, 1, xtol=1e-14, rtol=1e-2, disp=False)
        self.a += length * change
        self.residual -= length * K_change
        self.bias += length * shift
        was_free, was = self.free, self.beta
        self.look()
        exact = (
            length == 1 and (was_free == self.free).all() and ((was == self.beta) | was_free).all()
        )
        return float(np.abs(scores).max()), bool(exact)

    @property
    def drift(self) -> float:
        """The gap, to within a factor of two, that is left at this proximal problem's optimum."""
        return float(np.abs(self.beta - self.centre).max()) / self.sigma

    def candidate(self) -> np.ndarray:
        # On the free variables a equals beta in theory, but without sigma times the rounding.
        return np.where(self.free, self.a, self.beta)


def _offer(gram: Gram, dual: Dual, beta: np.ndarray, sums: np.ndarray) -> None:
    """Put the nearest feasible point to `beta` in `dual`, unless that would make it worse."""
    trial = dual.subset(np.arange(dual.size))
    trial.beta[:] = beta
    trial.restore_sums(sums)
    trial.refresh(gram)
    closer = KKT(trial).gap[0] < KKT(dual).gap[0] / 2
    gain, best = trial.objective()[0], dual.objective()[0]
    if gain > best - closer * 1e-6 * abs(best):
        dual.beta[:], dual.residual[:] = trial.beta, trial.residual


def polish(gram: Gram, dual: Dual, kkt: KKT, target: float, budget: Budget, seconds: float) -> bool:
    """Try to reach a gap of `target` within so many `seconds` of work. `gram` is in float64.

    Returns False if the steps went astray, as they do where rounding swamps the problem.
    """
    point, end = _Iterate(gram, dual, kkt), budget.work + seconds
    largest_sigma = 1e12 / gram.typical_value  # beyond it the ridge is lost in K's rounding
    best, steps_here, centres, astray = dual.beta, 0, 0, False
    while budget.work < end and not astray and not budget.exhausted():
        n_free = int(np.count_nonzero(point.free))
        if _too_large(gram, n_free):
            break
        budget.work += _step_cost(gram, dual.size, n_free)
        budget.steps += 1
        try:
            distance, exact = point.step()
        except linalg.LinAlgError:
            break
        steps_here, drift = steps_here + 1, point.drift
        if drift < target / 2:
            best = point.candidate()
            if exact or distance * (1 + point.sigma * gram.typical_value) < target / 20:
                break
        elif exact or distance < 0.3 * drift:
            best, point.centre, steps_here, centres = point.candidate(), point.beta, 0, centres + 1
            point.sigma = min(5 * point.sigma, largest_sigma)
            point.look()
        astray = steps_here > 80 or centres > 80
    _offer(gram, dual, best, point.sums)
    return not astray
