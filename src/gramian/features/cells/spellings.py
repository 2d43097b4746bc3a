"""When texts that differ only in case are one value, and when they are several."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

_LONGEST_CODE = 2
_SHORT_WORDS = frozenset(["no", "ok", "on", "up", "ja", "si", "sí", "да"])
_PLACEHOLDERS = frozenset(["unknown", "other", "none", "missing", "n/a"])
_FEWEST_USES = 4
_LETTERS = re.compile(r"[^\W\d_]+")


def kept_apart(uses: Mapping[str, int], declared: bool = False) -> set[str]:
    """Find the spellings that are values of their own, though others differ only in case.

    These are `declared`, or short codes, or else frequent and not merely one word in lower, upper
    and title case. `uses` counts each spelling of a column, with its spacing made regular.

    Returns
    -------
    set of str

    Examples
    --------
    >>> sorted(kept_apart({"CM7": 30, "Cm7": 20, "cm7": 1, "Rest": 20, "rest": 20}))
    ['CM7', 'Cm7']
    """
    groups: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for text, count in uses.items():
        groups[text.casefold()][text] = count
    mixed = {key: group for key, group in groups.items() if len(group) > 1}
    if declared:
        return {text for group in mixed.values() for text in group}
    all_codes = all(len(key) <= _LONGEST_CODE for key in groups.keys() - _PLACEHOLDERS)
    # Where longer words come in several cases, the short ones are as carelessly typed.
    careless = any(
        len(key) > _LONGEST_CODE and all(map(_is_plain, group)) for key, group in mixed.items()
    )
    apart: set[str] = set()
    for key, group in mixed.items():
        is_code = len(key) <= _LONGEST_CODE and key not in _SHORT_WORDS
        most = max(group.values())
        least = max(_FEWEST_USES, min(most / 10, 20 + most / 100))
        frequent = Counter({text: count for text, count in group.items() if count >= least})
        if is_code and all_codes:
            apart.update(group)
        elif len(frequent) > 1 and (
            (is_code and not careless) or not all(map(_is_plain, frequent))
        ):
            apart.update(frequent)
    return apart


def usual_spellings(
    uses: Mapping[str, int], declared: bool = False, known: Iterable[str] = ()
) -> dict[str, str]:
    """Give each text the commonest spelling of its value. Those `known` are values of their own.

    Returns
    -------
    dict
        For each text that `uses` counts, the text to use in its place.

    Examples
    --------
    >>> usual_spellings({"Yes": 9, "yes": 5, "No": 7})
    {'Yes': 'Yes', 'yes': 'Yes', 'No': 'No'}
    """
    regular = {text: _regular(text) for text in uses}
    totals: Counter[str] = Counter()
    for text, count in uses.items():
        totals[regular[text]] += count
    apart = kept_apart(totals, declared) | set(map(_regular, known))
    exact: dict[str, str] = {}
    folded: dict[str, str] = {}
    for text in sorted(uses, key=lambda text: (-uses[text], text)):
        folded.setdefault(regular[text].casefold(), text)
        if regular[text] in apart:
            exact.setdefault(regular[text], text)
    return {text: exact.get(own, folded[own.casefold()]) for text, own in regular.items()}


def differing_in_case(texts: Iterable[str]) -> list[str]:
    """Find the texts that differ from another only in case.

    Returns
    -------
    list of str

    Examples
    --------
    >>> differing_in_case(["b", "aa", "Aa"])
    ['Aa', 'aa']
    """
    return sorted(kept_apart(dict.fromkeys(texts, 1), declared=True))


def _regular(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _is_plain(text: str) -> bool:
    """Whether it is in lower or upper case, or is words of which some are in title case."""
    if text.islower() or text.isupper():
        return True
    words = _LETTERS.findall(text)
    # In Cm7 or C#m, the letters are no word.
    is_wordy = text.replace(" ", "").isalpha() or any(len(word) > _LONGEST_CODE for word in words)
    return is_wordy and all(word in (word.lower(), word.upper(), word.title()) for word in words)
