"""A coarse stand-in for a scan whose shape is fitted, by vertex clustering (Rossignac and Borrel).

The fit's photos are small, so it could tell no finer detail. The scan keeps its own, and follows.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..model.scene import Array, Mesh
from ..tracing.deformable import DeformableMesh
from ..tracing.geometry import area_vectors

MOST_TRIANGLES, FEWEST_TRIANGLES = 40_000, 200
"""About, for all meshes together. One whose share would be below the second stays as it is."""
RELAXATIONS = 4


class Proxy:
    def __init__(self, meshes: Sequence[Mesh], chosen: Sequence[int]) -> None:
        self.meshes = list(meshes)
        self._clusters: dict[int, _Clusters] = {}
        share = MOST_TRIANGLES / sum(len(meshes[index].triangles) for index in chosen)
        for index in chosen if share < 1 / 2 else ():
            if (wanted := share * len(meshes[index].triangles)) > FEWEST_TRIANGLES:
                self._clusters[index] = _Clusters(meshes[index], wanted)
                self.meshes[index] = self._clusters[index].coarse

    def followed(self, moved: Sequence[Mesh]) -> tuple[Mesh, ...]:
        """The original meshes, deformed as the stand-ins have been."""
        return tuple(
            self._clusters[index].followed(mesh) if index in self._clusters else mesh
            for index, mesh in enumerate(moved)
        )


class _Clusters:
    def __init__(self, mesh: Mesh, triangles: float) -> None:
        self._fine = DeformableMesh([mesh], [0])
        points, faces = self._fine.start, self._fine.faces
        area = np.linalg.norm(area_vectors(points[faces]), axis=1).sum()
        self._cluster = _connected(np.floor(points / np.sqrt(2 * area / triangles)), faces)
        corners = self._cluster[faces]
        kept = (corners != np.roll(corners, 1, axis=1)).all(axis=1)
        names = "normals", "tangents", "uvs", "materials", "bake_uvs"
        coarse = replace(
            mesh,
            vertices=_relaxed(_means(self._cluster, points), corners[kept]).astype(np.float32),
            triangles=corners[kept].astype(np.uint32),
            **{name: own[kept] for name in names if (own := getattr(mesh, name)) is not None},
        )
        self.coarse = replace(coarse, normals=DeformableMesh([coarse], [0]).smooth_normals())

    def followed(self, moved: Mesh) -> Mesh:
        """Each cluster moves affinely, and diffusion takes out the steps between them."""
        points, moves = self.coarse.vertices, moved.vertices - self.coarse.vertices
        rates = _gradients(points, self.coarse.triangles, moves)[self._cluster]
        offsets, faces = self._fine.start - points[self._cluster], self._fine.faces
        moves = moves[self._cluster] + np.einsum("na,nab->nb", offsets, rates)
        for _ in range(len(moves) // len(points) // 2):
            means = np.mean([moves[corner] for corner in faces.T], axis=0)
            moves = _means(faces.ravel(), means.repeat(3, axis=0), len(moves))
        return self._fine.moved(self._fine.start + moves)[0]


def _connected(cells: Array, faces: Array) -> Array:
    """Numbers for the vertices, alike where edges join them within a cell of the grid.

    So the two sides of a thin part stay apart.
    """
    one, other = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
    inside = np.all([axis[one] == axis[other] for axis in cells.T], axis=0)
    one, other, labels = one[inside], other[inside], np.arange(len(cells))
    while (apart := labels[one] != labels[other]).any():
        ends = labels[one[apart]], labels[other[apart]]
        np.minimum.at(labels, np.maximum(*ends), np.minimum(*ends))
        labels = labels[labels[labels]]
    return np.asarray(np.unique(labels, return_inverse=True)[1])


def _relaxed(points: Array, faces: Array) -> Array:
    """Slid along the surface toward their neighbours' middle, which unfolds slivers.

    Those on a border stay.
    """
    each, ahead, behind = (np.roll(faces, step, axis=1).ravel() for step in range(3))
    inner = np.bincount(each, ahead - behind, len(points)) == 0
    for _ in range(RELAXATIONS):
        normals = _means(each, area_vectors(points[faces]).repeat(3, axis=0), len(points))
        normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-30)
        slide = _means(each, points[ahead] - points[each], len(points)) * inner[:, None]
        points = points + slide - normals * (slide * normals).sum(axis=1, keepdims=True)
    return points


def _gradients(points: Array, faces: Array, values: Array) -> Array:
    """(points, 3, 3): of vectors along the surface, by least squares over each point's edges."""
    each, ahead = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
    edges, changes = points[ahead] - points[each], values[ahead] - values[each]
    squares, products = (
        _means(each, (edges[:, :, None] * x[:, None]).reshape(-1, 9), len(points)).reshape(-1, 3, 3)
        for x in (edges, changes)
    )
    return np.asarray(np.linalg.pinv(squares, rcond=0.03, hermitian=True) @ products)


def _means(groups: Array, rows: Array, count: int = 0) -> Array:
    sums = np.stack([np.bincount(groups, column, count) for column in rows.T], axis=1)
    return np.asarray(sums / np.bincount(groups, minlength=count).clip(1)[:, None])
