"""The time that a search may take, so that the refit also ends within `max_time`'s allowance."""

import math
from dataclasses import dataclass, field

from gramian.runtime.clock import working_time

_SLACK = 1.0  # seconds for calibration, and for steps that are slow to stop
_DOUBT = 1.3  # the refit may take so much longer than expected


@dataclass
class TimeBudget:
    """Compilation does not count. `refit` is the seconds that the final fit is expected to take."""

    max_time: float = math.inf
    refit: float = 0.0
    start: float = field(default_factory=working_time)

    @property
    def allowance(self) -> float:
        """For the whole fit."""
        return 1.2 * self.max_time + 2

    @property
    def left(self) -> float:
        """Seconds until the search must end."""
        end = self.max_time
        if self.refit < 3 * self.allowance:  # beyond that, haste would only cost accuracy
            end = min(end, max(self.allowance - _SLACK - _DOUBT * self.refit, 0.15 * end))
        return self.start + end - working_time()

    @property
    def spare(self) -> float:
        """Seconds until the whole fit should end."""
        return self.start + self.allowance - _SLACK - working_time()

    def is_spent(self, grace: float = 0.0) -> bool:
        return bool(self.max_time < math.inf and self.left + grace < 0)

    def overrun(self) -> list[str]:
        """A note, if the whole fit has taken too long."""
        if working_time() - self.start <= self.allowance:
            return []
        return [f"The final fit on all rows needed longer than max_time={self.max_time:g} left."]
