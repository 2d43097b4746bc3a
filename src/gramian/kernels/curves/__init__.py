"""The table of named kernels, and the compiled choice among their curves."""

from functools import reduce
from typing import Any

from gramian.kernels.curves import decay, matern, power, tanh
from gramian.kernels.curves.base import Curve, Formula, Pairing
from gramian.runtime.jit import inlined

KERNELS: dict[str, tuple[Pairing, Curve]] = {
    "rbf": (Pairing.SQUARED, decay.Decay()),
    "linear": (Pairing.DOT, power.Identity()),
    "poly": (Pairing.DOT, power.Power()),
    "laplacian": (Pairing.ABSOLUTE, decay.Decay()),
    "sigmoid": (Pairing.DOT, tanh.Tanh()),
    "matern12": (Pairing.SQUARED, matern.Matern(0)),
    "matern32": (Pairing.SQUARED, matern.Matern(1)),
    "matern52": (Pairing.SQUARED, matern.Matern(2)),
}
_VECTORS = list(dict.fromkeys(curve.vector for _, curve in KERNELS.values()))


def number_of(curve: Curve) -> int:
    """What `Formula.curve` holds."""
    return _VECTORS.index(curve.vector)


def _either(other: Any, own: Any) -> Any:
    number = _VECTORS.index(own)

    def choose(formula: Formula, t: Any) -> Any:
        return own(formula, t) if formula.curve == number else other(formula, t)

    choose.__qualname__ += str(number)  # Numba links compiled functions by name
    return inlined(choose)


_chosen = reduce(_either, reversed(_VECTORS))


@inlined
def apply_curve(formula: Formula, paired: Any) -> Any:
    return _chosen(formula, paired * formula.factor + formula.offset)
