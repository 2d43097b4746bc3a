import numpy as np
import pandas as pd
import pytest
from scipy import ndimage, sparse
from scipy.signal import savgol_filter
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.utils.estimator_checks import parametrize_with_checks

import gramian
from gramian import SpectraFeatures
from gramian.features.spectra import find_spectra


def spectra(n_bands=200, width=15.0, noise=1e-4, baseline=0.3, seed=0, n_rows=60):
    """Mixtures of Lorentzian peaks, with scatter and a sloping baseline."""
    rng, places = np.random.default_rng(seed), np.arange(n_bands)
    peaks = 1 / (1 + ((places - rng.uniform(0, n_bands, (8, 1))) / width) ** 2)
    mixed = rng.uniform(0.3, 1, (n_rows, 8)) @ peaks * rng.uniform(0.8, 1.2, (n_rows, 1))
    lines = rng.random((n_rows, 2)) @ [np.ones(n_bands), places / n_bands]
    return mixed + baseline * lines + noise * rng.normal(size=mixed.shape)


@pytest.mark.parametrize(
    ("derivative", "window", "degree"), [(1, 11, 2), (2, 11, 2), (1, 3, 1), (2, 25, 4), (1, 41, 3)]
)
def test_derivatives_are_scipys(derivative, window, degree):
    X = spectra(41, 3)
    got = SpectraFeatures(derivative=derivative, window=window, degree=degree).fit_transform(X)
    np.testing.assert_allclose(got, savgol_filter(X, window, degree, derivative), atol=1e-9)


@pytest.mark.parametrize("scatter", [None, "snv", "msc"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_steps_match_a_plain_version_in_order(scatter, form):
    X, new, bands = spectra(), spectra(seed=1), np.r_[5:60, 90:180]
    model = SpectraFeatures(scatter, detrend=2, derivative=1, bands=bands).fit(form(X))
    expected = []
    for row in new[:, bands]:
        slope, offset = np.polyfit(X[:, bands].mean(axis=0), row, 1)
        shift, scale = {None: (0, 1), "snv": (row.mean(), row.std()), "msc": (offset, slope)}[
            scatter
        ]
        fixed = (row - shift) / scale
        trend = np.polyval(np.polyfit(bands, fixed, 2), bands)
        expected.append(savgol_filter(fixed - trend, 11, 2, 1))
    np.testing.assert_allclose(model.transform(form(new)), expected, atol=1e-9)
    np.testing.assert_array_equal(new, spectra(seed=1))
    assert (model.map_.n_inputs, model.map_.n_outputs) == (200, len(bands))


def test_msc_brings_a_scattered_mean_spectrum_back():
    X = spectra()
    mean = X.mean(axis=0, keepdims=True)
    np.testing.assert_allclose(SpectraFeatures("msc").fit(X).transform(3 * mean - 2), mean)


@pytest.mark.parametrize("scatter", ["snv", "msc"])
def test_constant_rows_stay_constant(scatter):
    flat = np.array([[0.0], [0.1], [1e9 / 3]]) * np.ones(200)
    for training in spectra(), flat:
        got = SpectraFeatures(scatter).fit(training).transform(flat)
        level = training.mean() if scatter == "msc" else 0
        np.testing.assert_allclose(got, level, atol=1e-5)


def test_bands_keep_their_names():
    frame = pd.DataFrame(np.eye(3), columns=["900", "910", "920"])
    model = SpectraFeatures(bands=[0, 2]).set_output(transform="pandas")
    pd.testing.assert_frame_equal(model.fit_transform(frame), frame[["900", "920"]])


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"scatter": "emsc"}, "'scatter' parameter"),
        ({"window": 4}, "odd integer"),
        ({"derivative": 3}, "0, 1 or 2"),
        ({"derivative": 2, "degree": 1}, "at least derivative"),
        ({"derivative": 1, "window": 31}, "needs 31 bands"),
        ({"detrend": 29}, "needs 31 bands"),
        ({"bands": [3, 30]}, "from 0 to 29"),
        ({"bands": [3, 2]}, "rising order"),
        ({"bands": [0.5]}, "list of positions"),
    ],
)
def test_bad_settings_are_named(settings, words):
    with pytest.raises(ValueError, match=words):
        SpectraFeatures(**settings).fit(spectra(30))


@parametrize_with_checks([SpectraFeatures(), SpectraFeatures("msc")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


KINDS = {
    "near infrared": {},
    "few bands": {"n_bands": 40, "width": 4},
    "noisy": {"noise": 0.1},
    "raman": {"n_bands": 1000, "width": 2, "noise": 0.02, "baseline": 0},
    "fluorescent": {"n_bands": 1000, "width": 2, "noise": 0.05, "baseline": 5},
    "few rows": {"n_rows": 12},
}


@pytest.mark.parametrize("kind", KINDS)
def test_spectra_are_found_among_other_measurements(kind):
    for seed in range(5):
        X, rng = spectra(**KINDS[kind], seed=seed), np.random.default_rng(seed)
        n_rows, width = X.shape
        before = rng.normal([50, 7, 300], [10, 1, 40], (n_rows, 3))
        assert find_spectra(X) == slice(0, width)
        assert find_spectra(np.c_[before, X, 20 + rng.random(n_rows)]) == slice(3, 3 + width)


def test_a_join_of_detectors_a_spike_and_a_gap_do_not_hide_spectra():
    X = spectra()
    X[:, 40:] += 1
    X[3, 100], X[4, 7] = 1e4, np.nan
    assert find_spectra(X) == slice(0, 200)


def test_other_tables_are_not_spectra():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(200, 120))
    tables = {
        "measurements": load_breast_cancer().data,
        "small digits": load_digits().data,
        "digits": gramian.datasets.load_digits().X,
        "photographs": ndimage.gaussian_filter(noise.reshape(-1, 10, 12), (0, 2, 2)),
        "embeddings": noise + rng.normal(size=120),
        "components": noise / np.arange(1, 121),
        "one factor": 0.05 * noise + rng.normal(size=(200, 1)),
        "shuffled bands": spectra()[:, rng.permutation(200)],
        "rising means": noise + np.arange(120),
        "indicators": np.eye(40)[rng.integers(40, size=200)],
        "constant": np.ones((20, 50)),
        "one row": spectra()[:1],
    }
    assert not [name for name, X in tables.items() if find_spectra(X.reshape(len(X), -1))]
