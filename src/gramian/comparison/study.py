"""`compare`: which method suits these data, and how sure that is. See docs/compare.md."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from gramian.comparison import ranking, screening
from gramian.comparison.design import as_dataset, make_design
from gramian.comparison.jobs import Job, Result, run
from gramian.comparison.methods import Recipe, name_methods, takes_tables, task_of
from gramian.comparison.noise import count_draws, signal_power
from gramian.comparison.results import Comparison
from gramian.comparison.splits import Split, subsamples
from gramian.estimators.table import DEFAULT_METHOD
from gramian.estimators.validation import NONE, RULES, either, encode_labels, one_of, whole
from gramian.features.images.transformers import ImageFeatures
from gramian.features.tables.transformer import TableFeatures
from gramian.io.dataset import Dataset
from gramian.report.records import Curve, Findings, Outcome
from gramian.runtime.dask.cluster import Shared, active_cluster
from gramian.runtime.dask.collections import gathered
from gramian.runtime.progress import progress_bar
from gramian.studies import columns, targets
from gramian.studies.methods import Spectra, Task, refuse_spectra, suited_methods
from gramian.studies.wording.figures import counted, in_words
from gramian.studies.wording.findings import describe_rows, image_shape, images_of, label_map_of

_SIZE_REPEATS = 3
_MOST_NOTES = 4  # for each method


def compare(
    X: Any,
    y: Any = None,
    methods: Any = None,
    *,
    test: Any = None,
    test_size: float | None = None,
    n_splits: int = 1,
    split: str = "auto",
    groups: Any = None,
    keep: Collection[str | int] = (),
    noise: bool = False,
    sizes: bool = False,
    scoring: str | None = None,
    class_weight: str | Mapping[Any, float] | None = None,
    image: tuple[int, int] | None = None,
    spectra: Spectra = "auto",
    task: str | None = None,
    max_time: float | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    verbose: bool = False,
    title: str = "Comparison of methods",
    command: str | None = None,
) -> Comparison:
    """Tune each method on training rows only, and score them all on the same held-out rows.

    Parameters
    ----------
    X, y : an array, frame or sparse matrix and its target; or a data set from `read`, alone.
    methods : a list of names ("svm", "kfd", ...) and scikit-learn estimators, or a dict of them by
        the names to show. A name is scaled and tuned. An estimator is copied and fitted as it is,
        so wrap it in `Tuned` to tune it. Unless it is a Pipeline or a `Tuned`, text and missing
        values reach it through `TableFeatures`. None takes "auto", which is the default model,
        and the other methods that suit the data's size.
    test : the rows to score on, as (X, y), (X, y, groups) or a data set. None holds some out.
    test_size : the share (by default 0.25) or the number of rows to hold out.
    n_splits : how many random splits to average over.
    split : for a cube, "random" pixels or spatial "blocks". "auto" is blocks with window features.
    groups : a value a row. Rows that share one stay on one side of every split.
    keep : columns of a frame to use although they look like identifiers.
    noise : also score with Gaussian, uniform and impulse noise on the test rows' numbers.
    sizes : also tune and fit on 0.25, 5, 10 and 25% of the training rows.
    scoring, class_weight, image, max_time : for the named methods, as in ``gramian train``.
    spectra : for "auto", likewise.
    task : "classification" or "regression". By default the estimators or the target decide.
    random_state : seeds the splits, the noise, and each estimator that has no seed of its own.
    n_jobs : the threads of each named method. The methods run one after another or, if a Dask
        client is active, one on each of its workers.
    verbose : draw progress bars on standard error.
    title, command : for the report: a heading, and what repeats the study if not this call.

    A method that fails is reported as failed. If all do, ValueError is raised.

    Returns
    -------
    result : a comparison with the `answer` in words, the name of the `best` method, and the methods
        `to_frame`, `to_dict`, `to_text` and `to_html`.

    Examples
    --------
    >>> digits = gramian.datasets.load_digits().take(slice(0, None, 25))
    >>> result = gramian.compare(digits, methods=["lssvm", "kfd"])
    >>> sorted(result.to_frame().index)
    ['kfd', 'lssvm']
    """
    command = command or _python_call(locals())
    _check_options(random_state=random_state, n_jobs=n_jobs, max_time=max_time, task=task)
    methods = {} if methods is None else name_methods(methods)
    data = columns.as_declared(as_dataset(*map(gathered, (X, y, groups))))
    if image is not None or data.files is not None:
        refuse_spectra(spectra, "pictures")
    if methods and DEFAULT_METHOD not in methods.values():
        refuse_spectra(spectra, f"--methods that lack {DEFAULT_METHOD}")
    if image is not None:
        ImageFeatures(image).fit(data.X[:1])  # a wrong shape must show before the long work
    if data.scene is not None:  # a map holds classes, however many
        task = task or Task.CLASSIFICATION
    kind = Task(task or task_of(methods) or targets.infer_task(data))
    classify = kind == Task.CLASSIFICATION
    data, classes, spellings = _with_target(data, classify)
    if isinstance(class_weight, Mapping) and classify:
        class_weight = targets.weights_by_class(class_weight, data.y)
    data, notes = (data, []) if classify else screening.without_wild_targets(data)
    test, copies, keys = _test_set(test, data, classify), None, list[int]()
    if test is None and data.scene is None:
        data, copies, keys, found = screening.find_copies(data, classify, columns.kept(data, keep))
        notes += found
    design = make_design(data, test, test_size, n_splits, split, classify, random_state, copies)
    first, notes = design.splits[0], design.leaks + design.notes + notes
    recipe = Recipe(
        kind, int(random_state), class_weight, image, scoring, max_time, n_jobs, spectra
    )
    if not methods or not all(map(takes_tables, methods.values())):
        recipe, left_out = _with_columns(recipe, data, first.test.data, keep, keys)
        notes += left_out
    if noise:
        signal_power(first.test.take().X, recipe.drop)
        if data.layout.window:
            notes.append("The noise is added to the window features too, not averaged by them.")
    if not methods:
        names, left_out = suited_methods(kind, len(first.train), data.X.shape[1])
        methods, notes = {name: name for name in names}, notes + left_out

    plain = {n: Job(n, m, first, recipe, classes, spellings) for n, m in methods.items()}
    n_draws = count_draws(n_splits * len(first.test), data.X.shape[1]) if noise else 0
    jobs = [
        replace(
            job, split=own, first=not at, noise_seeds=[[recipe.seed, at, d] for d in range(n_draws)]
        )
        for job in plain.values()
        for at, own in enumerate(design.splits)
    ]
    results = _run_all(jobs, "Comparing", verbose)
    outcomes = ranking.rank(results, design.splits)
    _require_a_result(outcomes)
    notes += _notes_of_methods(results) + _cautions(outcomes, methods, recipe)
    if sizes:
        outcomes, failures = _with_sizes(outcomes, plain, verbose)
        notes += failures

    target = "regression" if classes is None else f"{len(classes):,} classes"
    shown = results[outcomes[0].name][0].answers
    assert shown is not None
    shape = image or next(filter(None, map(image_shape, methods.values())), None)
    findings = Findings(
        title,
        " ".join([ranking.answer(outcomes, n_splits), *ranking.doubts(outcomes[0]), *design.leaks]),
        outcomes,
        shown.names,
        {"Data": f"{describe_rows(data)}; {target}", "Split": design.description},
        notes,
        ranking.name_test(classify, n_splits, design.unit),
        command,
        recipe.seed,
        shape and images_of(first.test.take().X, shape),
        label_map_of(first.test.data, shown),
    )
    return Comparison(findings)


def _check_options(**values: Any) -> None:
    rules = {**RULES, "random_state": whole(0), "task": either(NONE, one_of(*map(str, Task)))}
    for name, value in values.items():
        if not rules[name][0](value):
            raise ValueError(f"{name} must be {rules[name][1]}, not {value!r}")


def _with_target(
    data: Dataset, classify: bool
) -> tuple[Dataset, np.ndarray | None, dict[int, str]]:
    """The data with the target in the form that every part must share, and the classes."""
    if not classify:
        return replace(data, y=targets.regression_target(data)), None, {}
    labels = targets.class_labels(data)
    return replace(data, y=labels), encode_labels(labels)[0], targets.class_spellings(data)


def _with_columns(
    recipe: Recipe, data: Dataset, test: Dataset, keep: Collection[str | int], keys: list[int]
) -> tuple[Recipe, list[str]]:
    """Settle the identifiers on all the rows, since a counter is hard to see in a few of them."""
    kept, notes = columns.kept(data, keep), []
    drop: tuple[int, ...] = ()
    if hasattr(data.X, "iloc") and recipe.image is None:
        table = TableFeatures(keep=kept).fit(data.X)
        drop = tuple(np.flatnonzero(table.kinds_ == "identifier").tolist())
        notes = table.notes_[: bool(drop)]
    drop = tuple(sorted({*drop, *keys}))
    plain = not drop and columns.is_plain(data.X) and (test is data or columns.is_plain(test.X))
    return replace(recipe, keep=kept, drop=drop, prepare=not plain), notes


def _test_set(test: Any, data: Dataset, classify: bool) -> Dataset | None:
    if test is None:
        return None
    if not isinstance(test, Dataset):
        if not isinstance(test, tuple | list) or len(test) not in (2, 3):
            raise ValueError("test must be (X, y), (X, y, groups) or a data set from gramian.read")
        X, y, groups = map(gathered, (*test, None)[:3])
        test = as_dataset(X, y, groups, data.layout)
    (targets.require_target if classify else targets.regression_target)(test)
    return test


def _run_all(jobs: list[Job], description: str, verbose: bool) -> dict[str, list[Result]]:
    """The results of each method's jobs, in order."""
    total, done = sum(len(job.split.train) for job in jobs), 0
    results = {}
    with progress_bar(description, enabled=verbose) as report:
        for number, result in _run_each(jobs, verbose):
            results[number] = result
            done += len(jobs[number].split.train)
            report(done / total)
    by_name = defaultdict(list)
    for number, job in enumerate(jobs):
        by_name[job.name].append(results[number])
    return dict(by_name)


