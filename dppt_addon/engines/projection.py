"""What a scan looks like under each texel of a mesh: of the scan itself, or of a retopology."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product

import drjit as dr
import mitsuba as mi
import numpy as np

from ..inverse.filling import fill
from ..model.scene import Array, Mesh, Scene
from ..optics.frames import frame_around
from ..tracing.geometry import Geometry, SurfaceInteraction
from ..tracing.maps import Atlas
from ..tracing.materials import Materials
from ..tracing.rays import Accelerator, Hit
from ..tracing.transfer import download_columns

CHANNELS = {"albedo": 3, "normal": 3, "roughness": 1, "metallic": 1, "specular": 1}
REACH, OCCLUSION_REACH = 0.1, 0.25
"""Of the scan's diagonal: how far a retopology may be from it, and an occluder from a texel."""
OCCLUSION_RAYS = 64
_LANES = 2**19
Reading = Callable[[SurfaceInteraction, SurfaceInteraction, mi.UInt32], list[mi.Float]]
"""Numbers for points of the target, those of the scan under them, and the target's triangles."""


class Scan:
    def __init__(self, scene: Scene) -> None:
        self.geometry = Geometry.build(
            [replace(m, seen_by_camera=True, seen_by_bounces=True) for m in scene.meshes], None
        )
        self.materials = Materials.build(scene, Atlas({}), ())
        corners = np.concatenate([mesh.vertices for mesh in scene.meshes])
        self.extent = dr.opaque(mi.Float, float(np.linalg.norm(np.ptp(corners, axis=0))))

    def under(self, point: SurfaceInteraction, active: mi.Bool) -> tuple[Hit, mi.Bool]:
        """The nearest place along a point's normal, in or out, that faces the same way."""
        normal, view, found = dr.normalize(point.normal), mi.UInt32(0), []
        for direction in (normal, -normal):
            start = mi.Point3f(point.position - direction * (4 * point.clearance))
            ray = mi.Ray3f(mi.Ray3f(start, direction), REACH * self.extent)
            hit, distance = self.geometry.for_camera.nearest(view, ray, active)
            agrees = dr.dot(self.geometry.point(hit).face_normal, normal) > 0
            found.append((hit, dr.select(agrees, distance, dr.inf)))
        hit, distance = dr.select(found[0][1] < found[1][1], *found)
        return hit, dr.isfinite(distance)

    def openness(self, point: SurfaceInteraction) -> mi.Float:
        """The share of the light from all sides that reaches it."""
        count, frame = dr.width(point.position), frame_around(dr.normalize(point.normal))
        shift, seen = mi.PCG32(count).next_float32(), dr.zeros(mi.Float, count)
        for number in range(OCCLUSION_RAYS):
            index = dr.opaque(mi.Float, number)
            turn = index * 0.618034 + shift
            radius = dr.sqrt((index + 0.5) / OCCLUSION_RAYS)
            x, y = (radius * part for part in dr.sincos(dr.two_pi * turn))
            direction = frame.to_world(mi.Vector3f(x, y, dr.sqrt(1 - radius * radius)))
            ray = mi.Ray3f(point.ray(direction), OCCLUSION_REACH * self.extent)
            # A smooth normal sends some rays under the triangle itself.
            above = dr.dot(direction, point.face_normal) > 0
            blocked = self.geometry.for_camera.block(mi.UInt32(0), ray, above)
            seen += dr.select(blocked, 0.0, 1 / OCCLUSION_RAYS)
            dr.eval(seen)
        return seen


