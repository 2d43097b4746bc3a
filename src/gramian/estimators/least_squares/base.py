"""The fit and the held-out scores that the least-squares SVMs and the Fisher discriminant share."""

import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import linalg
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning

from gramian.estimators.kernel_model import TrainingSet
from gramian.estimators.least_squares.parts import fit_parts
from gramian.estimators.low_rank import LOW_RANK_RULES, Landmarks, LowRankModel, LowRankRecord
from gramian.estimators.path import Fold, HeldOut, Trial
from gramian.estimators.search_space import SQUARED_C, SearchSpace, kernel_space
from gramian.estimators.validation import (
    NONE,
    check_parameters,
    either,
    one_of,
    replacing_fit,
    whole,
)
from gramian.kernels.curves import KERNELS
from gramian.kernels.expansion import n_rows_of
from gramian.kernels.gram import Gram
from gramian.kernels.mapped import MappedExpansion
from gramian.kernels.partition import PartitionedExpansion
from gramian.runtime import memory
from gramian.runtime.blocks import RowBlocks
from gramian.runtime.records import Vector, require
from gramian.runtime.threads import Workers
from gramian.solvers.low_rank.squares import fit_squares
from gramian.solvers.lssvm import fit as fitting
from gramian.solvers.lssvm.codes import CODES
from gramian.solvers.lssvm.dual import DualSystem
from gramian.solvers.lssvm.folds import Finish, Tests, held_out_scores
from gramian.solvers.lssvm.iterative import MOST_STEPS, IterativeSystem, steps_worth_trying
from gramian.solvers.lssvm.primal import PrimalSystem
from gramian.solvers.lssvm.robust import MAX_ROUNDS, WEIGHT_FUNCTIONS
from gramian.solvers.lssvm.system import TOLERANCE, MakeSystem, Targets

_RULES = {
    **LOW_RANK_RULES,
    "multiclass": one_of(*CODES),
    "robust": either(NONE, one_of(*WEIGHT_FUNCTIONS)),
    "n_vectors": either(NONE, whole(1)),
    "part_size": either(NONE, whole(10)),
}
_REMEDY = "Lower C, or use feature scaling such as StandardScaler."
_PATH_STEPS = 300  # where a factorisation costs more, refitting each fold by steps is quicker
_LARGE_PATH = threading.Lock()  # paths that would not fit in memory side by side take turns


class Task(NamedTuple):
    """What is to be learnt from the rows."""

    targets: Targets
    weights: np.ndarray  # before any class's factor
    # The rest are None in regression.
    labels: Any = None
    classes: Any = None
    code: Any = None

    def only(self, rows: np.ndarray) -> Task:
        targets = self.targets._replace(values=self.targets.values.take(rows, axis=1))
        labels = None if self.labels is None else self.labels[rows]
        return self._replace(targets=targets, weights=self.weights[rows], labels=labels)


class LeastSquaresRecord(LowRankRecord):
    optimality_gap_: float
    robust_weights_: Vector | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        dual = self.expansion.dual()
        if not isinstance(self.expansion, MappedExpansion | PartitionedExpansion):
            require(dual is not None and dual.counts is None, "coefficients and support vectors")


