"""Kernels, features and prior draws, against reference values and identities."""

import json
import pickle

import numpy as np
import pytest
from sklearn.gaussian_process import kernels

import geomatern as gm
from support import ROOT, unit_vectors

PLANE = gm.Matern(gm.Euclidean(2), lengthscale=0.7, variance=2)


@pytest.mark.parametrize("dim", [2, 3])
def test_spheres_have_the_reference_values(dim):
    for case in json.loads((ROOT / f"crates/core/tests/reference/sphere{dim}.json").read_text())["cases"]:
        kernel = gm.Matern(gm.Sphere(dim), nu=float(case["nu"]), lengthscale=case["lengthscale"])
        points = np.pad([[1, 0], [np.cos(case["angle"]), np.sin(case["angle"])]], [(0, 0), (0, dim - 1)])
        assert kernel(points)[0, 1] == pytest.approx(case["value"], abs=1e-10), case


@pytest.mark.parametrize("dim", [1, 4, 9])
def test_any_sphere_has_its_eigen_series(dim, random):
    a, b = unit_vectors(random, 7, dim), unit_vectors(random, 5, dim)
    z, total, norm, multiplicity = a @ b.T, 0, 0, 1
    before, polynomial = np.zeros_like(z), np.ones_like(z)
    for n in range(400):
        weight = multiplicity * (1 + n * (n + dim - 1) * 0.8**2 / 7) ** (-3.5 - dim / 2)
        total, norm = total + weight * polynomial, norm + weight
        following = ((2 * n + dim - 1) * z * polynomial - n * before) / (n + dim - 1) if n else z
        before, polynomial = polynomial, following
        multiplicity *= (2 * n + dim + 1) * (n + dim - 1) / ((2 * n + dim - 1) * (n + 1)) if n else dim + 1
    kernel = gm.Matern(gm.Sphere(dim, radius=10), nu=3.5, lengthscale=8, variance=3)
    np.testing.assert_allclose(kernel(a, b), 3 * total / norm, atol=1e-10)


@pytest.mark.parametrize("nu", [0.5, 0.8, 1.5, 4, np.inf])
def test_flat_kernels_and_their_algebra_match_scikit_learn(nu, random):
    a, b = random.normal(size=(150, 3)), random.normal(size=(131, 3))
    space = gm.Matern(gm.Euclidean(2), nu=nu, axes=[(2, [1, 0]), (0.5, [0, 1])], variance=3)
    time = gm.Matern(gm.Euclidean(1), nu=0.5, from_column=2)
    expected = 3 * kernels.Matern([2, 0.5], nu=nu)(a[:, :2], b[:, :2])
    expected = expected * kernels.Matern(1, nu=0.5)(a[:, 2:], b[:, 2:]) + kernels.Matern(4, nu=1.5)(a, b)
    kernel = space * time + gm.Matern(gm.Euclidean(3), lengthscale=4)
    np.testing.assert_allclose(kernel(a, b), expected, atol=1e-10)
    np.testing.assert_allclose([length for length, _ in space.axes], [2, 0.5])


def test_any_array_of_points_will_do(random):
    points = random.normal(size=(20, 2)).astype(np.float32)
    expected = PLANE(points.astype(float))
    spaced = np.repeat(points.astype(float), 2, axis=1)[:, ::2]
    packed = np.zeros(20, [("flag", "u1"), ("point", "f8", 2)])
    packed["point"] = points
    for form in (
        points,
        points.tolist(),
        np.asfortranarray(points, float),
        spaced,
        packed["point"],
        points.astype(">f8"),
    ):
        assert (PLANE(form) == expected).all()
    assert (PLANE(points[3], points) == expected[3:4]).all()
    assert PLANE(points[:0], points).shape == (0, 20)


def test_a_kernel_shows_itself_and_pickles():
    kernel = (PLANE + gm.Matern(gm.Euclidean(2), nu=np.inf)) * gm.Matern(gm.Sphere(1, 2), from_column=2)
    assert eval(repr(kernel), {name: getattr(gm, name) for name in gm.__all__} | {"inf": np.inf}) == kernel
    assert pickle.loads(pickle.dumps(kernel)) == kernel != PLANE
    assert kernel.parts[0].parts[0].lengthscale == 0.7


@pytest.mark.parametrize(
    ("kind", "lengthscale", "tolerance"),
    [("auto", 0.5, 0.05), ("fourier", 0.1, 0.05), ("gegenbauer", 0.5, 0.05), ("harmonic", 0.5, 1e-4)],
)
def test_features_approach_their_kernel(kind, lengthscale, tolerance, random):
    kernel, points = gm.Matern(gm.Sphere(), nu=2.5, lengthscale=lengthscale), unit_vectors(random, 40)
    features = pickle.loads(pickle.dumps(gm.Features(kernel, 20_000, kind=kind)))
    psi = features(points)
    assert psi.shape == (40, len(features))
    np.testing.assert_allclose(psi @ psi.T, kernel(points), atol=tolerance)


@pytest.mark.parametrize(("extra", "count"), [(0, 20_000), (6000, 600)])
def test_prior_draws_have_the_kernel_as_covariance(extra, count, random):
    points = random.normal(size=(8 + extra, 2))
    points[1] = points[0]
    draws = PLANE.sample(points, count, seed=1)[:8]
    np.testing.assert_allclose(draws @ draws.T / count, PLANE(points[:8]), atol=4 * 2 * (2 / count) ** 0.5)
    np.testing.assert_allclose(draws[0], draws[1], atol=1e-4)


def test_the_seed_decides_the_draws():
    first, again, other = (PLANE.sample([[0, 0]], 3, seed=seed) for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).all()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: gm.Matern(gm.Sphere(), lengthscale=-1), ValueError, "lengthscale"),
        (lambda: gm.Matern(gm.Sphere(), nu=np.nan), ValueError, "nu"),
        (lambda: gm.Matern(gm.Sphere(0)), ValueError, "1 to 500 dimensions"),
        (lambda: gm.Matern(gm.Euclidean(-1)), ValueError, "dim"),
        (lambda: gm.Matern("sphere"), TypeError, "Sphere"),
        (lambda: gm.Matern(gm.Sphere())([[10, 50]]), ValueError, "unit vector"),
        (lambda: gm.Matern(gm.Sphere())([[1, 1, 1]]), ValueError, "unit vectors"),
        (lambda: gm.Sphere.points(10, 120), ValueError, "swapped"),
        (lambda: PLANE(np.zeros((4, 3))), ValueError, "reads 2 columns"),
        (lambda: PLANE([[0, np.nan]]), ValueError, "NaN"),
        (lambda: PLANE(np.ma.masked_equal([[0, -999]], -999)), ValueError, "NaN"),
        (lambda: PLANE(np.zeros((5_000_000, 2))), MemoryError, "GB of memory"),
        (lambda: PLANE.sample([[0, 0]], 10**12), ValueError, "GB of memory"),
        (lambda: PLANE.sample([[0, 0]], -1), OverflowError, "count"),
        (lambda: PLANE + 1, TypeError, "unsupported"),
        (lambda: gm.Features(PLANE, 100, kind="harmonic"), ValueError, "on a sphere"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
