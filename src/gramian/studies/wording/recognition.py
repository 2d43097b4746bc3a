"""A gallery's or a verifier's scores in words, for the terminal and the report alike."""

from collections.abc import Mapping
from typing import Any

from gramian.studies.wording.figures import counted, format_number

Scores = Mapping[str, Any]

SCORE_HEADER = ["Measure", "Rate", "95% interval"]
_OF_GALLERY = {
    "identification_rate": "Named rightly (DIR)",
    "misidentification_rate": "Given another's name",
    "fpir": "Strangers named (FPIR)",
    "rank_1": "Ranked first",
    "identification_rate_at_target_fpir": "DIR at the target FPIR",
}
_OF_VERIFIER = {
    "far": "False accepts (FAR)",
    "frr": "False rejects (FRR)",
    "eer": "Equal error rate (EER)",
}


def answer(scores: Scores) -> str:
    """The result, and then whatever should make a reader doubt it."""
    if "rank_1" not in scores:
        return " ".join([_of_verifier(scores), *_over_target(scores, "far", "false-accept rate")])
    sentences = [_of_gallery(scores), *_over_target(scores, "fpir", "rate for strangers")]
    if scores["copies"]:
        sentences.append(f"Exact copies of enrolled rows ({scores['copies']:,}) were left out.")
    return " ".join(sentences)


def gallery_rows(scores: Scores) -> list[list[str]]:
    return _rows(scores, _OF_GALLERY)


def verifier_rows(scores: Scores) -> list[list[str]]:
    return _rows(scores, _OF_VERIFIER)


def facts(scores: Scores) -> dict[str, str]:
    """What was tested, by heading."""
    entries = {"Rows": f"{scores['rows']:,}, of {_identities(scores['identities'])}"}
    if "rank_1" in scores:
        entries = {
            "Gallery": f"{_identities(scores['enrolled_identities'])}; "
            + _threshold(scores["threshold"], "FPIR", scores["target_fpir"]),
            "Probes": f"{scores['enrolled_probes']:,} of enrolled identities, and "
            f"{scores['stranger_probes']:,} of {counted(scores['strangers'], 'stranger')}",
        }
    return entries | {
        "Verifier": f"{scores['method']}; "
        + _threshold(scores["verifier_threshold"], "FAR", scores["target_far"]),
        "Pairs": f"{scores['same_pairs']:,} of one identity and "
        f"{scores['different_pairs']:,} of two, among the rows tested",
    }


def _of_gallery(scores: Scores) -> str:
    rightly = strangers = ""
    if scores["enrolled_probes"]:
        probes = counted(scores["enrolled_probes"], "probe")
        rate = _percent(scores["identification_rate"])
        rightly = f"gave the right name to {rate} of {probes} of enrolled identities"
    if scores["stranger_probes"]:
        strangers = (
            f"wrongly named {_percent(scores['fpir'])} of "
            f"{counted(scores['stranger_probes'], 'probe')} of strangers "
            f"(the target is {_target(scores['target_fpir'])})"
        )
    if not strangers:
        return f"The gallery {rightly}. No stranger was tested, so its FPIR is not measured."
    if not rightly:
        return f"The gallery {strangers}. No enrolled identity was tested."
    return f"The gallery {rightly}, and {strangers}."


def _of_verifier(scores: Scores) -> str:
    parts = []
    if scores["same_pairs"]:
        pairs = counted(scores["same_pairs"], "pair")
        parts.append(f"rejected {_percent(scores['frr'])} of {pairs} of one identity")
    if scores["different_pairs"]:
        parts.append(
            f"accepted {_percent(scores['far'])} of {counted(scores['different_pairs'], 'pair')} "
            f"of different identities (the target is {_target(scores['target_far'])})"
        )
    if scores["eer"] is None:
        return f"The verifier {parts[0]}. The rows hold no pair of the other kind."
    eer = _percent(scores["eer"])
    return f"The verifier {', and '.join(parts)}. Its equal error rate is {eer}."


def _over_target(scores: Scores, key: str, name: str) -> list[str]:
    if scores[key] is None or scores[f"{key}_interval"][0] <= scores[f"target_{key}"]:
        return []
    return [f"The {name} is above its target by more than chance explains."]


def _rows(scores: Scores, headings: dict[str, str]) -> list[list[str]]:
    return [
        [name, _percent(scores[key]), " to ".join(map(_percent, scores.get(f"{key}_interval", ())))]
        for key, name in headings.items()
        if scores.get(key) is not None
    ]


def _percent(share: float) -> str:
    """With as many decimals as keep a few errors from being rounded to none."""
    gap = min(share, 1 - share)
    digits = next((digits for digits in range(1, 6) if not 0 < gap < 10 ** -(digits + 1)), 6)
    return f"{share:.{digits}%}"


def _target(share: float) -> str:
    return f"{100 * share:.4g}%"


def _threshold(threshold: float | None, rate: str, target: float) -> str:
    return f"threshold {format_number(threshold, '.5g')}, set for {rate} {_target(target)}"


def _identities(count: int) -> str:
    return "1 identity" if count == 1 else f"{count:,} identities"
