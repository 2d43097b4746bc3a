"""The report on a gallery or a verifier: which sections it has, and what they say."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from gramian import plot
from gramian.report.shell import Facts, Figures, Notes, Picture, Section, Table, write_page
from gramian.studies.recognition import Recognition
from gramian.studies.wording.recognition import (
    SCORE_HEADER,
    answer,
    facts,
    gallery_rows,
    verifier_rows,
)

_INTERVALS = "Intervals allow for the likeness of one identity's rows."
_CAUTION = {"Caution": "Identities that the verifier was fitted on tend to outscore new ones."}


def write_recognition_report(
    found: Recognition,
    path: str | Path,
    *,
    title: str,
    command: str | None = None,
    notes: Sequence[str] = (),
) -> None:
    """Write one HTML file that opens offline. What the rows cannot show is left out."""
    sections = [
        Section("Read this first", [Notes(list(notes))] if notes else []),
        Section("Who is this, if anyone?", _identification(found)),
        Section("Same or different?", _verification(found)),
        Section("What was tested", [Facts(facts(found.scores) | _CAUTION)]),
    ]
    write_page(path, title, answer(found.scores), sections, command=command)


def _identification(found: Recognition) -> list[Any]:
    scores, ranks = found.scores, found.ranks
    if ranks is None:
        return []
    threshold = scores["threshold"]
    blocks: list[Any] = [
        Table(
            SCORE_HEADER,
            gallery_rows(scores),
            "A probe gets the name of its best match if that is within the threshold. FPIR is a "
            "share of the strangers' probes, and the rest are shares of the other probes. Ranking "
            "ignores the threshold. DIR at the target uses one chosen on these very probes, so it "
            f"is optimistic. {_INTERVALS}",
        )
    ]

    def add(title: str, draw: Any, caption: str) -> None:
        blocks.append(Figures([Picture(title, draw, 1.8)], caption))

    names = ("Enrolled", "Strangers")
    nearest = partial(plot.distance_distributions, ranks.nearest, ranks.rank > 0, names=names)
    add(
        "Distance to the best match",
        partial(nearest, threshold=threshold),
        "Probes to the left of the threshold are given a name. The less the enrolled and the "
        "strangers overlap, the better a threshold can tell them apart.",
    )
    if scores["enrolled_probes"] and scores["stranger_probes"]:
        add(
            "What another threshold would give",
            partial(plot.open_set_curve, ranks, threshold=threshold),
            "A more lenient threshold moves to the right: more of the enrolled are named, and so "
            "are more strangers. The top left is best. A rate of 0 is drawn on the left edge.",
        )
    if scores["enrolled_probes"] and ranks.depth > 1:
        add(
            "Cumulative match (CMC)",
            partial(plot.cmc_curve, ranks),
            "The share of enrolled probes whose own identity is in a shortlist of this length, "
            "whatever the threshold.",
        )
    if scores["confusions"]:
        rows = [[c["label"], c["predicted"], f"{c['rows']:,}"] for c in scores["confusions"]]
        header = ["Identity", "Taken for", "Probes"]
        caption = "The commonest wrong names, whether given to strangers or to the enrolled."
        blocks.append(Table(header, rows, caption, wordy=("Taken for",)))
    return blocks


def _verification(found: Recognition) -> list[Any]:
    scores, threshold = found.scores, found.scores["verifier_threshold"]
    if not len(found.pairs.same):
        return []
    views: dict[str, Any] = {"Distances of pairs": plot.distance_distributions}
    caption = "Pairs to the left of the threshold are accepted."
    if scores["eer"] is not None:
        views["Error trade-off (DET)"] = plot.det_curve
        caption += (
            " In the trade-off, the bottom left is best, the curve meets the diagonal at the equal "
            "error rate, and a rate of 0 is drawn on the edge."
        )
    pictures = [
        Picture(title, partial(draw, *found.pairs, threshold=threshold))
        for title, draw in views.items()
    ]
    table = Table(
        SCORE_HEADER,
        verifier_rows(scores),
        "The verifier compares two of the rows tested. FAR is the share of pairs of different "
        "identities that it accepts, and FRR the share of pairs of one identity that it rejects. "
        f"EER is both, at the threshold that makes them equal. {_INTERVALS}",
    )
    return [table, Figures(pictures, caption)]
