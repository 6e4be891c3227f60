"""Triangles, and what is known where a ray hits one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace

import drjit as dr
import mitsuba as mi
import numpy as np

from ..model.scene import Array, Mesh
from .rays import Accelerator, Hit, Motions
from .table import Table

CLEARANCE = 2e-5
"""How far a ray starts from its surface, over the size of the coordinates there."""


@dataclass
class SurfaceInteraction:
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
    for_camera: Accelerator
    for_bounces: Accelerator
    for_shadows: Accelerator
    motions: Motions | None

    @classmethod
    def build(cls, meshes: Sequence[Mesh], motions: Motions | None) -> "Geometry":
        visible = (
            tuple(mesh.seen_by_camera for mesh in meshes),
            tuple(mesh.seen_by_bounces for mesh in meshes),
            tuple(mesh.casts_shadows for mesh in meshes),
        )
        built: dict[tuple[bool, ...], Accelerator] = {}
        for shown in dict.fromkeys(visible):
            built[shown] = Accelerator.build(meshes, shown, motions, built.get(visible[0]))
        camera, bounces, shadows = (built[shown] for shown in visible)
        return cls(_tabulate(meshes), camera, bounces, shadows, motions)

    def posed(self, motions: Motions | None) -> "Geometry":
        """For other views, in which the bodies stand elsewhere."""
        kinds = self.for_camera, self.for_bounces, self.for_shadows
        camera, bounces, shadows = (replace(kind, motions=motions) for kind in kinds)
        return Geometry(self.triangles, camera, bounces, shadows, motions)

    def move(self, meshes: Sequence[Mesh]) -> None:
        """To the same meshes with other vertices."""
        self.triangles = _tabulate(meshes)
        kinds = self.for_camera, self.for_bounces, self.for_shadows
        for accelerator in {id(kind): kind for kind in kinds}.values():
            accelerator.move(meshes)

    def point(self, hit: Hit, active: mi.Bool = True, at_rest: bool = False) -> SurfaceInteraction:
        """A body that is `at_rest` is where it was exported, whatever the view."""
        return self.on(self.triangles.at(hit.triangle, active), hit, active, at_rest)

    def on(
        self, row: SimpleNamespace, hit: Hit, active: mi.Bool = True, at_rest: bool = False
    ) -> SurfaceInteraction:
        """From the triangle's row."""
        second, third = hit.barycentric

        def blend(name: str) -> mi.Vector3f:
            start, along, across = (getattr(row, f"{name}{corner}") for corner in range(3))
            return start + along * second + across * third

        position, normal, tangent = blend("position"), blend("normal"), blend("tangent")
        face_normal, clearance = row.face_normal, row.clearance
        if self.motions is not None and not at_rest:
            motion = self.motions.of(hit.view, row.body, active)
            position = motion.turned(position) + motion.shift
            normal, tangent, face_normal = map(motion.turned, (normal, tangent, face_normal))
            clearance += CLEARANCE * dr.max(dr.abs(position))
        return SurfaceInteraction(
            position=position,
            face_normal=face_normal,
            clearance=clearance,
            normal=normal,
            tangent=tangent,
            bitangent=dr.cross(normal, tangent) * row.handedness,
            uv=blend("uv"),
            bake_uv=blend("bake_uv" if hasattr(row, "bake_uv0") else "uv"),
            material=row.material,
        )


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
            "body": np.repeat([mesh.body for mesh in meshes], [len(m.triangles) for m in meshes]),
            **(corners("bake_uv", np.concatenate(layouts)) if baked else {}),
        }
    )
