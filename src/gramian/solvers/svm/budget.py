"""What a solve may spend, and what it has spent."""

import math
import time
from dataclasses import dataclass

from gramian.runtime.threads import Workers


@dataclass(frozen=True)
class Limits:
    tol: float = 1e-3
    max_steps: int | None = None  # for each problem
    deadline: float = math.inf  # on time.monotonic's clock
    hard_margin: bool = False  # give up once a coefficient reaches its bound


@dataclass
class Budget:
    """One problem's account. `work` is in estimated seconds, so that choices are repeatable."""

    limits: Limits
    workers: Workers
    max_steps: int
    steps: int = 0
    work: float = 0.0

    @property
    def steps_left(self) -> int:
        return self.max_steps - self.steps

    def exhausted(self) -> bool:
        self.workers.check()
        return self.steps_left <= 0 or time.monotonic() >= self.limits.deadline
