"""When a kernel model is fitted on landmarks, and the steps that all such fits share."""

import math
from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from gramian.estimators.footprint import VERY_MANY_CLASSES
from gramian.estimators.kernel_model import KernelModel, KernelRecord, TrainingSet
from gramian.estimators.path import Fold, HeldOut, Trial
from gramian.estimators.validation import NONE, either, one_of, whole
from gramian.kernels.build import build_gram
from gramian.kernels.curves import KERNELS
from gramian.kernels.kernel import Kernel
from gramian.runtime import memory
from gramian.runtime.blocks import HeldRows, RowBlocks
from gramian.runtime.dask.cluster_rows import as_row_blocks
from gramian.runtime.dask.collections import is_dask
from gramian.runtime.records import Count
from gramian.runtime.threads import Workers
from gramian.solvers.linear.kernel_features import kernel_features
from gramian.solvers.low_rank.fit import BYTES_AN_ENTRY, LowRankProblem
from gramian.solvers.low_rank.landmarks import CHOICES, choose_landmarks

MOST_EXACT_ROWS = 20_000
USUAL_CENTRES = 4000
LIBRARIES = 400_000_000  # bytes, with what a search leaves behind
_FEWEST_CENTRES = 100
_BYTES_WITH_SUMS = 50  # an entry of centres x centres, with the sums over blocks of rows
LOW_RANK_RULES = {
    "n_centers": either(either(NONE, one_of("auto")), whole(1)),
    "landmarks": one_of(*CHOICES),
}


def bytes_a_row(n_outputs: int) -> int:
    """Targets and weights stay in memory, wherever the features are."""
    return 80 + 16 * n_outputs


def room_for_landmarks(n_rows: int, n_outputs: int) -> int:
    """The bytes that the libraries and the rows leave. Negative if they leave none."""
    return memory.share(1) - LIBRARIES - n_rows * bytes_a_row(n_outputs)


class Landmarks(NamedTuple):
    data: TrainingSet  # of the landmarks alone
    problem: Callable[..., LowRankProblem]  # from targets, weights, values of C and a loss
    rng: np.random.Generator


class LowRankRecord(KernelRecord):
    n_centers_: Count | None


