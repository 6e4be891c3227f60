"""The derivative by the triangles' corners, where no edge is crossed.

The first vertex slides along the camera's ray. The others stay on their triangles, and the change
of solid angle that this brings is a factor of each ray. `silhouettes` adds the edges' share.

The gradient has `CORNER_FLOATS` for each triangle, by the columns of `ATTACHED` in its row.
"""

from dataclasses import replace

import drjit as dr
import mitsuba as mi

from ..optics.stokes import Stokes, add, measure, scale
from .device_scene import DeviceScene
from .rays import Hit
from .records import LightSample, Vertex, scatter_light_samples
from .sampling import finite
from .views import CameraRay

ATTACHED = tuple(f"{name}{corner}" for name in ("position", "normal") for corner in range(3))
CORNER_FLOATS = 24


class AttachedHit:
    """A hit on a triangle whose corners are attached."""

    def __init__(
        self, scene: DeviceScene, hit: Hit, ray: mi.Ray3f | None, slides: mi.Bool, active: mi.Bool
    ) -> None:
        geometry, self._triangle, self._active = scene.geometry, hit.triangle, active
        row = geometry.triangles.at(hit.triangle, active)
        self._attached = [getattr(row, name) for name in ATTACHED]
        dr.enable_grad(self._attached)
        corner, second, third = (
            geometry.on(row, replace(hit, barycentric=mi.Point2f(at)), active).position
            for at in ((0, 0), (1, 0), (0, 1))
        )
        along, across = second - corner, third - corner
        self.area = dr.cross(along, across)
        if ray is not None:
            side = dr.cross(mi.Vector3f(ray.o) - corner, ray.d)
            met = mi.Point2f(-dr.dot(side, across), dr.dot(side, along)) / dr.dot(self.area, ray.d)
            slid = dr.select(slides & active, met, 0)
            hit = replace(hit, barycentric=hit.barycentric + (slid - dr.detach(slid)))
        self.point = geometry.on(row, hit, active)

    def add_to(self, gradient: mi.Float) -> None:
        """Once something that depends on it has been backpropagated."""
        numbers = [number for column in self._attached for number in dr.grad(column)]
        padded = mi.ArrayXf([*numbers, *[mi.Float(0)] * (CORNER_FLOATS - len(numbers))])
        dr.scatter_add(gradient, finite(padded), self._triangle, self._active)


def add_by_corners(
    scene: DeviceScene,
    maps: mi.Float | None,
    camera_ray: CameraRay,
    vertex: Vertex,
    prefix: Stokes,
    suffix: Stokes,
    gradient: mi.Float,
) -> None:
    bounced, lands = vertex.index > 0, vertex.onward.lands
    before = AttachedHit(scene, vertex.before, camera_ray.ray, vertex.index == 1, bounced)
    here = AttachedHit(scene, vertex.hit, camera_ray.ray, ~bounced, mi.Bool(True))
    after = AttachedHit(scene, vertex.onward.end, None, mi.Bool(False), lands)
    position = here.point.position
    outgoing = _following(vertex.outgoing, before.point.position - position, bounced)
    offset = dr.select(lands, after.point.position - position, vertex.incoming)
    incoming = _following(vertex.incoming, offset, lands)
    spread = _solid_angle(dr.select(lands, after.area, vertex.incoming), offset)

    bsdf = scene.materials.bsdf_at(here.point, outgoing, maps)
    light_samples = light_samples_from(scene, vertex.hit.view, vertex.light_samples, position)
    direct = scatter_light_samples(bsdf, outgoing, light_samples, scene.components)
    factor = bsdf.scatter(outgoing, incoming, vertex.weight * spread)
    dr.backward(dr.sum(measure(prefix, add(direct, factor(vertex.onward.carry(suffix))))))
    for moving in (before, here, after):
        moving.add_to(gradient)


def _following(direction: mi.Vector3f, offset: mi.Vector3f, active: mi.Bool) -> mi.Vector3f:
    """`direction`, with the derivative of `offset`'s."""
    return dr.replace_grad(direction, dr.normalize(dr.select(active, offset, direction)))


def _solid_angle(area: mi.Vector3f, offset: mi.Vector3f) -> mi.Float:
    """1, with the derivative of the solid angle of an area vector at this offset."""
    return _relative(dr.abs(dr.dot(area, offset)) * dr.squared_norm(offset) ** -1.5)


def _relative(value: mi.Float) -> mi.Float:
    return dr.select(value > 0, value / dr.maximum(dr.detach(value), 1e-30), 1)


def light_samples_from(
    scene: DeviceScene, view: mi.UInt32, samples: list[LightSample], position: mi.Vector3f
) -> list[LightSample]:
    """Toward points on the lights that stay where they are. The world's keep their direction."""
    light_samples, moved = list(samples), position - dr.detach(position)
    for index, source in enumerate(part for part in (scene.lamps, scene.glow) if part is not None):
        light_sample = light_samples[index]
        offset = light_sample.direction * light_sample.distance - moved
        direction = dr.normalize(offset)
        if scene.lamps is not None and source is scene.lamps:
            is_sun = scene.lamps.rows.at(light_sample.source).reach > 0
            offset = dr.select(is_sun, dr.detach(offset), offset)
            direction = dr.normalize(offset)
            own = scene.lamps.intensity(light_sample.source, position, direction, scene.components)
            unit = scale(own, dr.rcp(dr.maximum(dr.sum(own[0]), 1e-30)))
            light = scale(light_sample.light, _relative(dr.sum(own[0]) / dr.squared_norm(offset)))
            if scene.sheets is None:  # Its polarization turns with the ray, and with the basis.
                turning = [
                    (part - dr.detach(part)) * dr.sum(light_sample.light[0]) for part in unit
                ]
                light = add(light, turning)
        else:
            hit = Hit(view, light_sample.source, mi.Point2f(0))
            light = scale(
                light_sample.light, _solid_angle(scene.geometry.point(hit).face_normal, offset)
            )
        light_samples[index] = replace(light_sample, direction=direction, light=light)
    return light_samples
