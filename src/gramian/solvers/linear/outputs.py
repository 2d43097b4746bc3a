"""What a logistic model's scores, as outputs x rows, say of the classes."""

import numpy as np
from scipy.special import log_expit, log_softmax


def as_decision(scores: np.ndarray) -> np.ndarray:
    return scores[0] if len(scores) == 1 else scores.T


def winners(scores: np.ndarray) -> np.ndarray:
    return (scores[0] > 0).astype(np.intp) if len(scores) == 1 else scores.argmax(axis=0)


def log_probabilities(scores: np.ndarray, against_rest: bool) -> np.ndarray:
    """Rows x classes, from outputs x rows scores."""
    if len(scores) == 1:
        return log_expit(np.column_stack((-scores[0], scores[0])))
    return log_softmax(log_expit(scores) if against_rest else scores, axis=0).T
