"""The estimator, against scikit-learn's checks and its dense solver."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import geomatern as gm
from support import rms, unit_vectors

ENGINES = ["exact", "vecchia", "features", "svgp"]
KERNEL = gm.Matern(gm.Euclidean(2), nu=1.5, lengthscale=0.8, variance=2)


@parametrize_with_checks([gm.GaussianProcess(), gm.GaussianProcess(engine="vecchia", noise_sd=0.1)])
def test_scikit_learn_accepts_it(estimator, check):
    check(estimator)


def measure(random, count):
    X = random.uniform(0, 3, (count, 2))
    return X, 5 + np.sin(2 * X[:, 0]) * np.cos(X[:, 1]) + random.normal(0, 0.1, count)


def test_given_parameters_give_the_dense_answer(random):
    (X, y), at = measure(random, 60), random.uniform(0, 3, (30, 2))
    ours = gm.GaussianProcess(KERNEL, noise_sd=0.1, mean=0).fit(X, y)
    theirs = GaussianProcessRegressor(2 * kernels.Matern(0.8, nu=1.5), alpha=0.01, optimizer=None)
    for option in ("return_std", "return_cov"):
        expected = theirs.fit(X, y).predict(at, **{option: True})
        for got, wanted in zip(ours.predict(at, **{option: True}), expected, strict=True):
            np.testing.assert_allclose(got, wanted, atol=1e-9)
    assert ours.log_marginal_likelihood(X, y) == pytest.approx(theirs.log_marginal_likelihood_value_)
    mean, sd = theirs.fit(X[1:], y[1:]).predict(X[:1], return_std=True)
    np.testing.assert_allclose(np.array(ours.leave_one_out(X, y))[:, 0], [mean[0], np.hypot(sd[0], 0.1)])


def test_what_is_left_out_is_fitted(random):
    X = unit_vectors(random, 1500, dim=3)
    truth = gm.Matern(gm.Sphere(3), nu=2.5, lengthscale=0.5, variance=4)
    y = 100 + np.linalg.cholesky(truth(X) + 0.09 * np.eye(1500)) @ random.normal(size=1500)
    kernel = gm.Matern(gm.Sphere(3), nu=2.5)
    gp = gm.GaussianProcess(kernel).fit(X, y)
    fitted = [gp.kernel_.lengthscale, gp.kernel_.variance**0.5, gp.noise_sd_]
    np.testing.assert_allclose(fitted, [0.5, 2, 0.3], rtol=0.2)
    assert (gp.mean_, gp.kernel_.nu, kernel.lengthscale) == (pytest.approx(100, abs=1.5), 2.5, 1)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_point_is_the_same_alone_in_a_batch_and_after_pickling(engine, random):
    gp = gm.GaussianProcess(KERNEL, engine=engine, features=128).fit(*measure(random, 300))
    at = random.uniform(0, 3, (400, 2))
    batch = gp.predict(at, return_std=True)
    assert gp.engine_ == engine
    assert rms(batch[0] - 5 - np.sin(2 * at[:, 0]) * np.cos(at[:, 1])) < 0.1
    np.testing.assert_allclose(gp.predict(at[7:8], return_std=True), np.array(batch)[:, 7:8], atol=1e-10)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(gp)).predict(at, return_std=True), batch)


@pytest.mark.parametrize(
    ("engine", "rows", "count"), [*((e, 80, 8000) for e in ENGINES), ("vecchia", 6100, 60)]
)
def test_posterior_draws_have_the_predicted_moments(engine, rows, count, random):
    gp = gm.GaussianProcess(KERNEL, noise_sd=0.3, engine=engine, features=16, neighbours=30)
    at = np.vstack([random.uniform(0, 3, (60, 2)), [[50, 50]]])
    mean, sd = gp.fit(*measure(random, rows)).predict(at, return_std=True)
    scores = (gp.sample(at, count, seed=2) - mean[:, None]) / sd[:, None]
    np.testing.assert_allclose(scores.mean(axis=1), 0, atol=4.5 / count**0.5)
    np.testing.assert_allclose(scores.std(axis=1), 1, atol=4.5 / (2 * count) ** 0.5)
    assert rms(scores) == pytest.approx(1, abs=0.06)


def test_posterior_draws_are_joint(random):
    gp, at = gm.GaussianProcess(KERNEL, noise_sd=0.3).fit(*measure(random, 6)), random.uniform(0, 9, (12, 2))
    covariance = gp.predict(at, return_cov=True)[1]
    np.testing.assert_allclose(np.cov(gp.sample(at, 40_000)), covariance, atol=0.03 * covariance.max())


def test_inducing_points_get_the_lengthscale_that_they_can_span(random):
    X = random.uniform(0, 3, (6000, 2))
    y = np.sin(2 * X[:, 0]) * np.cos(X[:, 1]) + 0.3 * np.sin(25 * X[:, 0]) * np.sin(21 * X[:, 1])
    y += random.normal(0, 0.02, len(y))
    train, settings = (X[:5000], y[:5000]), {"engine": "svgp", "features": 40}
    dense = gm.GaussianProcess(gm.Matern(gm.Euclidean(2), nu=2.5)).fit(*train)
    held = gm.GaussianProcess(dense.kernel_, noise_sd=dense.noise_sd_, **settings).fit(*train)
    suited = gm.GaussianProcess(dense.kernel, **settings).fit(*train)
    mean, sd = suited.predict(X[5000:], return_std=True)
    # The fine waves, which 40 points cannot hold, have a standard deviation of 0.15.
    assert rms(mean - y[5000:]) < min(0.16, rms(held.predict(X[5000:]) - y[5000:]))
    assert rms((mean - y[5000:]) / np.hypot(sd, suited.noise_sd_)) == pytest.approx(1, abs=0.25)


def test_a_network_is_an_engine_too(random):
    gp = gm.GaussianProcess(engine="drf", features=64, width=16, members=2, trials=0).fit(
        *measure(random, 500)
    )
    at, values = measure(random, 100)
    assert gp.score(at, values) > 0.9
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(gp)).predict(at), gp.predict(at))
    with pytest.raises(ValueError, match="no posterior to draw from"):
        gp.sample(at)


def test_it_takes_part_in_a_search(random):
    X, y = measure(random, 100)
    choices = [gm.Matern(gm.Euclidean(2), lengthscale=length) for length in (0.01, 1)]
    search = GridSearchCV(gm.GaussianProcess(), {"kernel": choices}).fit(
        pd.DataFrame(X, columns=["a", "b"]), y
    )
    assert search.best_params_["kernel"] == choices[1]


def test_mistakes_are_named(random):
    X, y = measure(random, 20)
    with pytest.raises(ValueError, match="NaN"):
        gm.GaussianProcess().fit(X, np.ma.masked_greater(y, 5))
    with pytest.raises(ValueError, match=r"row 0 .* and row 1 .* different values at one place"):
        gm.GaussianProcess(noise_sd=0).fit(X[[0, 0, 1]], y[:3])
    with pytest.raises(TypeError, match="geomatern's"):
        gm.GaussianProcess(kernels.RBF()).fit(X, y)
    with pytest.raises(ValueError, match="GB of memory"):
        gm.GaussianProcess(engine="exact").fit(*measure(random, 30_000))
    with pytest.raises(ValueError, match="GB of memory"):
        gm.GaussianProcess().fit(X, y).predict(np.zeros((30_000, 2)), return_cov=True)
