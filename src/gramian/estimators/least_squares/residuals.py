"""The held-out residuals that the two least-squares SVMs offer, in closed form."""

from copy import copy
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv

from gramian.estimators.least_squares.base import BaseLSSVM, is_complement, joined, maker
from gramian.estimators.validation import replacing_fit
from gramian.kernels.expansion import n_rows_of
from gramian.runtime.threads import Workers
from gramian.solvers.lssvm.folds import Tests


class HeldOutResiduals(BaseLSSVM):
    def loo_residuals(self, X: Any, y: Any, sample_weight: Any = None) -> np.ndarray:
        """Each row's targets, less its outputs from a fit on all the other rows.

        This costs about two fits, needs no earlier fit and leaves the estimator unchanged.
        `gamma="scale"` is worked out once, on all the rows.

        Returns
        -------
        residuals : ndarray of shape (n_samples,) or (n_samples, n_outputs)

        Examples
        --------
        >>> X = np.linspace(0, 3, 40)[:, None]
        >>> gramian.LSSVR().loo_residuals(X, X[:, 0] ** 2).shape
        (40,)
        """
        rows = np.arange(n_rows_of(X))
        return copy(self)._residuals(X, y, sample_weight, Tests(rows, rows))

    def kfold_residuals(
        self, X: Any, y: Any, cv: Any = 5, sample_weight: Any = None, groups: Any = None
    ) -> np.ndarray:
        """As `loo_residuals`, for a number of folds or a splitter that tests each row once.

        Returns
        -------
        residuals : ndarray of shape (n_samples,) or (n_samples, n_outputs)

        Examples
        --------
        >>> X = np.linspace(0, 3, 40)[:, None]
        >>> gramian.LSSVR().kfold_residuals(X, X[:, 0] ** 2, cv=4).shape
        (40,)
        """
        splitter, n_rows = check_cv(cv, y, classifier=is_classifier(self)), n_rows_of(X)
        folds = [tuple(map(np.asarray, fold)) for fold in splitter.split(X, y, groups)]
        tests = joined([test for _, test in folds])
        once = np.array_equal(np.sort(tests.rows), np.arange(n_rows))
        if not (once and all(is_complement(train, test, n_rows) for train, test in folds)):
            raise ValueError("cv must test each row once, and train each fold on all other rows.")
        return copy(self)._residuals(X, y, sample_weight, tests)

    def _residuals(self, X: Any, y: Any, sample_weight: Any, tests: Tests) -> np.ndarray:
        with self._solving(), replacing_fit(self), Workers(self.n_jobs) as workers:
            if self.robust or self.n_vectors or self._centres_for(n_rows_of(X)):
                raise ValueError(
                    "Held-out residuals have no closed form with robust, n_vectors or landmarks. "
                    "Set n_centers=None, or use sklearn.model_selection.cross_val_predict."
                )
            X = self._check_training_rows(X)
            task = self._read_task(y, sample_weight, n_rows_of(X))
            if len(np.unique(tests.folds[task.weights[tests.rows] > 0])) < 2:
                raise ValueError("Held-out residuals need rows with weight in two folds or more.")
            primal = self._suits_primal(X, task.targets, [self.C])
            self._check_memory(X, task.targets, primal, workers)
            everything = np.arange(len(task.weights))
            gram = self._training_set(X, task.weights, everything, workers, exact=True).gram
            scores = self._fold_scores(maker(X, gram, primal), task, [self.C], tests, workers)[0]
        values, partial_code = task.targets
        residuals = values - scores[:, np.argsort(tests.rows)]
        return self._shaped(residuals * (values != 0) if partial_code else residuals)

    def _shaped(self, outputs: np.ndarray) -> np.ndarray:
        return outputs[0] if len(outputs) == 1 else outputs.T
