"""The least-squares SVM solves its equations, keeps scikit-learn's contract, and can be saved."""

import _thread
import pickle
import signal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks

import gramian
from gramian import LSSVC, LSSVR
from gramian.solvers.linalg import blas
from gramian.solvers.lssvm import codes
from tests.least_squares import (
    both_models,
    every_code,
    plain_outputs,
    raw_outputs,
    some_weights,
    targets_of,
)
from tests.support import KERNELS, SHAPES, blobs, dense, other_threads, problem, rows_of, scores

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        LSSVC(),
        LSSVR(),
        LSSVC(multiclass="ovo", kernel="linear"),
        LSSVR(kernel="linear"),
        LSSVC(kernel="precomputed", multiclass="moc"),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def assert_solves_its_equations(model, X, y, Z, weights=None, atol=1e-7):
    model.fit(X, y, weights)
    expected = plain_outputs(model, X, targets_of(model, y), Z, weights)
    assert expected.std() > 100 * atol
    assert_allclose(scores(model, Z), expected, atol=atol)


@both_models
@pytest.mark.parametrize("kernel", KERNELS)
def test_every_kernel_gives_the_plain_solution(machine, kernel):
    X, y = problem(machine, 300, 3)
    model = machine(kernel=kernel, C=7, coef0=0.5)
    assert_solves_its_equations(model, X, y, rows_of("narrow", 20, 1), some_weights(300))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_layout_gives_the_plain_solution(shape, kernel):
    X, y = problem(LSSVC, 250, 3, shape)
    assert_solves_its_equations(LSSVC(kernel=kernel, C=3), X, y, rows_of(shape, 20, 1))


@pytest.mark.parametrize(("C", "atol"), [(1, 1e-8), (1e3, 1e-7), (1e8, 1e-4)])
def test_float32_never_costs_accuracy(C, atol):
    X, y = problem(LSSVR, 1200)
    assert_solves_its_equations(LSSVR(C=C), X, y, X[:50] + 0.01, atol=atol)


@pytest.mark.parametrize("C", [1, 1e6])
def test_large_classifiers_predict_as_float64_does(C):
    X, y = problem(LSSVC, 1200, 3)
    assert_solves_its_equations(LSSVC(C=C), X, y, X[:50] + 0.01, atol=2e-4)


