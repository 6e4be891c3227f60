"""Where rays hit triangles.

All that stands still is one Mitsuba mesh, so a hit is an index into tables and needs no virtual
call. A body that moves between views is another, and rays are taken into its own space.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import drjit as dr
import mitsuba as mi
import numpy as np

from ..model.scene import Mesh, Sheet
from .table import Table
from .transfer import upload
from .views import View


@dataclass
class Hit:
    view: mi.UInt32
    triangle: mi.UInt32
    barycentric: mi.Point2f


@dataclass
class Motion:
    axes: list[mi.Vector3f]
    shift: mi.Vector3f

    def turned(self, vector: mi.Vector3f) -> mi.Vector3f:
        return sum(axis * part for axis, part in zip(self.axes, vector, strict=True))

    def turned_back(self, vector: mi.Vector3f) -> mi.Vector3f:
        return mi.Vector3f([dr.dot(axis, vector) for axis in self.axes])


@dataclass
class Motions:
    rows: Table
    bodies: int
    """The one that stands still included."""

    @classmethod
    def build(cls, views: Sequence[View], bodies: int = 1) -> "Motions | None":
        moving, still = max(bodies - 1, *(len(view.motions) for view in views)), np.eye(4)
        rows = [
            dict(zip(("x", "y", "z", "shift"), matrix[:3].T, strict=True))
            for view in views
            for matrix in (still, *(view.motions or [still] * moving))
        ]
        return cls(Table.of_rows(rows), 1 + moving) if moving else None

    def of(self, view: mi.UInt32, body: mi.UInt32 | int, active: mi.Bool = True) -> Motion:
        row = self.rows.at(view * self.bodies + body, active)
        return Motion([row.x, row.y, row.z], row.shift)


@dataclass
class Accelerator:
    scenes: list[mi.Scene]
    """For each body."""
    motions: Motions | None

    @classmethod
    def build(
        cls,
        parts: Sequence[Mesh | Sheet],
        shown: Sequence[bool],
        motions: Motions | None,
        host: "Accelerator | None",
    ) -> "Accelerator":
        """An OptiX kernel can trace several scenes only if all but one name that as their host."""
        scenes = host.scenes[:1] if host else []
        for body in range(motions.bodies if motions else 1):
            own = [
                on and (part.body == body or not motions)
                for part, on in zip(parts, shown, strict=True)
            ]
            scenes.append(_accelerate(parts, own, scenes[0] if scenes else None))
        return cls(scenes[bool(host) :], motions)

    def move(self, parts: Sequence[Mesh]) -> None:
        """In place, as a new scene would need new recordings of the kernels."""
        for scene in self.scenes:
            parameters = mi.traverse(scene)
            parameters["triangles.vertex_positions"] = upload(
                np.concatenate([p.vertices for p in parts])
            )
            parameters.update()

    def nearest(
        self, view: mi.UInt32, ray: mi.Ray3f, active: mi.Bool, coherent: bool = False
    ) -> tuple[Hit, mi.Float]:
        """The hit and its distance, which is infinite for a miss.

        Rays are worth calling `coherent` only if each triangle is met by many in a row.
        """
        found = []
        for scene, local in self._rays(view, ray):
            own = scene.ray_intersect_preliminary(local, coherent=coherent, active=active)
            lands = active & own.is_valid()
            hit = Hit(view, dr.select(lands, own.prim_index, 0), dr.select(lands, own.prim_uv, 0))
            found.append((hit, dr.select(lands, own.t, dr.inf)))
        best = found[0]
        for other in found[1:]:
            best = dr.select(other[1] < best[1], other, best)
        return best

    def block(self, view: mi.UInt32, ray: mi.Ray3f, active: mi.Bool) -> mi.Bool:
        blocked = mi.Bool(False)
        for scene, local in self._rays(view, ray):
            blocked |= scene.ray_test(local, False, active & ~blocked)
        return blocked

    def _rays(self, view: mi.UInt32, ray: mi.Ray3f) -> Iterator[tuple[mi.Scene, mi.Ray3f]]:
        yield self.scenes[0], ray
        for body, scene in enumerate(self.scenes[1:], 1):
            assert self.motions is not None
            motion = self.motions.of(view, body)
            origin = motion.turned_back(mi.Vector3f(ray.o) - motion.shift)
            yield scene, mi.Ray3f(mi.Ray3f(mi.Point3f(origin), motion.turned_back(ray.d)), ray.maxt)


def _accelerate(
    parts: Sequence[Mesh | Sheet], shown: Sequence[bool], host: mi.Scene | None
) -> mi.Scene:
    """One mesh of all parts. Hidden triangles collapse, so that the others keep their indices."""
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