class BaseLSSVM(LowRankModel):
    robust: str | None = None
    n_vectors: int | None = None
    part_size: int | None = None
    _finish: Finish | None = None

    def _read_task(self, y: Any, sample_weight: Any, n_rows: int) -> Task:
        """Check `y`, and note what predictions need to know of it."""
        raise NotImplementedError

    def _trial_task(self, trial: Trial) -> Task:
        raise NotImplementedError

    def _class_factors(self, task: Task, given: np.ndarray) -> np.ndarray:
        """The factor on each row's weight, in a fit that is given these weights."""
        return np.ones(len(given))

    def _alike_folds(self, task: Task, tests: Tests) -> list[np.ndarray]:
        """The test entries, in groups whose folds weight their training rows alike."""
        return [np.arange(len(tests.rows))]

    def _held_out(self, task: Task, scores: np.ndarray, given: np.ndarray) -> list[HeldOut]:
        """A fold's outputs for each value of C, from its scores and its rows' weights."""
        raise NotImplementedError

    def _float32_suffices(self, gram: Gram, fitted: fitting.Fitted) -> bool:
        """Whether predictions may use float32 kernel values."""
        return False

    def _check_settings(self) -> None:
        check_parameters(self, _RULES)
        if self.robust and np.inf == self.C:
            raise ValueError("C=inf leaves no residuals for robust refitting. Use a finite C.")
        if self.n_vectors and np.inf == self.C:
            raise ValueError("C=inf needs every row as a vector, not n_vectors. Use a finite C.")
        if self.part_size and (obstacle := self._obstacle_to_parts()):
            raise ValueError(f"part_size does not go with {obstacle}. Leave it out.")

    def _obstacle_to_parts(self) -> str | None:
        if self.kernel == "linear" or self.n_centers is None:
            return "the linear kernel" if self.kernel == "linear" else "n_centers=None"
        in_pairs = getattr(self, "multiclass", None) == "ovo"
        return 'multiclass="ovo"' if in_pairs else self._needs_all_rows()

    def _centres_for(
        self, n_rows: int, n_outputs: int = 1, *, in_passes: bool = False
    ) -> int | None:
        if self.part_size is None:
            return super()._centres_for(n_rows, n_outputs, in_passes=in_passes)
        wanted = self.part_size // 4 if self.n_centers == "auto" else int(self.n_centers or 1)
        return min(wanted, n_rows) if n_rows > self.part_size else None

    @contextmanager
    def _solving(self) -> Iterator[None]:
        self._check_settings()
        try:
            yield
        except linalg.LinAlgError as error:
            raise ValueError(f"The equations are singular in float64. {_REMEDY}") from error

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to `y`. A row's weight multiplies its squared error.

        Returns
        -------
        self : the fitted estimator

        Examples
        --------
        >>> model = gramian.LSSVC().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> model.classes_.tolist()
        ['a', 'b']
        """
        with self._solving(), replacing_fit(self), Workers(self.n_jobs) as workers:
            X = self._check_rows_or_blocks(X)
            X = self._all_rows(X) if self.part_size and isinstance(X, RowBlocks) else X
            task = self._read_task(y, sample_weight, n_rows_of(X))
            weights = task.weights * self._class_factors(task, task.weights)
            if self._choose_centres(X, weights, len(task.targets.values)):
                landmarks = self._place_landmarks(X, task.weights, weights, task.labels, workers)
                rows = self._widened(X) if self.part_size else None
                self._complete(landmarks.data, self._solve_on(landmarks, task, weights), None)
                if rows is not None:
                    self._add_parts(rows, task, weights, landmarks.rng, workers)
                return self
            kept = np.flatnonzero(weights)
            used = task if len(kept) == len(weights) else task.only(kept)
            pruned = self.n_vectors is not None and self.n_vectors < len(kept)
            primal = not pruned and self._suits_primal(X, used.targets, [self.C])
            steps = 0 if pruned else self._steps_to_try(X, len(used.targets.values))
            rows = X[kept] if (primal or steps) and len(kept) < len(weights) else X
            try:
                self._check_memory(X, used.targets, primal, workers, pruned=pruned)
                factorise = True
            except ValueError:
                if not steps:
                    raise
                factorise, steps = False, MOST_STEPS
            # The primal form reads no kernel values, so its operator need not hold the rows.
            data = self._training_set(X, task.weights, kept[:1] if primal else kept, workers)
            data, make = replace(data, kept=kept), maker(rows, data.gram, primal)
            if steps:
                make = partial(IterativeSystem, rows, workers, steps, make if factorise else None)

            ridge = 1 / (float(self.C) * weights[kept])
            if self.robust:
                factors = self._robust_factors(make, used.targets, ridge, used.labels, workers)
                self.robust_weights_ = np.zeros(len(weights))
                self.robust_weights_[kept], ridge = factors, ridge / factors
            if pruned:
                count = int(self.n_vectors or 0)
                fitted = fitting.fit_pruned(data.gram, used.targets, ridge, count)
            else:
                fitted = self._solve(make, data.gram, used, ridge)
            self._complete(data, fitted, None if pruned else ridge)
        return self

    def _add_parts(
        self, X: Any, task: Task, weights: np.ndarray, rng: np.random.Generator, workers: Workers
    ) -> None:
        """The fit so far, on landmarks, becomes the trend."""
        trend: Any = self._expansion
        with np.errstate(divide="ignore"):
            problem = X, task.targets.values, 1 / (float(self.C) * weights)
        whole, self.optimality_gap_ = fit_parts(trend, *problem, self.part_size or 0, rng, workers)
        del self.support_, self.support_vectors_, self.dual_coef_
        self._hold(whole)

    def _solve(self, make: MakeSystem, gram: Gram, task: Task, ridge: np.ndarray) -> fitting.Fitted:
        """The expansion, from the equations over the rows that have weight."""
        return fitting.fit_plain(make, task.targets, ridge, gram.workers)

    def _solve_on(self, landmarks: Landmarks, task: Task, weights: np.ndarray) -> fitting.Fitted:
        """The same, over landmarks."""
        return fit_squares(landmarks.problem, task.targets, weights, [self.C], landmarks.rng)[0]

    def _needs_all_rows(self) -> str | None:
        own = "robust" if self.robust else "n_vectors" if self.n_vectors else None
        return own or super()._needs_all_rows()

    def _robust_factors(self, *problem: Any) -> np.ndarray:
        factors, converged = fitting.robust_factors(str(self.robust), *problem)
        if not converged:
            message = f"The robust weights still moved after {MAX_ROUNDS} rounds. Try a lower C."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return factors

    def _complete(
        self, data: TrainingSet, fitted: fitting.Fitted, ridge: np.ndarray | None
    ) -> None:
        if not np.isfinite(fitted.gap):
            raise linalg.LinAlgError("the solution is not finite")
        if fitted.gap > TOLERANCE:
            if np.inf == self.C:
                raise ValueError(
                    "C=inf asks for every target to be met exactly, but with this kernel the "
                    "training rows cannot be separated or fitted so. Use a finite C."
                )
            warnings.warn(
                "The equations are too ill-conditioned for float64: the gap reached is "
                f"{fitted.gap:.3g} of the targets' spread. {_REMEDY}",
                ConvergenceWarning,
                stacklevel=3,
            )
        self.optimality_gap_ = fitted.gap
        is_float32 = fitted.primal_coef is None and self._float32_suffices(data.gram, fitted)
        self._keep(data, fitted.support, fitted.coef, fitted.bias, is_float32, fitted.primal_coef)

    def _suits_primal(self, X: Any, targets: Targets, values_of_C: Sequence[float]) -> bool:
        if self.kernel != "linear" or max(values_of_C) == np.inf:
            return False
        return bool(X.shape[1] < _rows_a_part(targets).mean())

    def _steps_to_try(self, X: Any, n_outputs: int) -> int:
        """Of conjugate gradients, before any factorisation."""
        in_pairs = getattr(self, "multiclass", None) == "ovo" and n_outputs > 1
        if self.kernel != "linear" or np.inf == self.C or in_pairs:
            return 0
        return steps_worth_trying(X, n_outputs)

    def _entry_bytes(self) -> int:
        """A fit's memory for each entry of K: half of K and a whole factor, in float64."""
        return 12

    def _check_memory(
        self, X: Any, targets: Targets, primal: bool, workers: Workers, *, pruned: bool = False
    ) -> int:
        """The bytes that a fit may take. It is refused if there are not so many."""
        n_outputs, n_rows = targets.values.shape
        sizes = np.array([n_rows]) if pruned else np.sort(_rows_a_part(targets))[-workers.count :]
        if primal:
            needed = 8 * (4 + 2 * workers.count) * X.shape[1] ** 2 * len(sizes)
        else:
            # Pruning also holds Q, twice.
            needed = (self._entry_bytes() + 16 * pruned) * int(np.sum(sizes**2))
        needed += 8 * n_rows**2 * callable(self.kernel)
        needed += 8 * n_rows * n_outputs * (1 if targets.partial else 8)
        other = "SVC" if is_classifier(self) else "SVR"
        remedy = f"Use n_centers, or {other}, which stores no kernel matrix."
        memory.require(needed, type(self).__name__, f"{n_rows:,} rows", remedy, fraction=0.9)
        return needed

    def _fold_scores(
        self,
        make: MakeSystem,
        task: Task,
        values_of_C: Sequence[float],
        tests: Tests,
        workers: Workers,
    ) -> np.ndarray:
        """Values of C x outputs x test entries, for folds that train on all their other rows."""
        scores = np.empty((len(values_of_C), len(task.targets.values), len(tests.rows)))
        for entries in self._alike_folds(task, tests):
            some, given = tests.only(entries), task.weights.copy()
            given[some.rows[some.folds == some.folds[0]]] = 0
            weights = task.weights * self._class_factors(task, given)
            scores[..., entries] = held_out_scores(
                make, task.targets, weights, values_of_C, some, workers, self._finish
            )
        return scores

    def _scores_by_unit(
        self, make: MakeSystem, task: Task, values_of_C: list[float], tests: Tests, trial: Trial
    ) -> np.ndarray:
        """`_fold_scores`, with each of the trial's units held out alone if it has any."""
        if trial.units is None:
            return self._fold_scores(make, task, values_of_C, tests, trial.workers)
        units = np.unique_inverse(trial.units[tests.rows]).inverse_indices
        order = np.argsort(units, kind="stable")
        alone = Tests(tests.rows[order], units[order])
        scores = self._fold_scores(make, task, values_of_C, alone, trial.workers)
        return scores[..., np.argsort(order)]

    def _search_space(self) -> SearchSpace:
        return kernel_space(self, SQUARED_C, factorises=True)

    def _path_parameters(self, trial: Trial) -> tuple[str, ...]:
        if self.kernel not in list(KERNELS) or self.robust or self.n_vectors is not None:
            return ()
        if self.part_size and len(trial.y) > self.part_size:
            return ()
        n_classes = 0 if trial.classes is None else len(trial.classes)
        steps = self._steps_to_try(trial.X, n_classes if n_classes > 2 else trial.y[0].size)
        return super()._path_parameters(trial) if steps < _PATH_STEPS else ()

    def _landmark_path(self, trial: Trial, fold: Fold, rising: list[float]) -> list[HeldOut]:
        task = self._trial_task(trial)
        given = task.weights * np.bincount(fold.train, minlength=len(trial.y))
        weights = (given * self._class_factors(task, given))[fold.train]
        with self._solving():
            landmarks = self._fold_landmarks(trial, fold, weights, len(task.targets.values))
            problem = task.only(fold.train), weights, rising
            scores = self._landmark_scores(landmarks, *problem, trial.X[fold.test])
        return self._held_out(task, scores, given)

    def _landmark_scores(
        self, landmarks: Landmarks, task: Task, weights: np.ndarray, rising: list[float], X: Any
    ) -> np.ndarray:
        """Values of C x outputs x rows of X."""
        fits = fit_squares(landmarks.problem, task.targets, weights, rising, landmarks.rng)
        return self._test_scores(landmarks.data, fits, X)

    def _exact_path(self, trial: Trial, values_of_C: list[float]) -> list[list[HeldOut]]:
        task, workers, folds = self._trial_task(trial), trial.workers, trial.folds
        primal = self._suits_primal(trial.X, task.targets, values_of_C)
        crowded = workers.count * self._check_memory(trial.X, task.targets, primal, workers)
        turn: AbstractContextManager[Any] = nullcontext()
        with self._solving(), turn if memory.fits(crowded, 1 / 2) else _LARGE_PATH:
            make = self._trial_maker(trial, primal)
            scores: dict[int, np.ndarray] = {}
            plain = [i for i, fold in enumerate(folds) if is_complement(*fold, len(trial.y))]
            if plain:
                tests = joined([folds[i].test for i in plain])
                closed = self._scores_by_unit(make, task, values_of_C, tests, trial)
                scores = {i: closed[..., run] for i, run in zip(plain, tests.runs(), strict=True)}
            outputs = []
            for i, (train, test) in enumerate(folds):
                given = task.weights * np.bincount(train, minlength=len(trial.y))
                if i not in scores:
                    weights = given * self._class_factors(task, given)
                    tests = Tests(test, np.full(len(test), -1))
                    scores[i] = held_out_scores(
                        make, task.targets, weights, values_of_C, tests, workers, self._finish
                    )
                outputs.append(self._held_out(task, scores[i], given))
        return [list(by_fold) for by_fold in zip(*outputs, strict=True)]

    def _trial_maker(self, trial: Trial, primal: bool) -> MakeSystem:
        if primal:
            return partial(PrimalSystem, trial.X, trial.workers)
        kernel = trial.grams.kernel(self.kernel, self.gamma, self.degree, self.coef0)
        return partial(DualSystem, trial.grams.computed(kernel))


def maker(X: Any, gram: Gram, primal: bool) -> MakeSystem:
    return partial(PrimalSystem, X, gram.workers) if primal else partial(DualSystem, gram)


def _rows_a_part(targets: Targets) -> np.ndarray:
    values = targets.values
    return np.count_nonzero(values, axis=1) if targets.partial else np.array([values.shape[1]])


def is_complement(train: np.ndarray, test: np.ndarray, n_rows: int) -> bool:
    covered = np.zeros(n_rows, bool)
    covered[train] = covered[test] = True
    return 0 < len(test) == n_rows - len(train) and bool(covered.all())


def joined(tests: list[np.ndarray]) -> Tests:
    return Tests(np.concatenate(tests), np.repeat(np.arange(len(tests)), list(map(len, tests))))
