"""A pytest plugin that points scikit-learn's own SVM tests at Gramian's five classes."""

import pytest
import sklearn.svm

import gramian
from gramian.estimators.svm.base import BaseSVM

NAMES = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM")

EXPECTED_FAILURES = {
    "test_tweak_params": "writes the private _dual_coef_",
    "test_gamma_scale": "reads the private _gamma; ours is the public gamma_",
    "test_svc_raises_error_internal_representation": "writes the private _n_support",
    "test_probability_raises_futurewarning": "probability=True is not deprecated",
    "test_svc_nusvc_probA_probB_deprecated": "probA_ and probB_ are not deprecated",
    "test_bad_input": "wants sparse rows refused after a dense fit; they mix freely",
    "test_svr_errors": "wants a kernel of the wrong shape accepted by fit; we refuse it at once",
}

for name in NAMES:
    setattr(sklearn.svm, name, getattr(gramian, name))


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := EXPECTED_FAILURES.get(item.originalname):
            item.add_marker(pytest.mark.xfail(reason=reason, strict=True))


_cases_that_fitted = set()


@pytest.fixture(autouse=True)
def _note_fits(request, monkeypatch):
    """Count the cases that reach our classes: the two suites also test scikit-learn's LinearSVC."""
    fitting = BaseSVM._fitting

    def noted(self):
        _cases_that_fitted.add(request.node.nodeid)
        return fitting(self)

    monkeypatch.setattr(BaseSVM, "_fitting", noted)


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"{len(_cases_that_fitted)} cases fitted Gramian's classes")
    for name, reason in EXPECTED_FAILURES.items():
        terminalreporter.write_line(f"expected to fail: {name} ({reason})")
