from . import datasets as datasets
from . import metrics as metrics
from . import plot as plot
from .comparison.study import compare as compare
from .estimators.least_squares.fisher import KernelFisher as KernelFisher
from .estimators.least_squares.lssvm import LSSVC as LSSVC
from .estimators.least_squares.lssvm import LSSVR as LSSVR
from .estimators.least_squares.rfm import RFMClassifier as RFMClassifier
from .estimators.least_squares.rfm import RFMRegressor as RFMRegressor
from .estimators.logistic import LogisticClassifier as LogisticClassifier
from .estimators.networks.adaboost import AdaBoostReg as AdaBoostReg
from .estimators.networks.rbf_network import RBFNetworkClassifier as RBFNetworkClassifier
from .estimators.networks.rbf_network import RBFNetworkRegressor as RBFNetworkRegressor
from .estimators.svm.one_class import OneClassSVM as OneClassSVM
from .estimators.svm.svc import SVC as SVC
from .estimators.svm.svc import NuSVC as NuSVC
from .estimators.svm.svr import SVR as SVR
from .estimators.svm.svr import NuSVR as NuSVR
from .features.images.transformers import ImageFeatures as ImageFeatures
from .features.images.transformers import PhotoFeatures as PhotoFeatures
from .features.spectra import SpectraFeatures as SpectraFeatures
from .features.tables.transformer import TableFeatures as TableFeatures
from .io.export import export as export
from .io.formats import read as read
from .io.formats import read_chunks as read_chunks
from .io.model_file import load as load
from .io.model_file import load_model as load_model
from .io.model_file import save as save
from .studies.evaluation import evaluate as evaluate
from .studies.training import train as train
from .tuning.auto.estimators import AutoClassifier as AutoClassifier
from .tuning.auto.estimators import AutoRegressor as AutoRegressor
from .tuning.tuned import Tuned as Tuned
from .verification.gallery import Gallery as Gallery
from .verification.verifier import PairVerifier as PairVerifier

__version__: str
__all__: list[str]
