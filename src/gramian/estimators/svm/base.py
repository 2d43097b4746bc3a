"""The fit that the five support vector machines share."""

import math
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from gramian.estimators.fitted import Fitted
from gramian.estimators.kernel_model import KernelModel, KernelRecord, TrainingSet
from gramian.estimators.path import Trial
from gramian.estimators.search_space import HINGE_C, SearchSpace, kernel_space
from gramian.estimators.validation import check_parameters, replacing_fit
from gramian.kernels.cpu.gram import CpuGram
from gramian.kernels.curves import KERNELS
from gramian.kernels.kernel import dense_rows
from gramian.runtime import costs
from gramian.runtime.progress import Report, progress_bar
from gramian.runtime.records import Count, Indices, Vector, require
from gramian.runtime.threads import Workers
from gramian.solvers.svm.budget import Limits
from gramian.solvers.svm.problems import Machines
from gramian.solvers.svm.solve import Status

_SCALING = "Consider pre-processing your data with StandardScaler or MinMaxScaler."

SHARED_PARAMETERS = """\
kernel : str or callable
        "rbf", "linear", "poly", "sigmoid", "laplacian", "matern12", "matern32", "matern52" or
        "precomputed". A callable takes two sets of rows and returns their kernel matrix.
    degree : int
        Of the polynomial kernel.
    gamma : {"scale", "auto"} or float
        The kernel's scale. "scale" is 1 / (n_features * variance of X), with the standard
        deviation in place of the variance for the Laplacian kernel; "auto" is 1 / n_features.
    coef0 : float
        The constant in the polynomial and sigmoid kernels.
    tol : float
        The optimality gap to reach, relative to the problem's own scale.
    shrinking, cache_size
        Accepted for scikit-learn's sake. Both are automatic.
    verbose : bool
        Draw a progress bar on standard error.
    max_iter : int
        The most solver steps for each binary problem, or -1 to go on until done.
    max_time : float or None
        Seconds after which the fit stops, and warns with the gap reached.
    warm_start : bool
        Start from the last fit's coefficients, if it had as many rows.
    n_jobs : int or None
        Threads. None is all that the process may use."""

SHARED_ATTRIBUTES = """\
support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_, n_iter_, fit_status_
        As in scikit-learn.
    gamma_ : float or None
        The kernel's scale as used.
    margin_ : float, or array with one value a binary problem
        The margin's width, 2 / |w|.
    optimality_gap_ : float, or array with one value a binary problem
        The gap reached, comparable with `tol`.
    loo_bound_ : float
        Support vectors / training rows, a bound on the leave-one-out error rate."""


def require_bounded(machines: Machines) -> None:
    if (machines.status == Status.UNBOUNDED).any():
        raise ValueError(
            "C=inf asks for a hard margin, but with this kernel the training rows cannot be "
            "separated (or, in regression, all fitted to within epsilon). Use a finite C."
        )


class SVMRecord(KernelRecord):
    n_support_: Indices
    # How the solver ended, which a LIBSVM file does not say. An array has one value a problem.
    fit_status_: Count | None = None
    loo_bound_: float | None = None
    margin_: float | Vector | None = None
    optimality_gap_: float | Vector | None = None
    n_iter_: Count | Indices | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        counts, support = self.n_support_.tolist(), self.support_
        require(self.expansion.dual() is not None, "coefficients and support vectors")
        assert support is not None
        assert self.shape_fit_
        require(counts and min(counts) >= 0 and sum(counts) == len(support), "vectors and counts")
        # A warm start follows these indices.
        inside = (support >= 0) & (support < self.shape_fit_[0])
        require(inside.all(), "support vectors and training rows")


class OneMachineRecord(SVMRecord):
    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.n_outputs == 1, "targets and intercepts")


