"""Finding the mesh that a reconstruction's points lie on, whatever importers have done to it."""

from itertools import permutations, product

import bpy
import numpy as np

from ..capture.poses import rigid
from ..model.scene import Array
from .startup import is_startup_cube

PROBES, MOST_MESHES, ROUNDS = 100, 8, 12
CLEARLY_NEARER = 0.6
"""A less likely placement must bring the points this much nearer, as a mesh may be symmetric."""
ON_SURFACE = 0.01
"""Of the points' spread: how near a quarter of them must be. The rest may be the background."""


def register(context: bpy.types.Context, points: Array) -> tuple[bpy.types.Object | None, Array]:
    """The mesh, and the matrix from the points' space to its own.

    Without any points, the scene's only mesh is taken to be where it was reconstructed.
    """
    meshes = [o for o in context.scene.objects if o.type == "MESH" and o.visible_get()]
    meshes = [obj for obj in meshes if not is_startup_cube(obj)]
    meshes = sorted(
        (o for o in meshes if o.data.polygons and o.matrix_world.determinant()),
        key=lambda o: -len(o.data.polygons),
    )
    surfaces = [_Surface(obj, points[:: len(points) // PROBES + 1]) for obj in meshes[:MOST_MESHES]]
    if len(points) < 4 or not surfaces:
        return (meshes[0], _to_local(meshes[0])) if len(meshes) == 1 else (None, np.eye(4))
    near = ON_SURFACE * _spread(points)
    # Importers turn the axes in the object or in its vertices, and Apply moves one to the other.
    baked = [(s, frame @ turn) for turn in _turns() for s in surfaces for frame in s.frames]
    best = _likeliest(baked, near)
    if best[0].gap(best[1]) > near:
        largest = surfaces[0]
        slid = [(largest, largest.refined(largest.centred(turn))) for turn in _turns()]
        best = _likeliest([best, *slid], near)
    surface, matrix = best
    return (surface.obj, matrix) if surface.gap(matrix) < 3 * near else (None, np.eye(4))


class _Surface:
    def __init__(self, obj: bpy.types.Object, points: Array) -> None:
        self.obj, self.points, self.frames = obj, points, (_to_local(obj), np.eye(4))

    def gap(self, matrix: Array) -> float:
        """In the points' units."""
        moved, nearest, _ = self._nearest(matrix)
        gaps = np.linalg.norm((nearest - moved) @ np.linalg.pinv(matrix[:3, :3]).T, axis=1)
        return float(np.quantile(gaps, 0.25))

    def centred(self, turn: Array) -> Array:
        """With the points' middle and spread brought to those of the vertices."""
        own = self.obj.data.vertices
        vertices = np.array([own[k].co for k in range(0, len(own), len(own) // 1000 + 1)])
        matrix = turn.copy()
        matrix[:3, :3] *= _spread(vertices) / _spread(self.points)
        matrix[:3, 3] = np.median(vertices, axis=0) - matrix[:3, :3] @ np.median(
            self.points, axis=0
        )
        return matrix

    def refined(self, matrix: Array) -> Array:
        """By point-to-plane ICP for a similarity, with Cauchy's weights."""
        for _ in range(ROUNDS):
            moved, nearest, normals = self._nearest(matrix)
            arms, gaps = (
                moved - (middle := np.median(moved, axis=0)),
                ((nearest - moved) * normals).sum(axis=1),
            )
            roots = (1 + (gaps / (2 * np.median(np.abs(gaps)) + 1e-12)) ** 2) ** -0.5
            columns = np.column_stack(
                [np.cross(arms, normals), normals, (arms * normals).sum(axis=1)]
            )
            step = np.linalg.lstsq(columns * roots[:, None], gaps * roots, rcond=1e-3)[0]
            motion = rigid(step[:6])
            motion[:3, :3] *= np.exp(step[6].clip(-0.2, 0.2))
            motion[:3, 3] += middle - motion[:3, :3] @ middle
            matrix = motion @ matrix
        return matrix

    def _nearest(self, matrix: Array) -> tuple[Array, Array, Array]:
        """The points under this matrix, the nearest places on the surface, and their normals."""
        moved = self.points @ matrix[:3, :3].T + matrix[:3, 3]
        hits = np.array([self.obj.closest_point_on_mesh(point)[1:3] for point in moved])
        return moved, hits[:, 0], hits[:, 1]


def _likeliest(placements: list[tuple[_Surface, Array]], near: float) -> tuple[_Surface, Array]:
    """They come in the order of their odds."""
    gaps = np.array([surface.gap(matrix) for surface, matrix in placements]) + near / 100
    return placements[int(np.argmax(gaps * CLEARLY_NEARER <= gaps.min()))]


def _turns() -> list[Array]:
    """The 24 that swap axes. First none, then those about X, as between Y and Z up."""
    turns = (
        np.eye(4)[[*order, 3]] * (*signs, 1)
        for order, signs in product(permutations(range(3)), product((1, -1), repeat=3))
    )
    return sorted((t for t in turns if np.linalg.det(t) > 0), key=lambda t: (-t[0, 0], -t.trace()))


def _to_local(obj: bpy.types.Object) -> Array:
    return np.linalg.inv(np.array(obj.matrix_world, float))


def _spread(points: Array) -> float:
    return float(np.median(np.linalg.norm(points - np.median(points, axis=0), axis=1))) + 1e-12
