"""Gramian trains and applies kernel machines.

The public names are imported on first use, so that ``import gramian`` and ``gramian --help`` do
not wait for Numba or scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

__all__ = [
    "LSSVC",
    "LSSVR",
    "SVC",
    "SVR",
    "AdaBoostReg",
    "Gallery",
    "ImageFeatures",
    "KernelFisher",
    "LogisticClassifier",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "PairVerifier",
    "PhotoFeatures",
    "RBFNetworkClassifier",
    "RBFNetworkRegressor",
    "TableFeatures",
    "Tuned",
    "__version__",
    "compare",
    "datasets",
    "export",
    "load",
    "metrics",
    "plot",
    "read",
    "save",
]

_HOMES = {
    "SVC": "gramian.estimators.svc",
    "NuSVC": "gramian.estimators.svc",
    "SVR": "gramian.estimators.svr",
    "NuSVR": "gramian.estimators.svr",
    "OneClassSVM": "gramian.estimators.one_class",
    "LSSVC": "gramian.estimators.lssvm",
    "LSSVR": "gramian.estimators.lssvm",
    "LogisticClassifier": "gramian.estimators.logistic",
    "KernelFisher": "gramian.estimators.fisher",
    "RBFNetworkClassifier": "gramian.estimators.rbf_network",
    "RBFNetworkRegressor": "gramian.estimators.rbf_network",
    "AdaBoostReg": "gramian.estimators.adaboost",
    "ImageFeatures": "gramian.features.images",
    "PairVerifier": "gramian.verification.verifier",
    "Gallery": "gramian.verification.gallery",
    "PhotoFeatures": "gramian.features.images",
    "TableFeatures": "gramian.features.tables",
    "Tuned": "gramian.tuning.tuned",
    "compare": "gramian.studies.comparison",
    "export": "gramian.io.export",
    "load": "gramian.io.model_file",
    "save": "gramian.io.model_file",
    "read": "gramian.io.formats",
}
_SUBMODULES = ("datasets", "metrics", "plot")

if TYPE_CHECKING:
    from gramian import datasets, metrics, plot
    from gramian.estimators.adaboost import AdaBoostReg
    from gramian.estimators.fisher import KernelFisher
    from gramian.estimators.logistic import LogisticClassifier
    from gramian.estimators.lssvm import LSSVC, LSSVR
    from gramian.estimators.one_class import OneClassSVM
    from gramian.estimators.rbf_network import RBFNetworkClassifier, RBFNetworkRegressor
    from gramian.estimators.svc import SVC, NuSVC
    from gramian.estimators.svr import SVR, NuSVR
    from gramian.features.images import ImageFeatures, PhotoFeatures
    from gramian.features.tables import TableFeatures
    from gramian.io.export import export
    from gramian.io.formats import read
    from gramian.io.model_file import load, save
    from gramian.studies.comparison import compare
    from gramian.tuning.tuned import Tuned
    from gramian.verification.gallery import Gallery
    from gramian.verification.verifier import PairVerifier
else:
    # Hidden from type checkers, which would otherwise accept any misspelt name.
    def __getattr__(name: str) -> Any:
        if name in _SUBMODULES:
            return import_module(f"{__name__}.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(_HOMES[name]), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