def _run_each(jobs: list[Job], verbose: bool) -> Iterator[tuple[int, Result]]:
    """Each job's number and result, as they finish. A lone job's search is spread by itself."""
    if len(jobs) > 1 and (cluster := active_cluster()):
        # The jobs share their data, so they travel together.
        yield from cluster.map(Shared(cluster, partial(_run_one_of, jobs)), range(len(jobs)))
        return
    # One at a time: each fit uses every core, and fits side by side would spoil the timings.
    for number, job in enumerate(jobs):
        with progress_bar(f"  {job.name}", enabled=verbose and job.first):
            result = run(job)
        yield number, result


def _run_one_of(jobs: list[Job], number: int) -> Result:
    return run(jobs[number])


def _require_a_result(outcomes: list[Outcome]) -> None:
    if outcomes[0].failure is not None:
        causes = _attributed({outcome.name: [str(outcome.failure)] for outcome in outcomes})
        raise ValueError(f"every method failed. {' '.join(causes)}")


def _attributed(texts: dict[str, list[str]]) -> list[str]:
    """Each distinct text once, after the names of those that it concerns."""
    names = defaultdict(list)
    for name, own in texts.items():
        for text in list(dict.fromkeys(own))[:_MOST_NOTES]:
            names[text].append(name)
    return [f"{in_words(own)}: {text}" for text, own in names.items()]


