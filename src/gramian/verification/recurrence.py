"""Finding the identities that recur, in different rows, among pairs that name nobody."""

from dataclasses import replace

import numpy as np

from gramian.runtime.threads import Workers
from gramian.verification.learners import Setting
from gramian.verification.nearest import Nearest, find_nearest
from gramian.verification.pairs import Corpus, Pairs, components
from gramian.verification.training import Trainer

_ROUGH = Setting("cosine", shrinkage=3.0)  # firm, since an overfitted one would link too few
_ANCHORS, _NEIGHBOURS = 2000, 8


def with_recurrences(corpus: Corpus, workers: Workers) -> Corpus:
    """Rows as near as most "same" pairs are become one identity, and so are held out together."""
    rng, n_rows, owners = np.random.default_rng(0), len(corpus.X), corpus.owners
    sample = corpus.sample(np.ones(n_rows, bool), 4000, 4000, rng)
    trainer = Trainer(corpus.X, sample, [_ROUGH], 0, workers)
    learnt = trainer.learn(_ROUGH)
    genuine = trainer.distances(learnt)[sample.pairs.same]
    points = learnt.scorer.embed(learnt.axes, corpus.X, workers)
    anchors, found = rng.permutation(n_rows)[:_ANCHORS], Nearest.nobody(n_rows, _NEIGHBOURS)
    find_nearest(learnt.scorer, points, points[anchors], owners[anchors], found, workers, owners)
    # Too lenient a limit chains everybody together.
    for limit in np.quantile(genuine, [0.75, 0.5, 0.25, 0.1, 0.02]):
        rows, ranks = np.nonzero(learnt.scorer.finish(found.sums) <= limit)
        links = Pairs(owners[rows], found.owners[rows, ranks], np.ones(len(rows), bool))
        merged = components(links, owners.max() + 1)[owners]
        if merged.max() >= 0.75 * owners.max():  # so few links are chance likenesses
            break
        if np.bincount(merged).max() <= 0.3 * n_rows:
            return replace(corpus, owners=merged, units=merged)
    return corpus