def test_threads_do_not_change_the_model():
    X, y = problem(LSSVR, 1300)
    one, two = (LSSVR(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert_array_equal(one.dual_coef_, two.dual_coef_)


def test_several_targets_equal_separate_fits():
    X, y = problem(LSSVR)
    Y = np.column_stack((y, 1e9 + y**2, 1e-20 * y, 0 * y))
    together = LSSVR().fit(X, Y).predict(X)
    for column, target in zip(together.T, Y.T, strict=True):
        assert_allclose(column, LSSVR().fit(X, target).predict(X), rtol=1e-9)
    assert_allclose(together[:, 1] - 1e9, LSSVR().fit(X, y**2).predict(X), atol=1e-5)
    assert LSSVR().fit(X, Y[:, :1]).predict(X).shape == (len(X), 1)


@every_code
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_each_output_of_a_code_is_a_binary_machine(code, kernel):
    X, y = blobs(150, 5, spread=4)
    model = LSSVC(kernel=kernel, multiclass=code, C=5).fit(X, y)
    for column, found in zip(model.code_.T, raw_outputs(model, X).T, strict=True):
        used = column[y] != 0
        assert_allclose(found, plain_outputs(model, X[used], column[y][used], X), atol=1e-7)
    assert_array_equal(model.decision_function(X).argmax(axis=1), model.predict(X))
    assert model.score(X, y) > 0.8  # no plane need separate the two sides of a code


def test_codes_have_their_lengths_and_distances():
    lengths = {name: codes.make_code(name, 10).shape[1] for name in codes.CODES}
    assert lengths == {"ovr": 10, "ovo": 45, "moc": 4, "ecoc": 15}
    words = codes.make_code("ecoc", 10).astype(float)
    damaged = words * np.where(np.arange(15) % 5 == 0, -1, 1)
    decision = codes.decode(words, damaged.T, np.zeros(10, bool))
    assert_array_equal(decision.argmax(axis=1), np.arange(10))


@every_code
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_classes_without_weight_are_never_predicted(code, kernel):
    X, y = blobs(160, 4, spread=4)
    model = LSSVC(kernel=kernel, multiclass=code, class_weight={0: 0, 2: 0}).fit(X, y)
    assert set(model.predict(X)) == {1, 3}
    assert model.score(X[y % 2 == 1], y[y % 2 == 1]) > 0.95


@both_models
@pytest.mark.parametrize(
    "options", [{}, {"kernel": "linear"}, {"robust": "huber"}, {"robust": "myriad"}]
)
def test_integer_weights_equal_repeated_rows(machine, options):
    X, y = problem(machine, 60, 3)
    counts = np.arange(60) % 4
    weighted = machine(**options).fit(X, y, counts)
    repeated = machine(**options).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(scores(weighted, X), scores(repeated, X), atol=1e-3 if options else 1e-9)
    assert_array_equal(weighted.support_, np.flatnonzero(counts))


@both_models
def test_given_kernels_equal_the_named_one(machine):
    X, y = problem(machine, 50, 3)
    weights, kernel = np.arange(50) % 3, lambda A, B: rbf_kernel(A, B, gamma=0.3)
    expected = scores(machine(gamma=0.3).fit(X, y, weights), X)
    assert_allclose(scores(machine(kernel=kernel).fit(X, y, weights), X), expected, atol=1e-9)
    K = kernel(X, X)
    assert_allclose(
        scores(machine(kernel="precomputed").fit(K, y, weights), K), expected, atol=1e-9
    )


@pytest.mark.parametrize("C", [1, 1e8])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_linear_kernel_is_exact_on_mixed_units(C, form):
    X, y = load_breast_cancer(return_X_y=True)
    model, ridge = LSSVR(kernel="linear", C=C).fit(form(X), y), Ridge(1 / C, solver="svd").fit(X, y)
    assert_allclose(model.predict(X), ridge.predict(X), atol=1e-8)
    assert_allclose(dense(model.coef_)[0], ridge.coef_, rtol=1e-6)


def test_the_linear_kernel_takes_more_rows_than_a_kernel_matrix_could():
    X = rows_of("narrow", 200_000)
    model = LSSVR(kernel="linear").fit(X, X @ [1, 2, 3, 4] + 5)
    assert_allclose([*model.coef_[0], *model.intercept_], [1, 2, 3, 4, 5], rtol=1e-4)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "laplacian"])
def test_timestamps_give_the_same_model(kernel):
    X, y = problem(LSSVR)
    X = X.round(2)
    late, model = X + np.array([1.7e9, 0, 0, 0]), LSSVR(kernel=kernel, gamma=0.3)
    assert_allclose(clone(model).fit(late, y).predict(late), model.fit(X, y).predict(X), atol=1e-5)


@both_models
@pytest.mark.parametrize("options", [{}, {"robust": "hampel"}, {"n_vectors": 2}])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize(
    "X", [np.zeros((6, 2)), np.ones((6, 2)), np.eye(3).repeat(2, axis=0), np.eye(2, 9)]
)
def test_degenerate_rows_give_a_finite_model(machine, kernel, options, X):
    model = machine(kernel=kernel, **options).fit(X, np.arange(len(X)) % 2)
    assert np.abs(scores(model, X)).max() <= 1 + 1e-9


@pytest.mark.parametrize("dtype", [np.uint8, bool, np.float32])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_any_array_is_accepted_unchanged(dtype, kernel):
    X, y = problem(LSSVR)
    X = np.asfortranarray((np.abs(X) * 60 * (X > 0)).astype(dtype))
    X.flags.writeable = False
    model, plain = LSSVR(kernel=kernel), X.astype(float)
    assert_allclose(model.fit(X, y).predict(X), model.fit(plain, y).predict(plain), atol=1e-9)
    assert_allclose(model.predict(sparse.csr_array(plain)), model.predict(plain), atol=1e-9)


