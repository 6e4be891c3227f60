"""Triangles: where rays hit them, and what is known there.

The whole scene is one Mitsuba mesh, so a hit is an index into tables and needs no virtual call.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import drjit as dr
import mitsuba as mi
import numpy as np

from ..model.scene import Array, Mesh, Sheet
from .table import Table

CLEARANCE = 2e-5
"""How far a ray starts from its surface, over the size of the coordinates there."""


@dataclass
class Hit:
    triangle: mi.UInt32
    barycentric: mi.Point2f


@dataclass
class Point:
    """A hit with its triangle's attributes. The normals point outward."""

    position: mi.Vector3f
    face_normal: mi.Vector3f
    clearance: mi.Float
    normal: mi.Vector3f
    """Interpolated and, as MikkTSpace requires, not normalized again. Likewise the tangents."""
    tangent: mi.Vector3f
    bitangent: mi.Vector3f
    uv: mi.Vector2f
    bake_uv: mi.Vector2f
    material: mi.UInt32

    def ray(self, direction: mi.Vector3f) -> mi.Ray3f:
        offset = dr.mulsign(self.clearance, dr.dot(self.face_normal, direction))
        return mi.Ray3f(mi.Point3f(self.position + self.face_normal * offset), direction)


@dataclass
class Geometry:
    triangles: Table
    for_camera: mi.Scene
    for_bounces: mi.Scene
    for_shadows: mi.Scene

    @classmethod
    def build(cls, meshes: Sequence[Mesh]) -> "Geometry":
        visible = (
            tuple(mesh.seen_by_camera for mesh in meshes),
            tuple(mesh.seen_by_bounces for mesh in meshes),
            tuple(mesh.casts_shadows for mesh in meshes),
        )
        scenes: dict[tuple[bool, ...], mi.Scene] = {}
        for shown in dict.fromkeys(visible):
            scenes[shown] = accelerate(meshes, shown, scenes.get(visible[0]))
        return cls(_tabulate(meshes), *(scenes[shown] for shown in visible))

    def point(self, hit: Hit, active: mi.Bool = True) -> Point:
        row = self.triangles.at(hit.triangle, active)
        second, third = hit.barycentric

        def blend(name: str) -> mi.Vector3f:
            start, along, across = (getattr(row, f"{name}{corner}") for corner in range(3))
            return start + along * second + across * third

        normal, tangent = blend("normal"), blend("tangent")
        return Point(
            position=blend("position"),
            face_normal=row.face_normal,
            clearance=row.clearance,
            normal=normal,
            tangent=tangent,
            bitangent=dr.cross(normal, tangent) * row.handedness,
            uv=blend("uv"),
            bake_uv=blend("bake_uv" if hasattr(row, "bake_uv0") else "uv"),
            material=row.material,
        )


def intersect(
    scene: mi.Scene, ray: mi.Ray3f, active: mi.Bool, coherent: bool = False
) -> tuple[Hit, mi.Float]:
    """The nearest hit and its distance, which is infinite for a miss."""
    found = scene.ray_intersect_preliminary(ray, coherent=coherent, active=active)
    hit = Hit(found.prim_index, found.prim_uv)
    return hit, dr.select(active & found.is_valid(), found.t, dr.inf)


def accelerate(
    parts: Sequence[Mesh | Sheet], shown: Sequence[bool], host: mi.Scene | None
) -> mi.Scene:
    """One mesh of all parts. Hidden triangles collapse, so that the others keep their indices.

    An OptiX kernel can trace several scenes only if all but one name that one as their `host`.
    """
    starts = np.cumsum([0, *(len(part.vertices) for part in parts)])
    faces = np.concatenate(
        [p.triangles * keep + start for p, keep, start in zip(parts, shown, starts, strict=False)]
    )
    mesh = mi.Mesh("triangles", int(starts[-1]), len(faces))
    parameters = mi.traverse(mesh)
    parameters["vertex_positions"] = np.concatenate([part.vertices for part in parts]).ravel()
    parameters["faces"] = faces.astype(np.uint32).ravel()
    parameters.update()
    return mi.load_dict({"type": "scene", "triangles": mesh} | ({"host": host} if host else {}))


def corner_positions(meshes: Sequence[Mesh]) -> Array:
    return np.concatenate([mesh.vertices[mesh.triangles] for mesh in meshes])


def area_vectors(corners: Array) -> Array:
    """Each triangle's normal times its area."""
    return np.cross(corners[:, 1] - corners[:, 0], (corners[:, 2] - corners[:, 0]) / 2)


def _tabulate(meshes: Sequence[Mesh]) -> Table:
    def joined(name: str) -> Array:
        return np.concatenate([getattr(mesh, name) for mesh in meshes])

    def corners(name: str, values: Array) -> dict[str, Array]:
        first = values[:, 0]
        return {f"{name}0": first, **{f"{name}{k}": values[:, k] - first for k in (1, 2)}}

    positions, tangents = corner_positions(meshes), joined("tangents")
    areas = area_vectors(positions.astype(np.float64))
    layouts = [mesh.uvs if mesh.bake_uvs is None else mesh.bake_uvs for mesh in meshes]
    baked = any(mesh.bake_uvs is not None for mesh in meshes)
    return Table.of_columns(
        {
            **corners("normal", joined("normals")),
            **corners("uv", joined("uvs")),
            "material": joined("materials"),
            **corners("tangent", tangents[..., :3]),
            "handedness": tangents[:, 0, 3],
            "face_normal": areas / np.linalg.norm(areas, axis=1, keepdims=True).clip(1e-30),
            "clearance": CLEARANCE * np.abs(positions).max(axis=(1, 2)),
            **corners("position", positions),
            **(corners("bake_uv", np.concatenate(layouts)) if baked else {}),
        }
    )
