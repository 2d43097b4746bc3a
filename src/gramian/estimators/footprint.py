"""The memory that a classifier's fit takes for its classes, and its refusal if that is too much."""

from typing import Any

from gramian.runtime import memory

_LIBRARIES = 300_000_000  # bytes
# With so many classes, a fit whose tables outgrow this would also run for hours.
VERY_MANY_CLASSES, _MOST_BYTES = 5000, 2_000_000_000


def peak_bytes(estimator: Any, n_rows: int, n_features: int, n_classes: int) -> int:
    """About the most that one fit holds on account of its classes; 0 for a foreign estimator.

    Of sparse rows, only the features that occur count.
    """
    if n_classes < 2 or not hasattr(estimator, "_class_bytes"):
        return 0
    return int(estimator._class_bytes(n_rows, n_features, n_classes))


def allowed_bytes(n_classes: int) -> int:
    """The largest `peak_bytes` that a fit accepts."""
    limit = memory.share(1)
    limit = min(limit, _MOST_BYTES) if n_classes >= VERY_MANY_CLASSES else limit
    return limit - min(_LIBRARIES, limit // 4)


def check_footprint(estimator: Any, n_rows: int, n_features: int, n_classes: int) -> None:
    needed, allowed = peak_bytes(estimator, n_rows, n_features, n_classes), allowed_bytes(n_classes)
    if needed > allowed:
        raise ValueError(
            f"{type(estimator).__name__} needs about {memory.in_words(needed)} of memory for "
            f"{n_classes:,} classes in {n_rows:,} rows, and may take {memory.in_words(allowed)}. "
            "Is the target an identifier? If not, merge classes, or use a linear "
            "LogisticClassifier on few features, which takes the least."
        )
