"""Threads for other people's estimators, which rely on state that a new thread lacks."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext

from sklearn import config_context, get_config

from gramian.runtime.threads import Workers


class _SearchWorkers(Workers):
    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> list[Result]:
        # `catch_warnings` is not safe among threads, so they get a copy of the filters to spoil.
        outermost = self.count > 1 and not getattr(self._calls, "failures", ())
        with warnings.catch_warnings() if outermost else nullcontext():
            return super().map(function, items)

    def _for_helper(self, work: Callable[[], None]) -> Callable[[], None]:
        return super()._for_helper(config_context(**get_config())(work))


def workers_for(n_jobs: int | None) -> Workers:
    """`Workers` that share scikit-learn's configuration and leave the warning filters intact."""
    return _SearchWorkers(n_jobs)