def test_infinite_C_interpolates_or_says_why_not():
    X, y = problem(LSSVR, 30)
    assert_allclose(LSSVR(C=np.inf).fit(X, y).predict(X), y, atol=1e-8)
    for kernel in "rbf", "linear":
        with pytest.raises(ValueError, match="Use a finite C"):
            LSSVC(C=np.inf, kernel=kernel).fit(np.vstack((X, X)), np.arange(60) // 30)


def test_what_float64_cannot_solve_is_not_passed_in_silence():
    X, y = problem(LSSVC)
    with pytest.warns(ConvergenceWarning, match="gap reached .* feature scaling"):
        LSSVC(kernel="poly", gamma=1).fit(1e5 * X, y)
    two = np.array([[1e5, 1.1e5], [0.9e5, 1e5]])
    assert_array_equal(LSSVC(kernel="poly").fit(two, [0, 1]).predict(two), [0, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"C": 0}, "'C' parameter"),
        ({"multiclass": "all"}, "'ovr' or 'ovo' or 'moc' or 'ecoc'"),
        ({"robust": True}, "'robust' parameter"),
        ({"n_vectors": 0}, "'n_vectors' parameter"),
        ({"C": np.inf, "robust": "huber"}, "finite C"),
        ({"C": np.inf, "n_vectors": 3}, "finite C"),
        ({"kernel": "poly", "degree": 900, "gamma": 9}, "degree=900"),
        ({"class_weight": {0: 0}}, "same class"),
    ],
)
def test_a_bad_fit_names_its_cause_and_keeps_the_last_model(options, message):
    X, y = problem(LSSVC)
    model = LSSVC().fit(X, y)
    before = model.decision_function(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(**options).fit(X, y)
    assert_array_equal(model.decision_function(X), before)


def test_a_missing_target_is_named_by_its_place():
    X, Y = rows_of("narrow", 9), np.ones((9, 3))
    Y[4, 2] = np.nan
    with pytest.raises(ValueError, match="NaN at row 4, column 2"):
        LSSVR().fit(X, Y)


def test_a_fit_too_large_for_memory_is_refused(set_memory):
    set_memory(8e9)
    with pytest.raises(ValueError, match=r"needs about 120.0 GB of memory for 100,000 rows"):
        LSSVR(n_centers=None).fit(np.zeros((100_000, 1)), np.zeros(100_000))


def test_an_interrupt_stops_the_factorisation_at_its_next_block(monkeypatch, request):
    # A background job starts with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    blocks, cholesky, threads = [], blas.cholesky, other_threads()

    def interrupted(block):
        blocks.append(len(block))
        _thread.interrupt_main()
        return cholesky(block)

    monkeypatch.setattr(blas, "cholesky", interrupted)
    with pytest.raises(KeyboardInterrupt):
        LSSVR().fit(*problem(LSSVR, 900))
    assert blocks == [256]
    assert other_threads(threads) <= threads


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "model",
    [
        LSSVC(),
        LSSVC(multiclass="ovo"),
        LSSVC(multiclass="ecoc", kernel="linear", n_vectors=9),
        LSSVR(kernel="linear"),
        LSSVR(robust="huber"),
    ],
    ids=str,
)
def test_models_save_load_and_pickle(model, form, tmp_path):
    X, y = problem(type(model), 60, 4)
    gramian.save(model := clone(model).fit(form(X), y), tmp_path / "model")
    for again in gramian.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(scores(again, X), scores(model, X))
        if isinstance(model, LSSVR):
            assert_array_equal(again.predict_interval(X), model.predict_interval(X))


@pytest.mark.parametrize(("machine", "name"), [(LSSVC, "code_"), (LSSVR, "_ridge")])
def test_a_model_whose_parts_disagree_is_not_saved(machine, name, tmp_path):
    model = machine().fit(*problem(machine, 30, 3))
    setattr(model, name, getattr(model, name)[1:])
    with pytest.raises(ValueError, match=r"do not fit together|wrong type, shape or value"):
        gramian.save(model, tmp_path / "model")
