"""The table of methods, which all commands share.

The command line's help is built from it, so it imports no estimator until one is asked for.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any


@dataclass(frozen=True)
class Method:
    """The estimators to choose among, as "module.Class" in this folder, and their fixed settings.

    Beyond `most_rows`, or `most_entries` of rows x features, a comparison leaves it out unless it
    is named.
    """

    classifiers: tuple[str, ...]
    regressors: tuple[str, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    most_rows: float = math.inf
    most_entries: float = math.inf


_SVC, _SVR = ("svm.svc.SVC",), ("svm.svr.SVR",)
_RFMS = ("least_squares.rfm.RFMClassifier",), ("least_squares.rfm.RFMRegressor",)
_NETWORKS = (
    ("networks.rbf_network.RBFNetworkClassifier",),
    ("networks.rbf_network.RBFNetworkRegressor",),
)

METHODS = {
    "auto": Method(
        (*_SVC, "least_squares.lssvm.LSSVC", "logistic.LogisticClassifier"),
        (*_SVR, "least_squares.lssvm.LSSVR"),
    ),
    "svm": Method(_SVC, _SVR, {"kernel": "rbf"}, most_rows=200_000),
    # With coef0=0 the kernel would have no terms of lower degree.
    "svm-poly": Method(_SVC, _SVR, {"kernel": "poly", "coef0": 1.0}, most_rows=10_000),
    "svm-linear": Method(_SVC, _SVR, {"kernel": "linear"}),
    "lssvm": Method(("least_squares.lssvm.LSSVC",), ("least_squares.lssvm.LSSVR",)),
    "rfm": Method(*_RFMS, most_entries=2_000_000),
    "logistic": Method(("logistic.LogisticClassifier",)),
    "kfd": Method(("least_squares.fisher.KernelFisher",)),
    "rbfnet": Method(*_NETWORKS, most_rows=10_000, most_entries=2_000_000),
    "adaboost": Method(("networks.adaboost.AdaBoostReg",), most_rows=5_000, most_entries=1_000_000),
}
DEFAULT_METHOD = "auto"


def make_estimator(entry: str) -> Any:
    module, name = entry.rsplit(".", 1)
    return getattr(import_module(f"{__package__}.{module}"), name)()
