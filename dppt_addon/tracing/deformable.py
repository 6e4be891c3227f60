"""The meshes that may change, as one welded surface, with normals that follow their vertices."""

from collections.abc import Sequence
from dataclasses import replace

import drjit as dr
import mitsuba as mi
import numpy as np

from ..model.scene import Array, Mesh
from .shape_derivative import CORNER_FLOATS
from .table import read_packet
from .transfer import download_columns, upload, upload_columns


class DeformableMesh:
    def __init__(self, meshes: Sequence[Mesh], chosen: Sequence[int]) -> None:
        self.meshes, self.chosen = tuple(meshes), chosen
        self._welds: list[Array] = []
        parts: list[Array] = []
        faces = []
        for mesh in (meshes[index] for index in chosen):
            points, weld = np.unique(mesh.vertices, axis=0, return_inverse=True)
            self._welds.append(weld.ravel() + sum(len(part) for part in parts))
            parts.append(points)
            faces.append(self._welds[-1][mesh.triangles])
        self.start, self.faces = np.concatenate(parts), np.concatenate(faces).astype(np.uint32)
        firsts = np.cumsum([0, *(len(mesh.triangles) for mesh in meshes)])
        self.triangles = np.concatenate([np.arange(*firsts[k : k + 2]) for k in chosen])
        """The scene's index of each face."""
        self.face_of = np.zeros(firsts[-1], np.uint32)
        self.face_of[self.triangles] = 1 + np.arange(len(self.faces))
        """For each of the scene's triangles, 1 more than its face, or 0 if it stays as it is."""
        self._corners = upload_columns(self.faces)

        own = np.concatenate([meshes[index].normals for index in chosen])
        self._own = [mi.Vector3f(upload_columns(own[:, k])) for k in range(3)]
        flat, smooth = self._normals(self._upload(self.start))
        self._flat = [dr.dot(n, flat - s) > 1e-4 for n, s in zip(self._own, smooth, strict=True)]
        self._custom = [
            n - dr.select(f, flat, s) for n, f, s in zip(self._own, self._flat, smooth, strict=True)
        ]
        dr.eval(self._flat, self._custom)

    def positions(self, meshes: Sequence[Mesh]) -> Array:
        """Of the welded vertices, in the same meshes with other vertices."""
        found = self.start.copy()
        for index, weld in zip(self.chosen, self._welds, strict=True):
            found[weld] = meshes[index].vertices
        return found

    def moved(self, positions: Array) -> tuple[Mesh, ...]:
        """All of the scene's meshes."""
        columns = [part for normal in self._shading(self._upload(positions)) for part in normal]
        normals, meshes = download_columns(columns).reshape(-1, 3, 3), list(self.meshes)
        for index, weld in zip(self.chosen, self._welds, strict=True):
            mesh = meshes[index]
            own, normals = normals[: len(mesh.triangles)], normals[len(mesh.triangles) :]
            tangents = mesh.tangents.copy()
            along = tangents[..., :3]
            along -= own * (own * along).sum(axis=2, keepdims=True)
            along /= np.linalg.norm(along, axis=2, keepdims=True).clip(1e-20)
            vertices = positions[weld].astype(np.float32)
            meshes[index] = replace(mesh, vertices=vertices, normals=own, tangents=tangents)
        return tuple(meshes)

    def smooth_normals(self) -> Array:
        """For each corner of the faces at the start, whatever the artist's are."""
        smooth = self._normals(self._upload(self.start))[1]
        return download_columns([part for normal in smooth for part in normal]).reshape(-1, 3, 3)

    def blank(self) -> mi.Float:
        return dr.zeros(mi.Float, len(self.face_of) * CORNER_FLOATS)

    def chain(self, positions: Array, gradient: mi.Float) -> Array:
        """From the gradient by the triangles' rows to that by the positions."""
        attached = self._upload(positions)
        dr.enable_grad(attached)
        numbers = iter(read_packet(gradient, upload(self.triangles), True, CORNER_FLOATS))
        corners = [dr.gather(mi.Vector3f, attached, corner) for corner in self._corners]
        total = mi.Float(0)
        for first, second, third in (corners, self._shading(attached)):
            for column in (first, second - first, third - first):
                total += sum(part * next(numbers) for part in column)
        dr.backward(total)
        return np.nan_to_num(download_columns(dr.grad(attached)), posinf=0, neginf=0)

    @staticmethod
    def _upload(positions: Array) -> mi.Vector3f:
        return mi.Vector3f(upload_columns(positions))

    def _shading(self, positions: mi.Vector3f) -> list[mi.Vector3f]:
        """For each corner. What the artist's normals have besides flat or smooth is kept."""
        flat, smooth = self._normals(positions)
        parts = zip(self._flat, smooth, self._custom, strict=True)
        return [_unit(dr.select(is_flat, flat, own) + custom) for is_flat, own, custom in parts]

    def _normals(self, positions: mi.Vector3f) -> tuple[mi.Vector3f, list[mi.Vector3f]]:
        """The faces', and at each corner its vertex's, weighted by angle as in Blender."""
        corners = [dr.gather(mi.Vector3f, positions, corner) for corner in self._corners]
        flat = _unit(dr.cross(corners[1] - corners[0], corners[2] - corners[0]))
        sums = dr.zeros(mi.Vector3f, len(self.start))
        for k, corner in enumerate(self._corners):
            one, other = (_unit(corners[k - step] - corners[k]) for step in (1, 2))
            cosine = dr.clip(dr.dot(one, other), -0.99999, 0.99999)
            angle = dr.atan2(dr.sqrt(1 - cosine * cosine), cosine)
            dr.scatter_add(sums, flat * angle, corner)
        return flat, [_unit(dr.gather(mi.Vector3f, sums, corner)) for corner in self._corners]


def _unit(vector: mi.Vector3f) -> mi.Vector3f:
    return vector * dr.rsqrt(dr.maximum(dr.squared_norm(vector), 1e-24))
