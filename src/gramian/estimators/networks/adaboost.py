"""AdaBoost with a soft margin."""

import math
from dataclasses import replace
from numbers import Real
from typing import Annotated, Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, clone, is_classifier
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from gramian.estimators import validation
from gramian.estimators.fitted import Classes, Estimator, Fitted
from gramian.estimators.footprint import check_footprint
from gramian.estimators.networks.base import (
    RULES,
    Network,
    NetworkModel,
    counting_weights,
    one_against_rest,
)
from gramian.estimators.path import Trial
from gramian.estimators.search_space import Axis, SearchSpace
from gramian.kernels.columns import columns_to_keep, folded
from gramian.kernels.kernel import Matrix
from gramian.runtime.records import Count, Floats2D, Mask, Vector, floats, require
from gramian.runtime.threads import Workers
from gramian.solvers.lssvm import codes
from gramian.solvers.network.boosting import Boosted, boost, eased
from gramian.solvers.network.committee import ROUNDS_A_LAYER, Committee, vote
from gramian.solvers.network.units import Units


def _is_learner(value: Any) -> bool:
    usable = hasattr(value, "__sklearn_tags__") and not isinstance(value, type)
    return usable and is_classifier(value) and not get_tags(value).input_tags.pairwise


_RULES = {
    **RULES,
    "estimator": validation.either(validation.NONE, (_is_learner, "a classifier of feature rows")),
    "n_estimators": validation.whole(1),
    "softness": (lambda v: isinstance(v, Real) and 0 <= float(v) < 1, "at least 0 and below 1"),
}
_PATIENCE = 3  # useless learners in a row; one that draws random numbers may yet do better


class AdaBoostRecord(Fitted):
    """The learners are either `estimators_`, or lines of `coef` over the units of `network`."""

    classes_: Classes
    present: Mask  # the outputs whose class had any weight
    estimator_weights_: Floats2D
    estimators_: list[list[Estimator | None]] | None = None
    network: Network | None
    coef: Annotated[np.ndarray, floats(3)] | None  # rounds x outputs x (a layer's units, and 1)
    influence_: Vector
    loss_curve_: Vector
    n_iter_: Count

    def __post_init__(self) -> None:
        super().__post_init__()
        shape, outputs = self.estimator_weights_.shape, codes.code_length("ovr", len(self.classes_))
        require(len(self.present) == outputs, "classes and outputs")
        require(self.n_features_in_ and 0 < self.present.sum() == shape[1], "votes and outputs")
        if self.estimators_ is not None:
            held = [[learner is not None for learner in each] for each in self.estimators_]
            require(held == (self.estimator_weights_ != 0).tolist(), "learners and votes")
            learners = (each for row in self.estimators_ for each in row if each is not None)
            signs = (np.asarray(getattr(each, "classes_", 1)) for each in learners)
            require(all(each.dtype.kind in "if" for each in signs), "learners and their classes")
            return
        if self.network is None or self.coef is None:
            raise ValueError("the model has neither learners nor units")
        count = math.ceil(shape[0] / ROUNDS_A_LAYER) * (self.coef.shape[2] - 1)
        require(self.coef.shape[:2] == shape, "votes and units")
        require(self.network.centres.shape == (count, self.n_features_in_), "centres and rows")


