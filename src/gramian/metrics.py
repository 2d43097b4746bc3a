"""Error rates of verification and open-set identification, and splitters by identity."""

from gramian.verification.ranks import (
    Ranks,
    cmc_curve,
    false_positive_identification_rate,
    gallery_ranks,
    identification_rate,
    identification_rate_at_fpir,
    open_set_curve,
    probe_ranks,
)
from gramian.verification.rates import (
    det_curve,
    equal_error_rate,
    false_accept_rate,
    false_reject_rate,
    roc_curve,
)
from gramian.verification.scoring import pair_distances
from gramian.verification.splits import GallerySplit, IdentitySplit

__all__ = [
    "GallerySplit",
    "IdentitySplit",
    "Ranks",
    "cmc_curve",
    "det_curve",
    "equal_error_rate",
    "false_accept_rate",
    "false_positive_identification_rate",
    "false_reject_rate",
    "gallery_ranks",
    "identification_rate",
    "identification_rate_at_fpir",
    "open_set_curve",
    "pair_distances",
    "probe_ranks",
    "roc_curve",
]