class Layout:
    """The triangles that share one square of texels."""

    def __init__(self, meshes: Sequence[Mesh], scan: Scan, is_scan: bool) -> None:
        self.scan, self.is_scan, self.geometry = scan, is_scan, Geometry.build(meshes, None)
        uvs = np.concatenate([mesh.uvs for mesh in meshes])
        uvs = uvs - np.floor(uvs.mean(axis=1, keepdims=True))
        corners = np.pad(uvs.reshape(-1, 2), ((0, 0), (0, 1)))
        flat = replace(
            meshes[0], vertices=corners, triangles=np.arange(len(corners)).reshape(-1, 3)
        )
        self.flat = Accelerator.build([flat], [True], None, None)
        self.repeats = (0, -1, 1) if np.abs(uvs - 0.5).max() > 0.501 else (0,)

    def maps(self, size: int) -> dict[str, Array]:
        """The scan's materials, with its normals in this mesh's tangent space."""
        table = self._baked(self._material, size, 1 if self.is_scan else 2)[0]
        ends = np.cumsum(list(CHANNELS.values()))[:-1]
        return dict(zip(CHANNELS, np.split(table, ends, axis=2), strict=True))

    def shape(self, size: int) -> tuple[Array, Array]:
        """The ambient occlusion, and the lengths of the surface's derivatives by u and v."""
        table, covered = self._baked(self._shape, size, 1)
        return table[..., :1], table[..., 1:] * covered

    def _material(
        self, target: SurfaceInteraction, source: SurfaceInteraction, _: mi.UInt32
    ) -> list[mi.Float]:
        inputs = self.scan.materials.inputs
        normal = self.scan.materials.bsdf_at(source, source.face_normal, None).normal
        axes = target.tangent, target.bitangent, target.normal
        duals = [dr.cross(axes[k - 2], axes[k - 1]) for k in range(3)]
        tilt = dr.normalize(mi.Vector3f([dr.dot(normal, dual) for dual in duals]))
        own = {"normal": tilt * dr.sign(dr.dot(duals[2], target.normal)) / 2 + 0.5}
        for name in CHANNELS.keys() - own.keys():
            read = inputs.get(name)
            own[name] = (
                read.at(source.material, source.uv, source.bake_uv) if read else [mi.Float(0)]
            )
        return [own[name][k] for name, count in CHANNELS.items() for k in range(count)]

    def _shape(
        self, _: SurfaceInteraction, source: SurfaceInteraction, triangle: mi.UInt32
    ) -> list[mi.Float]:
        dr.eval(source)
        row = self.geometry.triangles.at(triangle)
        area = dr.abs(row.uv1.x * row.uv2.y - row.uv1.y * row.uv2.x)
        lengths = (
            dr.norm(row.position1 * row.uv2[axis] - row.position2 * row.uv1[axis]) / area
            for axis in (1, 0)
        )
        return [self.scan.openness(source), *lengths]

    def _baked(self, reading: Reading, size: int, samples: int) -> tuple[Array, Array]:
        """The mean over a grid of samples in each texel, filled in between the islands.

        Also where the islands are.
        """
        bands, offsets = [], (np.arange(samples) + 0.5) / samples
        for texels in _bands(size * size):
            total = np.zeros((), np.float32)
            for offset in product(offsets.tolist(), repeat=2):
                hit, found = self._hit(texels, size, offset)
                source = target = self.geometry.point(hit)
                if not self.is_scan:
                    below, found = self.scan.under(target, found)
                    source = self.scan.geometry.point(below)
                values = [*reading(target, source, hit.triangle), mi.Float(1)]
                found &= dr.isfinite(sum(values))
                total = total + download_columns([dr.select(found, x, 0) for x in values])
            bands.append(total)
        table = np.concatenate(bands).reshape(size, size, -1)
        covered = table[..., -1:].clip(0, 1)
        return fill(table[..., :-1] / table[..., -1:].clip(1), covered), covered

    def _hit(self, texels: mi.UInt32, size: int, offset: Sequence[float]) -> tuple[Hit, mi.Bool]:
        side, (across, down) = dr.opaque(mi.UInt32, size), (dr.opaque(mi.Float, x) for x in offset)
        u, v = (
            (mi.Float(texels % side) + across) / side,
            1 - (mi.Float(texels // side) + down) / side,
        )
        best, found = None, mi.Bool(False)
        for x, y in product(self.repeats, repeat=2):
            ray = mi.Ray3f(mi.Point3f(u + x, v + y, 1), mi.Vector3f(0, 0, -1))
            hit, distance = self.flat.nearest(mi.UInt32(0), ray, ~found, coherent=True)
            best = hit if best is None else dr.select(found, best, hit)
            found = found | dr.isfinite(distance)
        dr.eval(best, found)  # An OptiX kernel traces only one scene.
        assert best is not None
        return best, found


def _bands(count: int) -> Iterator[mi.UInt32]:
    for start in range(0, count, _LANES):
        yield dr.arange(mi.UInt32, min(_LANES, count - start)) + dr.opaque(mi.UInt32, start)