class AdaBoostReg(ClassifierMixin, NetworkModel):
    """Regularised AdaBoost (Raetsch, Onoda & Mueller 2001), which tolerates wrong labels.

    Plain AdaBoost heaps weight on the rows that it gets wrong, until it has learnt their noise.
    Here a row that has long had much weight is excused. Each class is boosted against the rest.

    Parameters
    ----------
    estimator : classifier or None
        What to boost. It gets the rows' weights or, if it takes none, rows drawn by weight.
        None is RBF networks, whose hidden layer all classes share for five rounds at a time.
    n_estimators : int
        The most rounds. Boosting ends sooner if learners stop helping.
    softness : float from 0 to below 1
        How readily rows are excused. 0 is plain AdaBoost.
    n_centers, C, gamma, max_iter
        Of each network, as in `RBFNetworkClassifier`. An `estimator` does not use them.
    class_weight : dict, "balanced" or None
        A factor on the weight of each class's rows.
    random_state : int, RandomState or None
        Seeds the learners.
    n_jobs : int or None
        Threads. None is all that the process may use.

    Attributes
    ----------
    estimator_weights_ : array, rounds x outputs
        Each learner's vote. Two classes have one output.
    influence_ : array with one value a training row
        Its mean weight over the rounds, relative to its first. Wrong labels have large ones.
    loss_curve_, n_iter_
        The exponential loss of the soft margins after each round, and the number of rounds.
    centers_, gammas_, n_centers_
        Without an `estimator`: the units of all the hidden layers.
    estimators_ : list, rounds x outputs
        With an `estimator`: its fitted clones, which answer 1 or -1. None has no vote.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = gramian.AdaBoostReg(n_estimators=5).fit(X, y)
    >>> model.predict(X[[0, 60, 120]]).tolist()
    [0, 1, 2]
    """

    record_type = AdaBoostRecord
    estimator: Any
    n_estimators: int
    softness: float
    class_weight: Any
    estimators_: list[list[Any]]
    _present: Any
    _search_parameters = ("estimator",)  # not needed to predict

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 30,
        softness: float = 0.1,
        n_centers: int | str = "auto",
        C: float = 100.0,
        gamma: float | str = "nearest",
        max_iter: int = 15,
        class_weight: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator, self.n_estimators, self.softness = estimator, n_estimators, softness
        self.n_centers, self.C, self.gamma, self.max_iter = n_centers, C, gamma, max_iter
        self.class_weight, self.random_state, self.n_jobs = class_weight, random_state, n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if _is_learner(self.estimator):
            tags.input_tags.sparse = get_tags(self.estimator).input_tags.sparse
        return tags

    def _usual_centres(self, n_rows: int, n_classes: int) -> int:
        return max(min(math.ceil(math.sqrt(n_rows) / 2), 100), min(2 * n_classes, 200), 10)

    def _search_space(self) -> SearchSpace:
        return replace(super()._search_space(), is_python_bound=self.estimator is None)

    def _axes(self, trial: Trial, spread: float) -> dict[str, Axis]:
        centres = super()._axes(trial, spread) if self.estimator is None else {}
        return {"softness": Axis(0.1, 5, (-1, 0), -3, 1), **centres}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Boost on `y`, starting from these weights.

        Returns
        -------
        self : the fitted estimator

        Examples
        --------
        >>> model = gramian.AdaBoostReg().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> model.classes_.tolist()
        ['a', 'b']
        """
        validation.check_parameters(self, _RULES)
        with validation.replacing_fit(self), Workers(self.n_jobs) as workers:
            X = validation.check_rows(self, X, reset=True)
            y = validation.check_column(self, y, X.shape[0])
            self.classes_, labels = validation.encode_labels(y)
            check_footprint(self, len(y), 0, len(self.classes_))
            given = counting_weights(validation.check_weights(sample_weight, len(y)))
            signs, weights = one_against_rest(labels, self.classes_, given, self.class_weight)
            kept = np.flatnonzero(weights)
            X, signs = X if len(kept) == len(y) else X[kept], signs[kept].T
            # A class without weight has nothing to boost.
            self._present = (signs > 0).any(axis=1)
            signs = np.ascontiguousarray(signs[self._present], np.float64)
            run = self._boost_networks if self.estimator is None else self._boost_clones
            softness = eased(self.softness, signs, weights[kept], given[kept])
            votes, curve, influence = run(X, signs, weights[kept], softness, workers)
            self.estimator_weights_, self.loss_curve_ = votes, np.array(curve)
            self.n_iter_, self.influence_ = len(votes), np.bincount(kept, influence.max(0), len(y))
        return self

    def _boost_networks(
        self, X: Matrix, signs: np.ndarray, weights: np.ndarray, softness: Any, workers: Workers
    ) -> Boosted:
        used = columns_to_keep(X)
        rows, count = self._prepare(folded(X, used), len(self.classes_), workers, bytes_a_value=16)
        committee = Committee(
            rows,
            signs,
            weights.sum(),
            n_units=count,
            C=float(self.C),
            gamma=self._starting_gamma(),
            steps=int(self.max_iter),
            rng=self._generator(),
        )
        # A problem that stalls still gets the next hidden layer.
        settings = softness, self.n_estimators, committee.learn, ROUNDS_A_LAYER + 1
        boosted = boost(signs, weights, *settings)
        layers = committee.layers[: math.ceil(len(boosted.votes) / ROUNDS_A_LAYER)]
        self._keep_units(Units(*map(np.concatenate, zip(*layers, strict=True))), rows.origin, used)
        self._coef = np.array(committee.coef[: len(boosted.votes)])
        return boosted

    def _boost_clones(
        self, X: Matrix, signs: np.ndarray, weights: np.ndarray, softness: Any, workers: Workers
    ) -> Boosted:
        rng, total, rounds = self._generator(), weights.sum(), list[dict[int, Any]]()

        def learn(number: int, going: np.ndarray, shares: np.ndarray) -> np.ndarray:
            seeds = rng.integers(2**31, size=len(going)).tolist()

            def run(line: int) -> tuple[Any, np.ndarray]:
                y = signs[going[line]].astype(np.int64)
                learner = _fit_clone(self.estimator, X, y, shares[line] * total, seeds[line])
                return learner, learner.predict(X)

            learners, outputs = zip(*workers.map(run, range(len(going))), strict=True)
            rounds.append(dict(zip(going.tolist(), learners, strict=True)))
            return np.array(outputs, np.float64)

        boosted = boost(signs, weights, softness, self.n_estimators, learn, _PATIENCE)
        self.estimators_ = [
            [learners[problem] if weight else None for problem, weight in enumerate(votes)]
            for learners, votes in zip(rounds, boosted.votes, strict=False)
        ]
        return boosted

    def _clone_votes(self, X: Matrix) -> np.ndarray:
        def run(problem: int) -> np.ndarray:
            pairs = zip(self.estimators_, self.estimator_weights_[:, problem], strict=True)
            return np.asarray(sum(b * learners[problem].predict(X) for learners, b in pairs if b))

        with Workers(self.n_jobs) as workers:
            return np.column_stack(workers.map(run, range(self.estimator_weights_.shape[1])))

    def decision_function(self, X: Any) -> np.ndarray:
        """Give the learners' mean vote, from -1 to 1. With two classes it is for the second.

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)

        Examples
        --------
        >>> model = gramian.AdaBoostReg().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> (model.decision_function([[0.5], [4.5]]) > 0).tolist()
        [False, True]
        """
        check_is_fitted(self)
        votes = self.estimator_weights_
        if hasattr(self, "estimators_"):
            sums = self._clone_votes(validation.check_rows(self, X, reset=False))
        else:
            sums = self._by_units(X, lambda values: vote(values, self._coef, votes))
        scores = np.full((len(sums), len(self._present)), -2.0)  # a class without weight never wins
        scores[:, self._present] = sums / votes.sum(axis=0)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        """Predict the class of each row.

        Returns
        -------
        labels : ndarray of shape (n_samples,)

        Examples
        --------
        >>> model = gramian.AdaBoostReg().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> model.predict([[0.5], [4.5]]).tolist()
        ['a', 'b']
        """
        winners = codes.winners(self.decision_function(X))
        return self.classes_[winners]


def _fit_clone(estimator: Any, X: Matrix, y: np.ndarray, weights: np.ndarray, seed: int) -> Any:
    learner = clone(estimator)
    learner.set_params(**{k: seed for k in learner.get_params() if k.endswith("random_state")})
    if has_fit_parameter(learner, "sample_weight"):
        return learner.fit(X, y, sample_weight=weights)
    rows = np.random.default_rng(seed).choice(len(y), len(y), p=weights / weights.sum())
    rows[:2] = [np.argmax(weights * (y == side)) for side in (-1, 1)]  # so that both are there
    return learner.fit(X[rows], y[rows])
