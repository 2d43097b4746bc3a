"""What a case of the sweep is, and how it is measured. It needs Linux, for fork and /proc."""

import multiprocessing
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.timing import geometric_mean, heading, row, seconds

# Named steps, in order, such as "fit" and "predict". One named "score" is shown and not timed.
Steps = Mapping[str, Callable[[], Any]]
PATIENCE = 10.0  # seconds for a peer; it is then stopped, and the ratio is a lower bound


@dataclass(frozen=True)
class Case:
    """`entrants(size)` gives the steps of "gramian", and then those of each peer."""

    name: str
    size: int  # it also runs at ten times this
    entrants: Callable[[int], Mapping[str, Steps]]


class Megabytes(float):
    """What a step returns if it ran in another process: that one's peak memory."""


@dataclass
class _Measured:
    times: dict[str, float] = field(default_factory=dict)
    megabytes: dict[str, float] = field(default_factory=dict)
    score: str = ""
    stopped_after: float | None = None


def _status(name: str) -> float:
    return int(Path("/proc/self/status").read_text().split(name)[1].split()[0]) * 1024 / 1e6


def _perform(steps: Steps, pipe: Any) -> None:
    """Each step's best time of up to 20, and the memory that it added."""
    warnings.simplefilter("ignore")
    for name, step in steps.items():
        if name == "score":
            pipe.send((name, f"{step():.3f}"))
            continue
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before, times = _status("VmRSS:"), list[float]()
        while not times or (len(times) < 20 and sum(times) < (2 if len(times) < 2 else 0.3)):
            start = time.perf_counter()
            result = step()
            times.append(time.perf_counter() - start)
            result = result if isinstance(result, Megabytes) else None  # frees it
        peak = result or _status("VmHWM:") - before
        pipe.send((name, (min(times), peak)))


def _measure(steps: Steps, patience: float) -> _Measured:
    """In a process of its own, which has its own peak memory and can be stopped."""
    context, measured = multiprocessing.get_context("fork"), _Measured()
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_perform, args=(steps, theirs))
    process.start()
    theirs.close()
    try:
        for _ in steps:
            if not ours.poll(patience + 4):  # a short step is repeated for up to 4 s
                measured.stopped_after = patience
                break
            name, value = ours.recv()
            if name == "score":
                measured.score = value
            else:
                measured.times[name], measured.megabytes[name] = value
    finally:
        process.kill()
        process.join()
    return measured


def _cells(step: str, ours: _Measured, peers: dict[str, _Measured]) -> list[str]:
    own = ours.times.get(step, ours.stopped_after) or float("nan")
    mine = [seconds(own), f"{ours.megabytes.get(step, 0):.0f}"]
    if finished := {name: peer for name, peer in peers.items() if step in peer.times}:
        name, best = min(finished.items(), key=lambda item: item[1].times[step])
        theirs = [name, seconds(best.times[step]), f"{best.megabytes[step]:.0f}"]
        return [*mine, *theirs, f"**{best.times[step] / own:.1f}**"]
    stopped = peers and all(peer.stopped_after for peer in peers.values())
    # Only the step at which the peers were stopped has a bound.
    if stopped and all(len(p.times) == list(ours.times).index(step) for p in peers.values()):
        return [*mine, "all", f"> {PATIENCE:.0f}", "-", f"> {PATIENCE / own:.1f}"]
    return [*mine, "-", "-", "-", "-"]


def tabulate(title: str, cases: Iterable[Case], *, peers: bool = True) -> None:
    columns = "Seconds", "MB", "Fastest peer", "Its seconds", "Its MB", "Ratio", "Scores"
    heading(title, "Case", "Step", "Size", *columns)
    ratios = []
    for case in cases:
        for size in case.size, 10 * case.size:
            entrants = dict(case.entrants(size))
            steps = entrants.pop("gramian")
            if size == case.size:  # loads the compiled code here, for the forks to inherit
                with warnings.catch_warnings(action="ignore"):
                    for step in steps.values():
                        step()
            ours = _measure(steps, 20 * PATIENCE)
            others = {name: _measure(own, PATIENCE) for name, own in entrants.items() if peers}
            scores = " / ".join(m.score for m in (ours, *others.values()) if m.score)
            ratios += [
                min(theirs) / own
                for step, own in ours.times.items()
                if (theirs := [peer.times[step] for peer in others.values() if step in peer.times])
            ]
            for number, step in enumerate(name for name in steps if name != "score"):
                row(
                    case.name, step, f"{size:,}", *_cells(step, ours, others), scores * (not number)
                )
    if ratios:
        mean, slower = geometric_mean(ratios), sum(ratio < 0.95 for ratio in ratios)
        print(f"\n{len(ratios)} steps with a peer: geometric mean {mean:.1f}, {slower} slower.")
