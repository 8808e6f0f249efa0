"""The spaces that kernels live on."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geomatern import _native
from geomatern._keywords import FilePath
from geomatern._run import SILENT


@dataclass(frozen=True)
class Euclidean:
    """Flat space of `dim` dimensions. A point is its coordinates."""

    dim: int


@dataclass(frozen=True)
class Sphere:
    """The sphere with a surface of `dim` dimensions. A point is a unit vector of `dim + 1` numbers.

    `radius` is in the unit of the lengthscales, and does not change the length of the vectors.
    """

    dim: int = 2
    radius: float = 1.0

    @staticmethod
    def points(lon: ArrayLike, lat: ArrayLike) -> NDArray[np.float64]:
        """The unit vectors at some longitudes and latitudes, in degrees.

        >>> gm.Sphere.points([0, 0], [0, 90])
        array([[1., 0., 0.],
               [0., 0., 1.]])
        """
        both = np.broadcast_arrays(*(np.ma.filled(np.ma.asarray(part, float), np.nan) for part in (lon, lat)))
        return _native.unit_vectors(np.stack(both, axis=-1).reshape(-1, 2))


@dataclass(frozen=True, init=False)
class Torus:
    """A flat torus, or with one period a circle. A point is a coordinate for each period, in any turn.

    >>> season = gm.Matern(gm.Torus(365.25), lengthscale=30)
    >>> season([0], [365.25]).round(6)
    array([[1.]])
    """

    periods: tuple[float, ...]

    def __init__(self, periods: float | Sequence[float]) -> None:
        object.__setattr__(self, "periods", tuple(np.ravel(periods).astype(float).tolist()))


class Nodes:
    """A space that is made of nodes. It never changes, and keeps the eigenpairs that its kernels need."""

    _space: _native.Space

    def __len__(self) -> int:
        return self._space.kind()[1]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(<{len(self)} nodes>)"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Nodes) and self._space.json() == other._space.json()

    def __hash__(self) -> int:
        return hash(self._space.kind())

    @classmethod
    def _of(cls, space: _native.Space) -> Self:
        made = object.__new__(cls)
        made._space = space
        return made


class Surface(Nodes):
    """All the points of a mesh, each given by its x, y and z. `Mesh.surface` makes one."""


class Mesh(Nodes):
    """A surface of triangles. A point is the index of a vertex.

    `vertices` has a row of x, y and z (or x and y) for each, and `faces` a row of three indices, from 0.

    >>> square = gm.Mesh([[0, 0], [1, 0], [1, 1], [0, 1]], [[0, 1, 2], [0, 2, 3]])
    >>> gm.Matern(square)([0, 1], [0, 1, 2]).shape
    (2, 3)
    >>> gm.Matern(square.surface)([[0.5, 0.25, 0]]).shape
    (1, 1)
    """

    def __init__(self, vertices: ArrayLike, faces: ArrayLike) -> None:
        self._space = _native.Space.mesh(rows(vertices, 3), rows(faces, 3))

    @classmethod
    def read(cls, path: FilePath) -> Self:
        """Read an OBJ, OFF or PLY file. Vertices keep their order, and polygons are cut into triangles."""
        return cls._of(_native.Space.read_mesh(Path(path), SILENT))

    @property
    def vertices(self) -> NDArray[np.float64]:
        return np.array(json.loads(self._space.json())["mesh"]["vertices"], np.float64)

    @property
    def faces(self) -> NDArray[np.intp]:
        return np.array(json.loads(self._space.json())["mesh"]["faces"], np.intp)

    @property
    def surface(self) -> Surface:
        """The same mesh, with any point on it as a point. The field is linear in each triangle."""
        return Surface._of(self._space.surface())


class Graph(Nodes):
    """An undirected graph with weights, connected or not. A point is the index of a node.

    `adjacency` is a symmetric matrix, dense or from SciPy. The Laplacian is D - A, or if `normalised`, that
    divided by the roots of the degrees on both sides.

    >>> gm.Graph([[0, 2, 0], [2, 0, 1], [0, 1, 0]]) == gm.Graph.from_edges([0, 1], [1, 2], [2, 1])
    True
    """

    def __init__(self, adjacency: Any, *, normalised: bool = False) -> None:
        # SciPy comes with scikit-learn, and takes a while to import.
        from scipy.sparse import coo_array, issparse

        matrix = coo_array(adjacency if issparse(adjacency) else rows(adjacency, 2))
        if matrix.shape[0] != matrix.shape[-1]:
            raise ValueError(
                f"an adjacency matrix is square, not {matrix.shape}: for a list, use Graph.from_edges"
            )
        entries = rows(np.column_stack([matrix.row, matrix.col, matrix.data]), 3)
        self._space = _native.Space.graph(matrix.shape[0], entries, True, normalised)

    @classmethod
    def from_edges(
        cls,
        source: ArrayLike,
        target: ArrayLike,
        weight: ArrayLike = 1.0,
        *,
        nodes: int | None = None,
        normalised: bool = False,
    ) -> Self:
        """A graph from its edges, each given once. Parallel edges add. `nodes` may count isolated ones."""
        entries = rows(np.column_stack(np.broadcast_arrays(source, target, weight)), 3)
        return cls._of(_native.Space.graph(nodes, entries, False, normalised))


class PointCloud(Nodes):
    """Points that sample a manifold of `dim` dimensions, evenly or not. A point is the index of a row.

    Points are linked by exp(-distance² / 4 bandwidth²). The default bandwidth is about their spacing.

    >>> angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    >>> ring = gm.PointCloud(np.column_stack([np.cos(angles), np.sin(angles)]), dim=1)
    >>> np.allclose(gm.Matern(ring)(range(200)), gm.Matern(gm.Torus(2 * np.pi))(angles), atol=0.02)
    True
    """

    def __init__(self, points: ArrayLike, dim: int, *, bandwidth: float | None = None) -> None:
        self._space = _native.Space.cloud(rows(points, 1), dim, bandwidth, SILENT)


Space: TypeAlias = Euclidean | Sphere | Torus | Nodes


def native_space(space: Space) -> _native.Space:
    if isinstance(space, Nodes):
        return space._space
    if not isinstance(space, Euclidean | Sphere | Torus):
        raise TypeError(f"the space is Euclidean, Sphere, Torus, Mesh, Graph or PointCloud, not {space!r}")
    written = json.dumps({type(space).__name__.lower(): asdict(space)}, default=np.generic.item)
    try:
        return _native.Space(written)
    except ValueError as error:
        raise ValueError(f"{space} is no space: dimensions are whole numbers, and lengths finite") from error


def wrap_space(space: _native.Space) -> Space:
    name, _ = space.kind()
    for nodes in (Mesh, Surface, Graph, PointCloud):
        if name == nodes.__name__:
            return nodes._of(space)
    [(name, fields)] = json.loads(space.json()).items()
    plain: Space = {"euclidean": Euclidean, "sphere": Sphere, "torus": Torus}[name](**fields)
    return plain


def rows(points: ArrayLike, columns: int) -> NDArray[np.float64]:
    """Points as a matrix. A flat list is one point, or many if a point is one number."""
    array = np.asanyarray(points)
    if array.ndim > 2 or array.dtype.kind in "cmM":
        raise ValueError(f"points are rows of real numbers, not {array.ndim} dimensions of {array.dtype}")
    array = np.ma.filled(array.astype(np.float64, copy=False), np.nan)
    return array if array.ndim == 2 else array.reshape((-1, 1) if columns == 1 else (1, -1))