class LowRankModel(KernelModel):
    C: float
    n_centers: int | str | None
    landmarks: str
    random_state: Any

    def _check_settings(self) -> None:
        raise NotImplementedError

    def _entry_bytes(self) -> int:
        """An exact fit's memory for each entry of K."""
        raise NotImplementedError

    def _needs_all_rows(self) -> str | None:
        """The setting that rules out landmarks, if any does."""
        if self.kernel not in list(KERNELS):
            return "a precomputed or callable kernel"
        if not Kernel(self.kernel, coef0=self.coef0).is_definite:
            return "a kernel that is not positive definite"
        return "C=inf" if np.inf == self.C else None

    def _centres_for(
        self, n_rows: int, n_outputs: int = 1, *, in_passes: bool = False
    ) -> int | None:
        """How many landmarks a fit on so many rows takes. None is an exact fit."""
        obstacle, asked = self._needs_all_rows(), self.n_centers
        if obstacle and asked not in (None, "auto"):
            raise ValueError(f"n_centers={asked} does not go with {obstacle}. Leave it out.")
        if obstacle or asked is None or (self.kernel == "linear" and not in_passes):
            return None
        half, room = memory.share(1 / 2), max(0, room_for_landmarks(n_rows, n_outputs))
        if asked == "auto":
            if n_rows <= min(MOST_EXACT_ROWS, math.sqrt(half / self._entry_bytes())):
                return None
            most = max(_FEWEST_CENTRES, math.isqrt(room // _BYTES_WITH_SUMS))
            return min(USUAL_CENTRES, n_rows // 2, most, int(math.sqrt(half / BYTES_AN_ENTRY)))
        if int(asked) >= n_rows:
            return None
        # Under a small limit the libraries' share is too rough a guess to refuse a small fit by.
        room = max(room, memory.share(1 / 4))
        if (needed := BYTES_AN_ENTRY * int(asked) ** 2) > room:
            raise ValueError(
                f"n_centers={asked} needs about {memory.in_words(needed)} of memory, and there are "
                f"{memory.in_words(room)} beside the rows and the libraries. "
                f"Up to {math.isqrt(room // BYTES_AN_ENTRY):,} centres would fit."
            )
        return int(asked)

    def _kernel_bytes(self, n_rows: int, n_outputs: int, n_classes: int, exact: int) -> int:
        """`_class_bytes`, given what an `exact` fit holds beside its kernel values."""
        centres = self._centres_for(n_rows, n_outputs)
        if centres is None:
            values, tables = self._entry_bytes() * n_rows**2, exact
        else:
            # The targets, the past steps, the scores of each thread's rows, and their products.
            an_output = 4 * n_rows + 8 * (40 * centres + 10 * min(n_rows, 4096) + 12 * n_outputs)
            values, tables = _BYTES_WITH_SUMS * centres**2, n_outputs * an_output
        # With fewer classes, the kernel values have a check and a remedy of their own.
        return tables + values * (n_classes >= VERY_MANY_CLASSES)

    def _check_rows_or_blocks(self, X: Any) -> Any:
        """Rows in blocks stay so, if they are many enough for landmarks."""
        if is_dask(X) and hasattr(X, "columns"):
            validate_data(self, X._meta, skip_check_array=True)  # keeps the names
        X = as_row_blocks(X, numbers=True)
        if not isinstance(X, RowBlocks):
            return self._check_training_rows(X)
        if self._centres_for(X.shape[0], in_passes=True) is None:
            return self._all_rows(X)
        self.n_features_in_ = X.shape[1]
        return X

    def _all_rows(self, X: RowBlocks) -> Any:
        remedy = "Set n_centers, with a kernel that allows it, and no part_size."
        memory.require(16 * math.prod(X.shape), "An exact fit", "all the rows", remedy)
        return self._check_training_rows(X.take(np.arange(X.shape[0])))

    def _choose_centres(self, X: Any, weights: np.ndarray, n_outputs: int) -> int | None:
        in_passes = isinstance(X, RowBlocks)
        n_rows = len(weights) if in_passes else int(np.count_nonzero(weights))
        self.n_centers_ = self._centres_for(n_rows, n_outputs, in_passes=in_passes)
        return self.n_centers_

    def _place_landmarks(
        self, X: Any, own: np.ndarray, weights: np.ndarray, labels: Any, workers: Workers
    ) -> Landmarks:
        """Fix the kernel, `gamma` by way of the rows' `own` weights, and the landmarks.

        `labels` is None in regression.
        """
        assert self.n_centers_ is not None
        rows = X if isinstance(X, RowBlocks) else HeldRows(X)
        rng = np.random.default_rng(check_random_state(self.random_state or 0).randint(2**31))
        kernel, count = self._resolve_kernel(X, own), self.n_centers_
        centres, ids = choose_landmarks(
            rows, weights, labels, kernel, count, self.landmarks, rng, workers
        )
        gram = build_gram(kernel, centres, workers)
        # In few dimensions a few hundred landmarks span all the rest.
        if self.n_centers == "auto" and gram.diagonal.any():
            needed = np.sort(kernel_features(gram).centres)
            centres, ids = centres[needed], ids[needed]
            gram = build_gram(kernel, centres, workers)
        self.n_centers_ = len(ids)
        problem = partial(LowRankProblem, rows, gram=gram, labels=labels)
        return Landmarks(TrainingSet(centres, ids, gram, kernel, rows.shape), problem, rng)

    def _path_parameters(self, trial: Trial) -> tuple[str, ...]:
        """C, unless some folds would be exact where all the rows take landmarks."""
        sizes = len(trial.y), min(len(fold.train) for fold in trial.folds)
        return ("C",) if len({self._centres_for(size) is None for size in sizes}) == 1 else ()

    def _path(self, trial: Trial, settings: Sequence[dict[str, Any]]) -> list[list[HeldOut]]:
        models = [copy(self).set_params(**setting) for setting in settings]
        for model in models:
            model._check_settings()
        values_of_C = [model.C for model in models]
        is_exact = [model._centres_for(len(trial.y)) is None for model in models]
        if all(is_exact):
            return self._exact_path(trial, values_of_C)
        if any(is_exact):  # C=inf rules out landmarks
            return [model._path(trial, [{}])[0] for model in models]
        rising = sorted(set(values_of_C))
        # A RandomState of the user's is copied, as a refit's clone would copy it.
        by_fold = trial.workers.map(
            lambda fold: clone(self)._landmark_path(trial, fold, rising), trial.folds
        )
        return [[outputs[rising.index(C)] for outputs in by_fold] for C in values_of_C]

    def _exact_path(self, trial: Trial, values_of_C: list[float]) -> list[list[HeldOut]]:
        raise NotImplementedError

    def _landmark_path(self, trial: Trial, fold: Fold, rising: list[float]) -> list[HeldOut]:
        """One fold's outputs for each value of C. It uses up this estimator, which is a clone."""
        raise NotImplementedError

    def _fold_landmarks(
        self, trial: Trial, fold: Fold, weights: np.ndarray, n_outputs: int
    ) -> Landmarks:
        """Those that a fit would choose for the training rows, which have these `weights`."""
        X, own = self._check_training_rows(trial.X[fold.train]), trial.weights[fold.train]
        # Classes of no weight may leave so few rows that all of them are landmarks.
        self.n_centers_ = self._choose_centres(X, weights, n_outputs) or len(weights)
        labels = None if trial.classes is None else trial.y[fold.train]
        return self._place_landmarks(X, own, weights, labels, trial.workers)

    def _test_scores(self, data: TrainingSet, fits: Sequence[Any], X: Any) -> np.ndarray:
        """Fits x outputs x rows of X, in one pass over the kernel values."""
        coef, bias = np.vstack([fit.coef for fit in fits]), np.hstack([fit.bias for fit in fits])
        self._keep(data, np.arange(len(data.kept)), coef, bias, False)
        scores = self._expansion.apply(X, np.transpose, data.gram.workers)
        return scores.T.reshape(len(fits), -1, len(scores))