def _notes_of_methods(results: dict[str, list[Result]]) -> list[str]:
    return _attributed({n: [note for r in own for note in r.notes] for n, own in results.items()})


def _cautions(outcomes: list[Outcome], methods: dict[str, Any], recipe: Recipe) -> list[str]:
    notes = []
    given = [o.name for o in outcomes if not isinstance(methods[o.name], str) and not o.failure]
    if untuned := [o.name for o in outcomes if o.name in given and "tuning" not in o.seconds]:
        notes.append(f"{in_words(untuned)}: fitted as given, with no search for settings.")
    measure = "r2" if recipe.task == Task.REGRESSION else "accuracy"
    if recipe.scoring not in (None, measure) or recipe.class_weight is not None:
        aim = recipe.scoring or "weighted accuracy"
        notes.append(f"Tuning aimed at {aim}, but the ranking and the test are by plain {measure}.")
    return notes


def _with_sizes(
    outcomes: list[Outcome], plain: dict[str, Job], verbose: bool
) -> tuple[list[Outcome], list[str]]:
    """Add the size study, on the first split. Also gives notes on the fits that failed."""
    names = [outcome.name for outcome in outcomes if outcome.failure is None]
    example = plain[names[0]]
    train, test = example.split.train, example.split.test
    rng = np.random.default_rng([example.recipe.seed, 1])
    by_size = subsamples(train, example.classes is not None, _SIZE_REPEATS, rng)
    splits = [Split(part, test) for parts in by_size.values() for part in parts]
    jobs = [replace(plain[name], split=split) for name in names for split in splits]
    results = _run_all(jobs, "Training sizes", verbose)

    def with_curve(outcome: Outcome) -> Outcome:
        scores = [r.answers.merit if r.answers else math.nan for r in results.get(outcome.name, [])]
        # Every subsample of all the rows is the same one, and it has been fitted already.
        scores += outcome.split_scores[:1] * _SIZE_REPEATS
        levels = np.array([*by_size, len(train)])
        return replace(outcome, sizes=Curve(levels, np.reshape(scores, (len(levels), -1))))

    failures = {
        name: [
            f"failed on {counted(len(split.train), 'row')}: {result.outcome.failure}"
            for split, result in zip(splits, own, strict=True)
            if result.answers is None
        ]
        for name, own in results.items()
    }
    return [o if o.failure else with_curve(o) for o in outcomes], _attributed(failures)


def _python_call(arguments: dict[str, Any]) -> str:
    """The call as source text. Data stand in it by the names of their parameters."""
    words = ["data"] if isinstance(arguments["X"], Dataset) else ["X", "y"]
    for name, parameter in signature(compare).parameters.items():
        value = arguments[name]
        if name in ("test", "groups"):
            words += [] if value is None else [f"{name}={name}"]
        elif name not in ("X", "y", "verbose", "title") and _source(value) != repr(
            parameter.default
        ):
            words.append(f"{name}={_source(value)}")
    return f"gramian.compare({', '.join(words)})"


def _source(value: Any) -> str:
    if isinstance(value, BaseEstimator):  # whose plain repr leaves out the middle of a long one
        return " ".join(value.__repr__(N_CHAR_MAX=10**6).split())
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_source(k)}: {_source(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_source, value))}]"
    return repr(str(value) if isinstance(value, str) else getattr(value, "tolist", lambda: value)())