class BaseSVM(KernelModel):
    record_type: ClassVar[type[Fitted]] = OneMachineRecord
    _along_path: ClassVar[tuple[str, ...]] = ()  # the parameters that `_path` covers

    tol: float
    verbose: bool
    max_iter: int
    max_time: float | None
    warm_start: bool
    margin_: float | np.ndarray
    optimality_gap_: float | np.ndarray
    n_iter_: int | np.ndarray

    @contextmanager
    def _fitting(self) -> Iterator[tuple[Workers, Limits, Report | None]]:
        """The frame of a fit. If the fit fails, the model is left as it was."""
        check_parameters(self)
        limits = self._limits()
        bar = progress_bar(f"Fitting {type(self).__name__}", enabled=bool(self.verbose))
        with replacing_fit(self), Workers(self.n_jobs) as workers, bar as report:
            yield workers, limits, report if self.verbose else None

    def _checked_with(self, settings: dict[str, Any]) -> Self:
        model = copy(self).set_params(**settings)
        check_parameters(model)
        return model

    def _limits(self) -> Limits:
        return Limits(
            tol=float(self.tol),
            max_steps=None if self.max_iter == -1 else min(int(self.max_iter), 2**62),
            deadline=time.monotonic() + (self.max_time or math.inf),
            hard_margin=getattr(self, "C", 1.0) == math.inf,
        )

    def _path_limits(self, trial: Trial) -> Limits:
        """Over thousands of rows, the last digit of the gap moves no score, so it is skipped."""
        limits = self._limits()
        hurried = len(trial.y) >= 2000 and self.tol == Limits.tol
        return replace(limits, tol=10 * limits.tol) if hurried else limits

    def _search_space(self) -> SearchSpace:
        return kernel_space(self, HINGE_C)

    def _path_parameters(self, trial: Trial) -> tuple[str, ...]:
        # Limits on one fit's steps or time mean nothing to fits that start from each other.
        unlimited = self.max_iter == -1 and self.max_time is None
        return self._along_path if unlimited and self.kernel in list(KERNELS) else ()

    def _path_gram(self, trial: Trial) -> CpuGram:
        kernel = trial.grams.kernel(self.kernel, self.gamma, self.degree, self.coef0)
        gram = trial.grams.computed(kernel)
        is_cheap = gram.value_cost < costs.WORTH_STORING or (gram.features and len(gram) > 2000)
        return gram if is_cheap else trial.grams.stored(gram)

    def _last_coefficients(self) -> sparse.csr_array | None:
        """Outputs x training rows, if this fit is to start from the last one."""
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            return None
        dual = self._expansion.dual()
        assert dual is not None
        weights = dual.weights
        parts = weights.data, self.support_[weights.indices], weights.indptr
        return sparse.csr_array(parts, (weights.shape[0], self.shape_fit_[0]))

    @staticmethod
    def _start(last: sparse.csr_array | None, n_rows: int, kept: np.ndarray) -> np.ndarray | None:
        usable = last is not None and last.shape == (1, n_rows)
        return dense_rows(last, slice(None))[0, kept] if usable else None

    def _keep_one(self, data: TrainingSet, machines: Machines) -> None:
        """Complete the fit of a model that is a single machine."""
        self._note_outcome(machines, len(machines.coef.indices) / len(data.kept))
        self.margin_, self.optimality_gap_ = float(machines.margin[0]), float(machines.gap[0])
        self.n_iter_, support = int(machines.steps[0]), machines.coef.indices
        self.n_support_ = np.array([len(support)], np.int32)
        self._keep(
            data, support, machines.coef.data[None], machines.bias, bool(machines.is_float32[0])
        )

    def _note_outcome(self, machines: Machines, support_share: float) -> None:
        """Note how the solver ended, and say so unless it converged."""
        status, gap = Status(machines.status.max()), float(machines.gap.max())
        self.fit_status_, self.loo_bound_ = int(status != Status.CONVERGED), support_share
        require_bounded(machines)
        if status == Status.CONVERGED:
            return
        if status == Status.NO_MARGIN:
            message = (
                "nu is below the share of rows that this kernel must get wrong, so the margin "
                "vanishes and the model is close to a guess. Raise nu, or gamma."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
            return
        cause = {
            Status.STEP_LIMIT: f"Solver terminated early (max_iter={machines.steps.max()}).  "
            + _SCALING,
            Status.TIME_LIMIT: f"Solver terminated early (max_time={self.max_time}).",
            Status.ROUNDING: "Progress ended at the limit of float64 arithmetic. Raise tol, "
            "lower C, or use feature scaling such as StandardScaler.",
        }[status]
        message = f"{cause} The optimality gap reached is {gap:.3g}, for tol={self.tol:g}."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
