"""Tori, meshes, graphs and point clouds."""

import pickle

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from sklearn.model_selection import cross_val_score

import geomatern as gm


def sheet(side):
    """The unit square, cut into triangles."""
    vertices = np.stack(np.meshgrid(*[np.linspace(0, 1, side)] * 2), axis=-1).reshape(-1, 2)
    corners = np.arange(side * side).reshape(side, side)[:-1, :-1].reshape(-1, 1)
    return vertices, np.vstack([corners + np.array(face) for face in ([0, 1, side], [1, side + 1, side])])


@pytest.mark.parametrize("normalised", [False, True])
def test_a_graph_kernel_is_a_power_of_its_laplacian(normalised, random):
    adjacency = np.triu(random.uniform(size=(12, 12)) * (random.uniform(size=(12, 12)) < 0.6), 1)
    adjacency += adjacency.T
    laplacian = scipy.sparse.csgraph.laplacian(adjacency, normed=normalised)
    power = scipy.linalg.fractional_matrix_power(np.eye(12) + laplacian * 4 / 3, -1.5)
    for matrix in (adjacency, scipy.sparse.csr_array(adjacency), scipy.sparse.coo_matrix(adjacency)):
        kernel = gm.Matern(gm.Graph(matrix, normalised=normalised), nu=1.5, lengthscale=2)
        np.testing.assert_allclose(kernel(np.arange(12)), power / power.diagonal().mean(), atol=1e-10)


@pytest.mark.parametrize("engine", ["exact", "features", "svgp"])
def test_a_field_on_a_mesh_is_learnt_and_pickles(engine, random):
    vertices, faces = sheet(15)
    mesh, truth = gm.Mesh(vertices, faces), np.sin(4 * vertices[:, 0]) * np.cos(3 * vertices[:, 1])
    seen = random.permutation(225)[:120]
    gp = gm.GaussianProcess(gm.Matern(mesh), engine=engine).fit(seen, random.normal(truth[seen], 0.05))
    mean, sd = gp.predict(np.arange(225), return_std=True)
    assert np.std(mean - truth) < 0.06
    assert np.mean(abs(mean - truth) < 2 * sd) > 0.9
    assert gp.kernel_.space == mesh
    np.testing.assert_allclose(pickle.loads(pickle.dumps(gp)).predict(np.arange(225)), mean, atol=1e-9)
    np.testing.assert_allclose(gp.sample(np.arange(9), count=4000).std(axis=1), sd[:9], rtol=0.1)


def test_points_of_a_surface_in_a_season_cross_validate(random):
    surface = gm.Mesh(*sheet(9)).surface
    X = random.uniform(size=(200, 4)) * [1, 1, 0, 3650]
    y = np.sin(3 * X[:, 0]) * np.cos(2 * np.pi * X[:, 3] / 365)
    kernel = gm.Matern(surface) * gm.Matern(gm.Torus(365), variance=1, from_column=3)
    assert cross_val_score(gm.GaussianProcess(kernel, noise_sd=0.02), X, y, cv=2).min() > 0.98


def test_a_mesh_is_read_from_a_file(tmp_path):
    (tmp_path / "square.obj").write_text("v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf 1 2 3 4\n")
    mesh = gm.Mesh.read(tmp_path / "square.obj")
    assert mesh == gm.Mesh([[0, 0], [1, 0], [1, 1], [0, 1]], [[0, 1, 2], [0, 2, 3]])
    assert (mesh.vertices.shape, mesh.faces.tolist()) == ((4, 3), [[0, 1, 2], [0, 2, 3]])


@pytest.mark.parametrize(
    ("attempt", "phrase"),
    [
        (lambda: gm.Mesh(np.eye(3), [[0, 1, 3]]), "face 0"),
        (lambda: gm.Mesh(np.eye(3), [[0, 1, 2], [0, 1, -1]]), "face 1"),
        (lambda: gm.Mesh(np.eye(4)[:, :3], [[0, 1, 2, 3]]), "triangle"),
        (lambda: gm.Graph([[0, 1], [0, 0]]), "symmetric"),
        (lambda: gm.Graph([[0, -1], [-1, 0]]), "from 0 to 1"),
        (lambda: gm.Graph(np.ones((5, 2))), "from_edges"),
        (lambda: gm.Graph.from_edges([0.5], [1]), "edge 0"),
        (lambda: gm.Matern(gm.Graph(np.ones((3, 3))))([0, 3]), "no node 3"),
        (lambda: gm.Matern(gm.Torus([1, 0])), "period"),
        (lambda: gm.PointCloud(np.eye(3), dim=4), "dimensions"),
    ],
)
def test_faults_are_named(attempt, phrase):
    with pytest.raises(ValueError, match=phrase):
        attempt()
