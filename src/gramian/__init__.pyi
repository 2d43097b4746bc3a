from . import datasets as datasets
from . import metrics as metrics
from . import plot as plot
from .estimators.adaboost import AdaBoostReg as AdaBoostReg
from .estimators.fisher import KernelFisher as KernelFisher
from .estimators.logistic import LogisticClassifier as LogisticClassifier
from .estimators.lssvm import LSSVC as LSSVC
from .estimators.lssvm import LSSVR as LSSVR
from .estimators.one_class import OneClassSVM as OneClassSVM
from .estimators.rbf_network import RBFNetworkClassifier as RBFNetworkClassifier
from .estimators.rbf_network import RBFNetworkRegressor as RBFNetworkRegressor
from .estimators.svc import SVC as SVC
from .estimators.svc import NuSVC as NuSVC
from .estimators.svr import SVR as SVR
from .estimators.svr import NuSVR as NuSVR
from .features.images import ImageFeatures as ImageFeatures
from .features.images import PhotoFeatures as PhotoFeatures
from .features.tables import TableFeatures as TableFeatures
from .io.export import export as export
from .io.formats import read as read
from .io.model_file import load as load
from .io.model_file import save as save
from .studies.comparison import compare as compare
from .tuning.tuned import Tuned as Tuned
from .verification.gallery import Gallery as Gallery
from .verification.verifier import PairVerifier as PairVerifier

__version__: str
__all__: list[str]
