"""Output codes: classes x outputs, each entry a target of 1 or -1, or 0 to leave the class out."""

import numpy as np
from scipy.linalg import hadamard

from gramian.solvers.svm.multiclass import class_pairs

CODES = ("ovr", "ovo", "moc", "ecoc")


def code_length(name: str, n_classes: int) -> int:
    bits = (n_classes - 1).bit_length()
    pairs = n_classes * (n_classes - 1) // 2
    lengths = {"ovr": n_classes, "ovo": pairs, "moc": bits, "ecoc": 2**bits - 1}
    return 1 if n_classes == 2 else lengths[name]


def make_code(name: str, n_classes: int) -> np.ndarray:
    length = code_length(name, n_classes)
    if n_classes == 2 or name == "moc":
        bits = np.arange(n_classes)[:, None] >> np.arange(length) & 1
        return (2 * bits - 1).astype(np.int8)
    if name == "ovr":
        return 2 * np.eye(n_classes, dtype=np.int8) - 1
    if name == "ecoc":  # any two of these words differ in just over half their places
        return hadamard(length + 1, np.int8)[:n_classes, 1:].copy()
    code, (first, second) = np.zeros((n_classes, length), np.int8), class_pairs(n_classes)
    code[first, np.arange(length)], code[second, np.arange(length)] = 1, -1
    return code


def decode(code: np.ndarray, scores: np.ndarray, absent: np.ndarray) -> np.ndarray:
    """From outputs x rows to one score a row for two classes, and otherwise rows x classes.

    `absent` marks the classes that had no weight, for all rows or for each. They never win.
    """
    if len(code) == 2:
        return scores[0]
    if code.shape[1] == len(code) and np.array_equal(code > 0, np.eye(len(code))):
        return scores.T  # an absent class scores -1, which is below the mean of the rest
    # Minus the mean squared distance from each word. A score beyond its target is no error.
    scores, used = np.clip(scores.T, -1, 1), np.abs(code.T)
    return (2 * scores @ code.T - scores**2 @ used) / used.sum(axis=0) - 1 - 5 * absent


def winners(decision: np.ndarray) -> np.ndarray:
    return (decision > 0).astype(np.intp) if decision.ndim == 1 else decision.argmax(axis=1)
