"""What a gallery holds: its samples as points, and how near its identities come to each other."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from gramian.runtime.records import Floats2D, Indices, Record, Vector, require, rises
from gramian.runtime.threads import Workers, spans
from gramian.verification.nearest import Nearest, find_nearest
from gramian.verification.verifier import PairVerifier

type _Places = Annotated[np.ndarray, lambda places: places.dtype == np.int64]


class Contents(Record):
    """Replaced whole by each change, so that a failure or another thread never sees half of one.

    The `probes` are a random sample of the rows, which play strangers to the other identities.
    """

    names: Annotated[list, lambda names: len(set(names)) == len(names)]
    points: Annotated[Floats2D, lambda points: points.flags.c_contiguous]
    owners: _Places  # each row's place in `names`
    lots: Vector  # a random number a row; the lowest make it a probe
    probes: Indices
    rival_sums: Floats2D  # probes x 1: the nearest other identity, as in `Nearest`
    rivals: _Places

    def __post_init__(self) -> None:
        super().__post_init__()
        count, n_names, owners = len(self.points), len(self.names), self.owners
        require(owners.shape == self.lots.shape == (count,), "samples and owners")
        require(((owners >= 0) & (owners < n_names)).all(), "owners and names")
        require(np.bincount(owners, minlength=n_names).all(), "owners and names")
        require(self.rivals.shape == self.rival_sums.shape == (len(self.probes), 1), "probes")
        require(rises(self.probes, count), "probes and samples")
        require(((self.rivals >= -1) & (self.rivals < n_names)).all(), "rivals and names")

    @cached_property
    def verdicts(self) -> dict[float, Any]:
        """The thresholds that have been found for these contents, by rate."""
        return {}

    @classmethod
    def of(cls, names: list[Any], points: np.ndarray, owners: np.ndarray) -> Contents:
        """With no probes yet."""
        lots = np.random.default_rng([0, len(names)]).random(len(points))
        return cls(names, points, owners, lots, np.empty(0, np.int64), *Nearest.nobody(0, 1))

    def plus(self, names: list[Any], points: np.ndarray, owners: np.ndarray) -> Contents:
        """`names` has the old ones first."""
        lots = np.random.default_rng([len(self.lots), len(names)]).random(len(points))
        return replace(
            self,
            names=names,
            points=np.vstack((self.points, points)) if len(self.points) else points,
            owners=np.concatenate((self.owners, owners)),
            lots=np.concatenate((self.lots, lots)),
        )

    def without(self, gone: np.ndarray) -> Contents:
        """`gone` is a mask of the names. A probe whose rival goes stops being one."""
        kept, places = ~gone[self.owners], np.cumsum(~gone) - 1
        sound = kept[self.probes] & (self.rivals[:, 0] >= 0) & ~gone[self.rivals[:, 0]]
        return Contents(
            [name for name, leaves in zip(self.names, gone, strict=True) if not leaves],
            self.points[kept],
            places[self.owners[kept]],
            self.lots[kept],
            (np.cumsum(kept) - 1)[self.probes[sound]],
            self.rival_sums[sound],
            places[self.rivals[sound]],
        )

    def with_rivals(self, verifier: PairVerifier, fpir: float, n_met: int) -> Contents:
        """Choose the probes afresh. Those that there are have met the first `n_met` rows."""
        count = min(len(self.lots), int(np.clip(30 / fpir, 1000, 100_000)))
        probes = np.sort(np.argpartition(self.lots, count - 1)[:count]) if count else self.probes
        found, known = Nearest.nobody(count, 1), np.isin(probes, self.probes)
        places = np.searchsorted(self.probes, probes[known])
        found.sums[known], found.owners[known] = self.rival_sums[places], self.rivals[places]
        with Workers(verifier.n_jobs) as workers:
            for some, rows in (known, slice(n_met, None)), (~known, slice(None)):
                if some.any() and len(self.points[rows]):
                    part, ids = found.of(some), probes[some]
                    sides = self.points[ids], self.points[rows], self.owners[rows]
                    find_nearest(verifier.scorer, *sides, part, workers, self.owners[ids])
                    found.sums[some], found.owners[some] = part
        return replace(self, probes=probes, rival_sums=found.sums, rivals=found.owners)

    def distances(
        self, verifier: PairVerifier, probes: np.ndarray, own: np.ndarray | None = None
    ) -> np.ndarray:
        """Probes x names, each by its nearest sample. A probe skips its `own` row."""
        out, order = np.empty((len(probes), len(self.names))), np.argsort(self.owners)
        points, starts = self.points[order], self.owners[order].searchsorted(range(out.shape[1]))
        for rows in spans(len(probes), max(1, (1 << 24) // len(points))) if self.names else []:
            block = verifier._matrix(probes[rows], points)
            if own is not None:
                block[own[rows, None] == order] = np.inf
            out[rows] = np.minimum.reduceat(block, starts, axis=1)
        return out
